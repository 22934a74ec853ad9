//! The address rules, as pure functions. Nothing here opens a connection.

use std::net::{IpAddr, Ipv4Addr};

use fetchonce_shared::model::address::{AddressError, is_public, parse_address};
use fetchonce_shared::settings::ConnectTo;
use proptest::prelude::*;

#[test]
fn addresses_that_keep_the_rules() {
    let addresses = " https://example.com\n|HTTP://Example.COM:80/a?b#c|https://example.com./|https://gov.uk/|\
        https://someone.github.io|https://bücher.example.de/ü|https://a.b.ck/|https://1.2.3.4.example.com/";
    for address in addresses.split('|') {
        assert!(parse_address(address).is_ok(), "{address}");
    }
    assert!(parse_address(&format!("https://example.com/{}", "я".repeat(8172))).is_ok());
}

#[test]
fn addresses_that_break_them() {
    let too_long = format!("https://example.com/{}", "a".repeat(8173));
    let cases = [
        (
            AddressError::IpAddress,
            "http://127.0.0.1 http://2130706433 http://0x7f.1 http://0177.0.0.1 http://127.1.",
        ),
        (
            AddressError::IpAddress,
            "http://[::1] http://[::ffff:7f00:1] http://①②⑦.0.0.1 http://%31%32%37.0.0.1",
        ),
        (
            AddressError::NotPublic,
            "http://localhost http://LOCALHOST. http://a.localhost http://intranet http://com",
        ),
        (
            AddressError::NotPublic,
            "http://a.local http://a.internal http://a.test http://a.home.arpa http://a..com",
        ),
        (AddressError::Credentials, "http://user@example.com http://:pw@example.com"),
        (AddressError::Port, "https://example.com:80 http://example.com:443 https://example.com:8443"),
        (AddressError::Scheme, "ftp://example.com file:///notes.txt data:,x ws://example.com"),
        (AddressError::Control, "https://example.com/a\nhttps://example.com/b"),
        (AddressError::TooLong, &too_long),
    ];
    for (error, addresses) in cases {
        for address in addresses.split(' ') {
            assert_eq!(parse_address(address), Err(error.clone()), "{address}");
        }
    }
}

#[test]
fn public_and_other_ip_addresses() {
    let other = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.0.0.8 192.0.2.1 \
        192.168.0.1 198.18.0.1 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255 :: ::1 ::7f00:1 fc00::1 fd00::1 \
        fe80::1 fec0::1 ff02::1 2001::1 2001:db8::1 2002:7f00:1:: 64:ff9b:1::1";
    for address in other.split(' ') {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in ["93.184.215.14", "172.32.0.1", "100.128.0.1", "2606:2800::1", "2001:4860::1"] {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}

#[test]
fn the_operators_routes() {
    let routes: ConnectTo =
        "Wiki.Example.com:443=127.0.0.1:1, *.example.com=127.0.0.1:2,*=[::1]:3".parse().unwrap();
    let port = |host, port| routes.lookup(host, port).map(|target| target.port());
    assert_eq!([port("wiki.example.com.", 443), port("wiki.example.com", 80)], [Some(1), Some(2)]);
    assert_eq!([port("example.com", 80), port("notexample.com", 80)], [Some(3); 2]);
    assert_eq!([port("localhost", 80), port("127.0.0.1", 80), port("[::1]", 80)], [None; 3]);
    for bad in ["a.com", "a.com=b.com:80", "a.com=127.0.0.1", "*a.com=127.0.0.1:1", "=127.0.0.1:1"] {
        assert!(bad.parse::<ConnectTo>().is_err(), "{bad}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_spelling_of_an_ip_address_passes(bits: u32) {
        let [a, b, c, d] = bits.to_be_bytes();
        let rest = bits & 0xff_ffff;
        for host in [format!("{bits}"), format!("{bits:#x}"), format!("0{bits:o}"), format!("{a}.{rest}"), format!("{a:#x}.0{b:o}.{c}.{d}")] {
            prop_assert_eq!(parse_address(&format!("http://{host}/")), Err(AddressError::IpAddress));
        }
    }

    #[test]
    fn an_ipv4_address_is_judged_the_same_inside_ipv6(bits: u32) {
        let v4 = Ipv4Addr::from_bits(bits);
        for v6 in [format!("::ffff:{v4}"), format!("64:ff9b::{v4}")] {
            prop_assert_eq!(is_public(v6.parse::<IpAddr>().unwrap()), is_public(v4.into()));
        }
    }

    #[test]
    fn what_passes_is_unchanged_by_passing_again(text in "https?://[a-cA-Cé.%0-9@:-]{1,12}\\.com.{0,20}") {
        if let Ok(url) = parse_address(&text) {
            prop_assert_eq!(parse_address(url.as_str()), Ok(url));
        }
    }
}
