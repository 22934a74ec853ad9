//! An input, parsed once, and all that can be read from it.

use std::cell::OnceCell;
use std::time::Instant;

use html5ever::local_name;
use url::Url;

use crate::content::{self, Model, Outline};
use crate::input::{self, Kind};
use crate::scripted::{self, Content};
use crate::{Document, Error, Input, challenge, dom, markdown, meta, pdf, refresh};

pub enum Opened {
    Source(Box<Source>),
    /// The page only forwards to another.
    Forwards(Url),
}

/// A page, parsed once for every operation.
pub struct Source {
    input: Input,
    kind: Kind,
    /// Blank unless the page is HTML.
    pub document: Document,
    is_changed: bool,
    deadline: Instant,
}

/// A source's main content, worked out when it is first asked for.
pub struct Reader<'a> {
    source: &'a Source,
    model: &'a Model,
    choice: OnceCell<Result<(Outline<'a>, Vec<bool>), Error>>,
    markdown: OnceCell<Result<String, Error>>,
}

/// What a language model is given of a page.
pub struct Reading {
    pub markdown: String,
    pub json_ld: Vec<String>,
    pub language: Option<String>,
}

impl Source {
    /// `removals` are selectors.
    pub fn open(input: Input, removals: &[String], deadline: Instant) -> Result<Opened, Error> {
        let kind = Kind::of(&input)?;
        let mut source = Self::parse(input, kind, deadline)?;
        if let Some(target) = refresh::target(&source.document) {
            return Ok(Opened::Forwards(target));
        }
        source.is_changed = source.document.dom.remove(removals, deadline)?;
        Ok(Opened::Source(Box::new(source)))
    }

    /// For HTML that a browser has written out.
    pub fn rendered(input: Input, deadline: Instant) -> Result<Self, Error> {
        Self::parse(input, Kind::Html, deadline)
    }

    fn parse(input: Input, kind: Kind, deadline: Instant) -> Result<Self, Error> {
        let document =
            if kind == Kind::Html { Document::parse(&input, deadline)? } else { Document::blank(&input.url) };
        challenge::check(&document)?;
        Ok(Self { input, kind, document, is_changed: false, deadline })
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
        Reader { source: self, model, choice: OnceCell::new(), markdown: OnceCell::new() }
    }
}

impl<'a> Reader<'a> {
    fn choice(&self) -> Result<&(Outline<'a>, Vec<bool>), Error> {
        let choose = || {
            let outline = Outline::of(&self.source.document);
            content::select(&outline, self.model, self.source.deadline).map(|kept| (outline, kept))
        };
        self.choice.get_or_init(choose).as_ref().map_err(Error::clone)
    }

    /// Any sign that scripts or frames supply main content.
    pub fn sign_of_more(&self) -> Option<&'static str> {
        self.choice().ok().and_then(|(outline, kept)| Content::new(outline, kept).sign_of_more())
    }

    /// Whether the page says next to nothing without them.
    pub fn is_only_a_shell(&self) -> bool {
        self.choice().is_ok_and(|(outline, kept)| Content::new(outline, kept).is_shell())
    }

    pub fn markdown(&self) -> Result<String, Error> {
        let Source { input, kind, deadline, .. } = self.source;
        let convert = || match kind {
            Kind::Pdf => pdf::markdown(input),
            Kind::Text => non_empty(input::text(input)),
            Kind::Html => match self.choice()? {
                (outline, _) if challenge::is_script_shell(outline) => {
                    Err(Error::Empty("The page has no content but what its scripts are to add."))
                }
                (outline, kept) => non_empty(markdown::render(outline, kept.clone(), *deadline)?),
            },
        };
        self.markdown.get_or_init(convert).clone()
    }

    pub fn reading(&self) -> Result<Reading, Error> {
        let dom = &self.source.document.dom;
        let data = dom
            .all(local_name!("script"))
            .filter(|script| script.attr("type").is_some_and(|kind| kind.contains("ld+json")));
        let language = dom.all(local_name!("html")).find_map(|html| html.attr("lang")).map(str::to_lowercase);
        Ok(Reading {
            markdown: self.markdown()?,
            json_ld: data.map(|script| dom::squeeze(script.own_text())).collect(),
            language,
        })
    }
}

fn non_empty(result: String) -> Result<String, Error> {
    if result.trim().is_empty() { Err(Error::Empty("The page has no content.")) } else { Ok(result) }
}
