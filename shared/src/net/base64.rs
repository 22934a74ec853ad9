//! Bytes as Base64 in JSON, for `#[serde(with)]`.

use bytes::Bytes;
use data_encoding::BASE64;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64.encode(bytes))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    BASE64
        .decode(String::deserialize(deserializer)?.as_bytes())
        .map(Bytes::from)
        .map_err(serde::de::Error::custom)
}
