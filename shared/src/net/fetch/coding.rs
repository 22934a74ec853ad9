//! Undoing a response's `Content-Encoding`. As in Chromium, a checksum may be wrong or missing.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, GzDecoder};

use super::Page;
use crate::model::{Failure, Obstacle};

pub const ACCEPTED: &str = "gzip, deflate, br, zstd";
const MOST_CODINGS: usize = 4;
/// 8 MB, the most that RFC 9659 allows on the web.
const ZSTD_WINDOW_BITS: u32 = 23;

enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Coding {
    /// In the order that they were applied. A label that is no coding, such as `UTF-8`, is passed over.
    fn all_of(page: &Page) -> Vec<Self> {
        let headers = page.headers.iter().filter(|(name, _)| name == "content-encoding");
        let named = |label: &str| match label.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        };
        headers.flat_map(|(_, value)| value.split(',')).filter_map(named).collect()
    }

    fn undo(&self, coded: &[u8], limit: usize) -> io::Result<Bytes> {
        let reader: Box<dyn Read> = match self {
            Self::Gzip => {
                // Making the decoder reads the header, and no more.
                let gzip = GzDecoder::new(coded);
                gzip.header().ok_or(io::ErrorKind::InvalidData)?;
                inflate(gzip.into_inner())
            }
            Self::Deflate if has_zlib_header(coded) => inflate(&coded[2..]),
            Self::Deflate => inflate(coded),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(coded, 8192)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(coded)?;
                decoder.window_log_max(ZSTD_WINDOW_BITS)?;
                Box::new(decoder)
            }
        };
        let mut plain = Vec::with_capacity(limit.min(4 * coded.len()));
        reader.take(limit as u64 + 1).read_to_end(&mut plain)?;
        Ok(plain.into())
    }
}

/// Some servers flush their last block and never end the stream, so an empty last one is added.
fn inflate(deflated: &[u8]) -> Box<dyn Read + '_> {
    let ending: &[u8] = if deflated.ends_with(&[0, 0, 0xff, 0xff]) { &[3, 0] } else { &[] };
    Box::new(DeflateDecoder::new(deflated.chain(ending)))
}

/// As in RFC 1950.
fn has_zlib_header(bytes: &[u8]) -> bool {
    bytes.first_chunk().is_some_and(|head| head[0] & 0x0f == 8 && u16::from_be_bytes(*head) % 31 == 0)
}

/// The page's body as it was before its codings. One that is longer than `limit` is cut just past it.
pub fn decode(page: &Page, limit: usize) -> Result<Bytes, Failure> {
    let (codings, mut bytes) = (Coding::all_of(page), page.bytes.clone());
    if codings.len() > MOST_CODINGS {
        return Err(Failure::unreachable(Obstacle::Answer));
    }
    for coding in codings.iter().rev().filter(|_| !page.bytes.is_empty()) {
        bytes = coding.undo(&bytes, limit).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Failure::unreachable(Obstacle::Cut),
            _ => Failure::unreachable(Obstacle::Answer),
        })?;
        if bytes.len() > limit {
            break;
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
    use proptest::prelude::*;

    use super::*;

    fn encode(label: &str, plain: &[u8]) -> Vec<u8> {
        let (level, mut coded) = (Compression::fast(), Vec::new());
        match label {
            "GZIP" | "x-gzip" => GzEncoder::new(plain, level).read_to_end(&mut coded).unwrap(),
            "deflate" => ZlibEncoder::new(plain, level).read_to_end(&mut coded).unwrap(),
            "Deflate" => DeflateEncoder::new(plain, level).read_to_end(&mut coded).unwrap(),
            "zstd" => return zstd::encode_all(plain, 1).unwrap(),
            _ => return plain.into(),
        };
        coded
    }

    fn page(labels: &str, bytes: Vec<u8>) -> Page {
        let headers = vec![("content-encoding".into(), labels.into())];
        Page { headers, ..Page::html("https://example.com/".parse().unwrap(), bytes) }
    }

    #[test]
    fn brotli_is_read() {
        assert_eq!(decode(&page("br", b"\x8b\x01\x80tide\x03".into()), 100).unwrap(), "tide");
    }

    #[test]
    fn a_stream_may_lack_its_ending() {
        let whole = encode("GZIP", b"tide");
        let mut flushed = flate2::write::ZlibEncoder::new(Vec::new(), Compression::fast());
        io::Write::write_all(&mut flushed, b"tide").and_then(|()| io::Write::flush(&mut flushed)).unwrap();
        for (label, coded) in [("gzip", &whole[..whole.len() - 8]), ("deflate", flushed.get_ref())] {
            assert_eq!(decode(&page(label, coded.into()), 100).unwrap(), "tide");
        }
    }

    #[test]
    fn decoding_stops_at_the_limit() {
        let bomb = page("x-gzip, zstd", encode("zstd", &encode("x-gzip", &vec![0; 1 << 24])));
        assert_eq!(decode(&bomb, 1 << 20).unwrap().len(), (1 << 20) + 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_chain_of_codings_is_undone(
            plain in "[a-e ]{1,300}",
            labels in prop::collection::vec("GZIP|x-gzip|deflate|Deflate|zstd|identity|UTF-8", 0..4),
        ) {
            let coded = labels.iter().fold(plain.clone().into_bytes(), |bytes, label| encode(label, &bytes));
            prop_assert_eq!(decode(&page(&labels.join(", "), coded), 1000).unwrap(), plain);
        }

        #[test]
        fn half_a_body_is_no_page(plain in "[a-z ]{50,300}", label in "GZIP|deflate|Deflate|zstd") {
            let coded = encode(&label, plain.as_bytes());
            prop_assert!(decode(&page(&label, coded[..coded.len() / 2].into()), 1000).is_err());
        }
    }
}
