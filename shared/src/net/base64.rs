//! Bytes as Base64 in JSON, and as they are in a binary format, for `#[serde(with)]`.

use bytes::Bytes;
use data_encoding::BASE64;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    match serializer.is_human_readable() {
        true => serializer.serialize_str(&BASE64.encode(bytes)),
        false => serializer.serialize_bytes(bytes),
    }
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    if !deserializer.is_human_readable() {
        return Bytes::deserialize(deserializer);
    }
    BASE64
        .decode(String::deserialize(deserializer)?.as_bytes())
        .map(Bytes::from)
        .map_err(serde::de::Error::custom)
}
