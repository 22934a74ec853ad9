//! What each operation makes of a page. All of it is work for the processor, and none for the network.

use std::time::Instant;

use bytes::Bytes;
use fetchonce_shared::fetch::Page;
use fetchonce_shared::ledger::Output;
use fetchonce_shared::rendering::{Capture, View};
use fetchonce_shared::work::{Failure, Operation, PageOptions, Reason, Render, Work};
use url::Url;

use super::extraction::{self, failure};
use crate::technologies::{self, Evidence};
use fetchonce_extract::{Input, Opened, Reading, Source};

pub enum Drafted {
    /// With the `Content-Type` that makes a browser read the page as we did, if it is HTML.
    Parts(Vec<Result<Draft, Failure>>, Option<String>),
    Forwards(Url),
}

pub enum Draft {
    Done(Output),
    /// What a model is to read, and the output that its answer will be the body of.
    Read(Reading, Output),
    /// It waits for a browser's tab. It may have a result in reserve, in case scripts empty the page.
    Pending(Option<Output>),
    ToAudit,
}

/// What an operation needs of the browser.
pub fn views(operation: Operation) -> &'static [View] {
    match operation {
        Operation::Html => &[View::Html],
        Operation::Screenshot => &[View::Screenshot],
        Operation::Pdf => &[View::Pdf],
        Operation::Console => &[View::Console],
        Operation::Technologies => &[View::Html, View::Globals],
        _ => &[View::Flattened],
    }
}

pub fn from_response(
    page: &Page,
    work: &Work,
    operations: &[Operation],
    has_browser: bool,
    deadline: Instant,
) -> Result<Drafted, Failure> {
    let must_render = work.option_needing_a_browser().is_some();
    let source = match extraction::open(page, &work.page, deadline)? {
        Opened::Forwards(next) => return Ok(Drafted::Forwards(next)),
        Opened::Source(source) => source,
    };
    let (reader, output) =
        (source.reader(), |body: Bytes| Output { body, final_url: page.url.clone(), rendered: false });
    let draft = |operation: Operation| {
        let may_render = source.is_html() && work.render != Render::Never;
        let renders = match operation {
            Operation::Lighthouse | Operation::Screenshot | Operation::Pdf | Operation::Console
                if source.is_pdf() =>
            {
                return Err(Failure::new(
                    Reason::UnsupportedContent,
                    "The address holds a PDF, not a web page.",
                ));
            }
            Operation::Lighthouse => return Ok(Draft::ToAudit),
            _ if operation.always_renders() || (must_render && may_render) => true,
            Operation::Html => may_render && source.has_scripts(),
            // Without a browser, the headers and the markup still tell most of it.
            Operation::Technologies => may_render && has_browser && reader.sign_of_more().is_some(),
            Operation::Meta => {
                may_render && reader.sign_of_more().is_some() && (has_browser || !source.has_title())
            }
            _ => may_render && reader.sign_of_more().is_some() && (has_browser || reader.is_only_a_shell()),
        };
        Ok(match operation {
            Operation::Markdown if renders && !must_render && !reader.is_only_a_shell() => {
                Draft::Pending(reader.markdown().ok().map(|text| output(text.into())))
            }
            _ if renders => Draft::Pending(None),
            Operation::Html => Draft::Done(output(source.html().map_err(failure)?.into())),
            Operation::Technologies => Draft::Done(output(
                technologies::report(&Evidence::new(page, &source, None), &page.url).into(),
            )),
            Operation::Meta => Draft::Done(output(source.meta().map_err(failure)?.into())),
            Operation::Markdown => Draft::Done(output(reader.markdown().map_err(failure)?.into())),
            _ => Draft::Read(reader.reading().map_err(failure)?, output(Bytes::new())),
        })
    };
    let content_type =
        source.is_html().then(|| format!("text/html; charset={}", source.document.encoding.name()));
    Ok(Drafted::Parts(operations.iter().copied().map(draft).collect(), content_type))
}

/// `page` is the response that the browser was given.
pub fn from_capture(
    page: &Page,
    capture: &Capture,
    options: &PageOptions,
    operations: &[Operation],
    deadline: Instant,
) -> Vec<Result<Draft, Failure>> {
    let view = |view| {
        capture.views.get(&view).cloned().unwrap_or_else(|| Err(Failure::internal())).map(|taken| taken.0)
    };
    let parsed =
        |of| extraction::open_rendered(Input::html(capture.final_url.clone(), view(of)?), options, deadline);
    let flattened = parsed(View::Flattened);
    let reader = flattened.as_ref().map(Source::reader).map_err(Failure::clone);
    let output = |body: Bytes| Output { body, final_url: capture.final_url.clone(), rendered: true };
    let draft = |operation: Operation| {
        let reader = || reader.as_ref().map_err(Failure::clone);
        Ok(match operation {
            Operation::Markdown => Draft::Done(output(reader()?.markdown().map_err(failure)?.into())),
            Operation::Meta => Draft::Done(output(
                flattened.as_ref().map_err(Failure::clone)?.meta().map_err(failure)?.into(),
            )),
            Operation::Technologies => {
                let (source, globals) =
                    (parsed(View::Html)?, serde_json::from_slice(&view(View::Globals)?).ok());
                Draft::Done(output(
                    technologies::report(&Evidence::new(page, &source, globals), &capture.final_url).into(),
                ))
            }
            _ if operation.asks_a_model() => {
                Draft::Read(reader()?.reading().map_err(failure)?, output(Bytes::new()))
            }
            _ => Draft::Done(output(view(views(operation)[0])?)),
        })
    };
    let located = |failure: Failure| failure.at(&capture.final_url, page.status);
    operations.iter().map(|operation| draft(*operation).map_err(located)).collect()
}
