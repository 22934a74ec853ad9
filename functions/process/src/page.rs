//! The page as operations see it: as it was fetched, and as a browser rendered it.

use std::time::Instant;

use bytes::Bytes;
use fetchonce_extract::{Input, Reader, Source};
use fetchonce_shared::model::{ContentOptions, Failure, Reason, View};
use fetchonce_shared::net::fetch::Page;
use fetchonce_shared::net::rendering::Capture;
use fetchonce_shared::results::Output;
use url::Url;

use crate::extraction;

pub struct Fetched<'a> {
    pub response: &'a Page,
    pub source: &'a Source,
    /// With the request's content options.
    pub reader: &'a Reader<'a>,
    /// Without them, for the operations that do not have them.
    pub main_reader: &'a Reader<'a>,
    pub has_browser: bool,
    pub may_render: bool,
    pub must_render: bool,
}

impl Fetched<'_> {
    /// Whether to render the page. `wants` decides, unless the request has.
    pub fn needs_tab(&self, wants: impl FnOnce() -> bool) -> bool {
        self.may_render && self.source.is_html() && (self.must_render || wants())
    }

    /// Whether to render the page for the content that `reader` reads.
    pub fn needs_tab_for(&self, reader: &Reader<'_>) -> bool {
        self.needs_tab(|| reader.sign_of_more().is_some() && (self.has_browser || reader.is_only_a_shell()))
    }

    pub fn must_be_a_web_page(&self) -> Result<(), Failure> {
        match self.source.is_pdf() {
            true => Err(Failure::new(Reason::UnsupportedContent, "The address holds a PDF, not a web page.")),
            false => Ok(()),
        }
    }

    pub fn output(&self, body: impl Into<Bytes>) -> Output {
        Output { body: body.into(), final_url: self.response.url.clone(), rendered: false }
    }
}

pub struct Rendered<'a> {
    /// What the browser was given.
    pub response: &'a Page,
    capture: &'a Capture,
    content: &'a ContentOptions,
    deadline: Instant,
    flattened: Result<(&'a Source, Reader<'a>), Failure>,
}

impl<'a> Rendered<'a> {
    /// Parses the flattened view once, if there is one, for all that `read` does.
    pub fn with<T>(
        response: &Page,
        capture: &Capture,
        content: &ContentOptions,
        deadline: Instant,
        read: impl FnOnce(&Rendered<'_>) -> T,
    ) -> T {
        let bare = Rendered { response, capture, content, deadline, flattened: Err(Failure::internal()) };
        let source = bare.parse(View::Flattened);
        let flattened = source.as_ref().map(|source| (source, source.reader())).map_err(Failure::clone);
        read(&Rendered { response, capture, content, deadline, flattened })
    }

    pub fn url(&self) -> &Url {
        &self.capture.final_url
    }

    pub fn view(&self, view: View) -> Result<Bytes, Failure> {
        self.capture
            .views
            .get(&view)
            .cloned()
            .unwrap_or_else(|| Err(Failure::internal()))
            .map(|taken| taken.0)
    }

    pub fn parse(&self, view: View) -> Result<Source, Failure> {
        extraction::open_rendered(
            Input::html(self.url().clone(), self.view(view)?),
            self.content,
            self.deadline,
        )
    }

    pub fn source(&self) -> Result<&Source, Failure> {
        self.flattened.as_ref().map(|(source, _)| *source).map_err(Failure::clone)
    }

    pub fn output(&self, body: impl Into<Bytes>) -> Output {
        Output { body: body.into(), final_url: self.url().clone(), rendered: true }
    }

    pub fn reader(&self) -> Result<&Reader<'a>, Failure> {
        self.flattened.as_ref().map(|(_, reader)| reader).map_err(Failure::clone)
    }
}
