//! A result as callers get it: a file as Base64, and a scrape as one JSON object.

use bytes::Bytes;
use data_encoding::BASE64;

use crate::model::{Format, Operation};
use crate::service::{Content, Report, ReportedPart};

/// The body of a success, or of a scrape that has ended in any way.
pub fn result_body(report: &Report) -> Option<Bytes> {
    let first = report.parts.first()?;
    if report.status.request.operation == Operation::Scrape {
        return Some(scrape_json(report, |_, file| BASE64.encode(&file.bytes)).into());
    }
    let content = first.result.as_ref().ok()?;
    Some(if content.file_type.is_some() {
        BASE64.encode(&content.bytes).into()
    } else {
        content.bytes.clone()
    })
}

/// `file` gives the text that stands for a file.
pub fn scrape_json(report: &Report, file: impl Fn(Operation, &Content) -> String) -> String {
    let entry = |ReportedPart { operation, cached, result }: &ReportedPart| {
        let value = result.as_ref().map_or("null".into(), |content| match operation.spec().format {
            // Stored JSON goes in as it is, unparsed.
            Format::Json => String::from_utf8_lossy(&content.bytes).into_owned(),
            Format::Markdown | Format::Html => json(&String::from_utf8_lossy(&content.bytes)),
            Format::Image | Format::Pdf => json(&file(*operation, content)),
        });
        let (name, success, error) =
            (operation.name(), result.is_ok(), json(&result.as_ref().err().map(|failure| &failure.error)));
        format!(r#""{name}":{{"success":{success},"result":{value},"error":{error},"cached":{cached}}}"#)
    };
    let (status, parts) = (&report.status, report.parts.iter().map(entry).collect::<Vec<_>>().join(","));
    let (url, final_url) =
        (json(&status.request.url), json(&status.outcome.as_ref().and_then(|outcome| outcome.final_url())));
    format!(r#"{{"url":{url},"final_url":{final_url},"operations":{{{parts}}}}}"#)
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("these are strings")
}
