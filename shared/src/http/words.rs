//! The words that headers and envelopes use.

use std::fmt::Write;

use crate::ledger::{Provenance, Status};
use crate::model::{Category, Labels};

pub fn cache_word(status: &Status) -> &'static str {
    match status.request.provenance {
        Provenance::Opened { partial: true, .. } => "partial",
        Provenance::Opened { partial: false, .. } => "miss",
        Provenance::Joined | Provenance::Stored { .. } => "hit",
    }
}

pub(super) fn category_word(status: &Status) -> &'static str {
    match status.category() {
        Category::Page => "page",
        Category::Ai => "ai",
    }
}

/// The value of `X-Labels`: JSON in printable ASCII.
pub fn labels_header(labels: &Labels) -> String {
    let json = serde_json::to_string(labels).expect("labels have only string keys");
    let mut ascii = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => ascii.push(char::from(byte)),
            _ => write!(ascii, "\\u{unit:04x}").expect("a String takes any write"),
        }
    }
    ascii
}
