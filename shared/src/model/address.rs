//! The address rules, as pure functions.

use std::net::{IpAddr, Ipv4Addr};

use ip_network::Ipv4Network;
use url::{Host, Url};

const MAX_LENGTH: usize = 8192;
/// A character is at most four bytes, and each takes three to percent-encode.
const MAX_ENCODED: usize = 12 * MAX_LENGTH;

/// Reads on from the name of what was checked: "url must …".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("must be at most 8,192 characters long")]
    TooLong,
    #[error("must be one address, with no line break or other control character")]
    Control,
    #[error("must be a whole address, such as https://example.com/page ({0})")]
    Malformed(url::ParseError),
    #[error("must start with http:// or https://")]
    Scheme,
    #[error("must use its scheme's default port")]
    Port,
    #[error("must not hold a user name or password")]
    Credentials,
    #[error("must name a domain, not an IP address")]
    IpAddress,
    #[error("must name a host under a public suffix, not a local or internal name")]
    NotPublic,
}

pub fn parse_address(text: &str) -> Result<Url, AddressError> {
    let text = text.trim();
    if text.chars().count() > MAX_LENGTH {
        return Err(AddressError::TooLong);
    }
    // The parser would drop these, and so join two lines into one wrong address.
    if text.contains(char::is_control) {
        return Err(AddressError::Control);
    }
    let url = Url::parse(text).map_err(AddressError::Malformed)?;
    check_address(&url)?;
    Ok(url)
}

pub fn check_address(url: &Url) -> Result<(), AddressError> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(AddressError::Scheme);
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(AddressError::Credentials);
    }
    // The parser has already read decimal, octal, hex and short forms as IP addresses.
    let Some(Host::Domain(name)) = url.host() else { return Err(AddressError::IpAddress) };
    if !is_public_name(name.strip_suffix('.').unwrap_or(name)) {
        return Err(AddressError::NotPublic);
    }
    if url.port().is_some() {
        return Err(AddressError::Port);
    }
    if url.as_str().len() > MAX_ENCODED {
        return Err(AddressError::TooLong);
    }
    Ok(())
}

fn is_public_name(name: &str) -> bool {
    let Some((_, top_level)) = name.rsplit_once('.') else { return false };
    // The public suffix list has these two, but no web page lives under them in public DNS.
    !matches!(top_level, "arpa" | "onion")
        && name.split('.').all(|label| !label.is_empty())
        && psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known())
}

/// Whether `address` belongs to the public internet.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => Ipv4Network::from(v4).is_global() && !v4.is_multicast(),
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 stands for the IPv4 address in its last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into()),
            // Protocol assignments such as Teredo, 6to4, and documentation.
            [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..0x1000, ..] => false,
            [0x2000..0x4000, ..] => true,
            _ => false,
        },
    }
}
