//! What an input holds, going by its bytes and its `Content-Type`, never by its URL.

use crate::Error;
use bytes::Bytes;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use data_url::mime::Mime;
use encoding_rs::{Encoding, UTF_8};
use url::Url;

const SNIFFED: usize = 1024;
/// The detector is slow, and has long been sure by this many bytes.
const DETECTED: usize = 256 * 1024;
const FEW_LETTERS: usize = 3;

#[derive(Clone)]
pub struct Input {
    /// What its links are resolved against.
    pub url: Url,
    /// Empty if there was none.
    pub content_type: String,
    pub bytes: Bytes,
}

impl Input {
    pub fn html(url: Url, html: impl Into<Bytes>) -> Self {
        Self { url, content_type: "text/html; charset=utf-8".into(), bytes: html.into() }
    }

    /// Whether a browser would read it by XML's rules.
    pub fn is_xml(&self) -> bool {
        media_types(self).last().is_some_and(|kind| kind.subtype.ends_with("xml"))
    }
}

#[derive(PartialEq, Eq)]
pub enum Kind {
    Html,
    Pdf,
    Text,
}

impl Kind {
    pub fn of(input: &Input) -> Result<Self, Error> {
        let encoding = declared_encoding(input).unwrap_or(UTF_8);
        let head = encoding.decode(&input.bytes[..input.bytes.len().min(SNIFFED)]).0.to_ascii_lowercase();
        let head = head.trim_start();
        let declared = media_types(input)
            .last()
            .map_or_else(String::new, |kind| format!("{}/{}", kind.type_, kind.subtype));
        let undeclared = matches!(declared.as_str(), "" | "application/octet-stream" | "*/*");
        let is_document = head.starts_with("<!doctype html")
            || head.starts_with("<html")
            || (head.starts_with("<?xml") && head.contains("<html"));
        let is_binary = head.contains(|c| matches!(c, '\0'..='\x08'));

        match declared.as_str() {
            _ if is_document => Ok(Self::Html),
            _ if head.starts_with("%pdf-") => Ok(Self::Pdf),
            "application/pdf" if head.contains("%pdf-") => Ok(Self::Pdf),
            _ if is_binary && !head.starts_with('<') => Err(unsupported(&declared, true)),
            "text/html" | "application/xhtml+xml" => Ok(Self::Html),
            _ if undeclared && head.starts_with('<') => Ok(Self::Html),
            "text/xml" | "text/css" | "text/javascript" => Err(unsupported(&declared, false)),
            _ if undeclared || declared.starts_with("text/") => Ok(Self::Text),
            _ => Err(unsupported(&declared, false)),
        }
    }
}

fn unsupported(declared: &str, binary: bool) -> Error {
    let is_true = (1..100).contains(&declared.len()) && !(binary && declared.starts_with("text/"));
    let what = if is_true { declared } else { "binary data" };
    Error::Unsupported(format!("The address holds {what}, not a web page or text."))
}

/// The encoding that a byte order mark or the header names.
pub fn declared_encoding(input: &Input) -> Option<&'static Encoding> {
    Encoding::for_bom(&input.bytes).map(|(encoding, _)| encoding).or_else(|| {
        media_types(input)
            .filter_map(|kind| Encoding::for_label(kind.get_parameter("charset")?.as_bytes()))
            .last()
    })
}

/// Repeated headers arrive joined by commas.
fn media_types(input: &Input) -> impl Iterator<Item = Mime> {
    input.content_type.split(',').filter_map(|kind| kind.parse().ok())
}

/// The encoding that `<?xml … ?>` names.
pub fn xml_encoding(input: &Input) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&input.bytes[..input.bytes.len().min(SNIFFED)]);
    let (declaration, _) = head.trim_start().strip_prefix("<?xml")?.split_once('>')?;
    let label = declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
}

/// For bytes that declare no encoding. UTF-8 with a few stray bytes stays UTF-8.
pub fn detected_encoding(Input { url, bytes, .. }: &Input) -> &'static Encoding {
    let Err(first_stray) = str::from_utf8(bytes) else { return UTF_8 };
    let (sound, stray) = bytes.utf8_chunks().fold((0, 0), |(sound, stray), chunk| {
        let non_ascii = chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        (sound + non_ascii, stray + usize::from(!chunk.invalid().is_empty()))
    });
    if sound >= stray {
        return UTF_8;
    }
    let (mut detector, end) =
        (EncodingDetector::new(Iso2022JpDetection::Deny), first_stray.valid_up_to() + DETECTED);
    let sample = &bytes[..end.min(bytes.len())];
    detector.feed(sample, end >= bytes.len());
    // A country's domain is a hint. With none, and too few letters to go by, Western European is likeliest.
    let letters =
        (0x8a..=0x8f).chain(0x9a..=0xff).filter(|letter| memchr::memchr(*letter, sample).is_some()).count();
    let domain = url.domain().and_then(|host| host.rsplit('.').next()).map(str::as_bytes);
    let country = domain.filter(|domain| {
        domain.iter().all(u8::is_ascii_lowercase) && EncodingDetector::tld_may_affect_guess(Some(domain))
    });
    detector.guess(country.or((letters <= FEW_LETTERS).then_some(b"uk")), Utf8Detection::Deny)
}

pub fn text(input: &Input) -> String {
    declared_encoding(input).unwrap_or_else(|| detected_encoding(input)).decode(&input.bytes).0.into_owned()
}
