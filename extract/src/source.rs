//! An input, parsed once, and all that can be read from it.

use std::time::Instant;

use encoding_rs::UTF_8;
use html5ever::local_name;
use url::Url;

use crate::content::Model;
use crate::dom::NodeId;
use crate::input::{self, Kind};
use crate::{Document, Error, Input, Reader, challenge, dom, meta, pdf, refresh, scripted};

/// What of a page its Markdown has.
#[derive(Clone, Default)]
pub enum Content {
    #[default]
    Main,
    /// All that a reader could see.
    All,
    /// What these selectors match.
    Matching(Vec<String>),
}

pub enum Opened {
    Source(Box<Source>),
    /// The page only forwards to another.
    Forwards(Url),
}

/// A page, parsed once for every operation.
pub struct Source {
    pub(crate) input: Input,
    pub(crate) kind: Kind,
    /// Blank unless the page is HTML.
    pub document: Document,
    is_changed: bool,
    pub(crate) content: Content,
    /// The elements that [`Content::Matching`] found.
    pub(crate) included: Vec<NodeId>,
    pub(crate) deadline: Instant,
}

impl Source {
    /// `removals` are selectors.
    pub fn open(
        input: Input,
        content: Content,
        removals: &[String],
        deadline: Instant,
    ) -> Result<Opened, Error> {
        let kind = Kind::of(&input)?;
        let mut source = Self::parse(input, kind, content, deadline)?;
        if let Some(target) = refresh::target(&source.document) {
            return Ok(Opened::Forwards(target));
        }
        let removed = source.document.dom.select(removals, deadline)?;
        source.is_changed = !removed.is_empty();
        removed.into_iter().for_each(|id| source.document.dom.detach(id));
        Ok(Opened::Source(Box::new(source)))
    }

    /// For HTML that a browser has written out.
    pub fn rendered(input: Input, content: Content, deadline: Instant) -> Result<Self, Error> {
        Self::parse(input, Kind::Html, content, deadline)
    }

    fn parse(input: Input, kind: Kind, content: Content, deadline: Instant) -> Result<Self, Error> {
        let document =
            if kind == Kind::Html { Document::parse(&input, deadline)? } else { Document::blank(&input.url) };
        challenge::check(&document)?;
        let included = match &content {
            Content::Main | Content::All => Vec::new(),
            Content::Matching(selectors) => document.dom.select(selectors, deadline)?,
        };
        Ok(Self { input, kind, document, is_changed: false, content, included, deadline })
    }

    pub fn is_html(&self) -> bool {
        self.kind == Kind::Html
    }

    pub fn is_pdf(&self) -> bool {
        self.kind == Kind::Pdf
    }

    pub fn has_scripts(&self) -> bool {
        scripted::has_scripts(&self.document.dom)
    }

    pub fn has_title(&self) -> bool {
        self.document.dom.all(local_name!("title")).any(|title| !title.own_text().trim().is_empty())
    }

    pub fn html(&self) -> Result<String, Error> {
        match self.kind {
            Kind::Pdf => Err(Error::Unsupported("The address holds a PDF, which has no HTML.".into())),
            _ if self.is_changed => Ok(self.document.dom.to_html()),
            Kind::Html => non_empty(self.document.encoding.decode(&self.input.bytes).0.into_owned()),
            Kind::Text => non_empty(input::text(&self.input)),
        }
    }

    /// The page in a form that a browser reads as we did: a `Content-Type`, and a body if the page's own will not do.
    pub fn for_a_browser(&self) -> Result<(String, Option<String>), Error> {
        let (encoding, body) = match self.input.is_xml() {
            true => (UTF_8, Some(Document::parse(&self.input, self.deadline)?.dom.to_html())),
            false => (self.document.encoding, None),
        };
        Ok((format!("text/html; charset={}", encoding.name()), body))
    }

    pub fn meta(&self) -> Result<String, Error> {
        // A page that has only a head still has its metadata.
        let is_bare = |node: dom::Node<'_>| {
            matches!(node.tag(), "html" | "head" | "body" | "")
                && node.text().is_none_or(|text| text.trim().is_empty())
        };
        match self.kind {
            Kind::Pdf => Ok(meta::describe(&pdf::as_head(&self.input, self.deadline)?)),
            Kind::Html if self.document.root().descendants().all(is_bare) => non_empty(String::new()),
            _ => Ok(meta::describe(&self.document)),
        }
    }

    pub fn reader(&self) -> Reader<'_> {
        self.reader_with(Model::built_in())
    }

    pub fn reader_with<'a>(&'a self, model: &'a Model) -> Reader<'a> {
        Reader::new(self, &self.content, model)
    }

    /// A reader of the main content, whatever content was asked for.
    pub fn main_reader(&self) -> Reader<'_> {
        Reader::new(self, &Content::Main, Model::built_in())
    }
}

pub(crate) fn non_empty(result: String) -> Result<String, Error> {
    if result.trim().is_empty() { Err(Error::Empty("The page has no content.")) } else { Ok(result) }
}
