//! PDF files.

use std::time::Instant;

use crate::Error;
use crate::Input;
use pdf_inspector::PdfError;

use super::Document;

pub fn markdown(input: &Input) -> Result<String, Error> {
    let read = pdf_inspector::process_pdf_mem(&input.bytes).map_err(unreadable)?;
    let scanned = || Error::Empty("The PDF has no text; it may hold only scanned pictures.");
    read.markdown.filter(|markdown| !markdown.trim().is_empty()).ok_or_else(scanned)
}

/// What the file says about itself, as the head of a page would say it.
pub fn as_head(input: &Input, deadline: Instant) -> Result<Document, Error> {
    let read = pdf_inspector::detect_pdf_mem(&input.bytes).map_err(unreadable)?;
    let tags = [
        ("dc.title", read.title),
        ("author", read.author),
        ("description", read.subject),
        ("keywords", read.keywords),
        ("generator", read.producer),
        ("date", read.creation_date.as_deref().and_then(day)),
        ("last-modified", read.mod_date.as_deref().and_then(day)),
    ];
    let tag = |(name, value): (&str, Option<String>)| {
        Some(format!("<meta name={name} content=\"{}\">", htmlize::escape_attribute(value?)))
    };
    let head: String = tags.into_iter().filter_map(tag).collect();
    Document::parse(&Input::html(input.url.clone(), head), deadline)
}

/// PDF writes a time as `D:20240131…`.
fn day(time: &str) -> Option<String> {
    time.trim_start_matches("D:").get(..8).map(str::to_owned)
}

fn unreadable(error: PdfError) -> Error {
    let why = if matches!(error, PdfError::Encrypted) { "needs a password" } else { "is damaged" };
    Error::Unsupported(format!("The PDF {why}."))
}
