//! A source's content, worked out when it is first asked for.

use std::cell::OnceCell;
use std::collections::HashSet;

use html5ever::local_name;
use serde::{Deserialize, Serialize};

use crate::content::{self, Extent, Model, Outline};
use crate::dom::{Node, squeeze};
use crate::input::{self, Kind};
use crate::scripted::Unscripted;
use crate::source::non_empty;
use crate::{Content, Error, Source, markdown, not_found, pdf};

pub struct Reader<'a> {
    source: &'a Source,
    content: &'a Content,
    model: &'a Model,
    /// The page's blocks, and whether each is content.
    choice: OnceCell<Result<(Outline<'a>, Vec<bool>), Error>>,
    markdown: OnceCell<Result<String, Error>>,
}

/// What a language model is given of a page.
#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub markdown: String,
    pub json_ld: Vec<String>,
    pub language: Option<String>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(source: &'a Source, content: &'a Content, model: &'a Model) -> Self {
        Self { source, content, model, choice: OnceCell::new(), markdown: OnceCell::new() }
    }

    fn choice(&self) -> Result<&(Outline<'a>, Vec<bool>), Error> {
        let (Source { document, included, deadline, .. }, content) = (self.source, self.content);
        let whole = |outline: Outline<'a>| {
            let kept = vec![true; outline.texts().len()];
            Ok((outline, kept))
        };
        let choose = || match content {
            Content::Main => {
                let outline = Outline::of(document, Extent::Page);
                content::select(&outline, self.model, *deadline).map(|kept| (outline, kept))
            }
            Content::All => whole(Outline::of(document, Extent::Visible)),
            Content::Matching(_) => whole(Outline::of(document, Extent::Only(included))),
        };
        self.choice.get_or_init(choose).as_ref().map_err(Error::clone)
    }

    fn unscripted(&self) -> Result<Unscripted<'_>, Error> {
        let is_part = matches!(self.content, Content::Matching(_));
        self.choice().map(|(outline, kept)| Unscripted::new(outline, kept, is_part))
    }

    /// Any sign that scripts or frames supply content.
    pub fn sign_of_more(&self) -> Option<&'static str> {
        self.unscripted().ok()?.sign_of_more()
    }

    /// Whether the page says next to nothing without them.
    pub fn is_only_a_shell(&self) -> bool {
        self.unscripted().is_ok_and(|content| content.is_shell())
    }

    /// Fails if the page's main content says only that it was not found.
    pub fn must_be_found(&self) -> Result<(), Error> {
        if !matches!(self.content, Content::Main) {
            return self.source.main_reader().must_be_found();
        }
        let is_lost = self.source.is_html()
            && not_found::is_possible(&self.source.document)
            && self.choice().is_ok_and(|(outline, kept)| not_found::is_all_that_is_said(outline, kept));
        if is_lost { Err(Error::NotFound) } else { Ok(()) }
    }

    /// Whether it says only that it is loading.
    pub fn is_still_loading(&self) -> bool {
        self.unscripted().is_ok_and(|content| content.is_loading())
    }

    pub fn markdown(&self) -> Result<String, Error> {
        let (Source { input, kind, included, deadline, .. }, content) = (self.source, self.content);
        let convert = || match kind {
            _ if matches!(content, Content::Matching(_)) && included.is_empty() => Err(Error::NoMatch),
            Kind::Pdf => pdf::markdown(input, *deadline),
            Kind::Text => non_empty(input::text(input)),
            Kind::Html if self.unscripted()?.only_waits() => Err(Error::STILL_LOADING),
            Kind::Html => {
                let (outline, kept) = self.choice()?;
                let is_main = matches!(content, Content::Main);
                let kept = if is_main { self.unscripted()?.without_notices() } else { kept.clone() };
                non_empty(markdown::render(outline, kept, is_main, *deadline)?)
            }
        };
        self.markdown.get_or_init(convert).clone()
    }

    pub fn reading(&self) -> Result<Reading, Error> {
        let (Source { document, included, .. }, content) = (self.source, self.content);
        let included: HashSet<_> = included.iter().collect();
        let is_wanted = |script: &Node<'_>| match content {
            Content::Main | Content::All => true,
            Content::Matching(_) => {
                script.ancestors().chain([*script]).any(|node| included.contains(&node.id))
            }
        };
        Ok(Reading {
            markdown: self.markdown()?,
            json_ld: document.json_ld().filter(is_wanted).map(|script| squeeze(script.own_text())).collect(),
            language: document
                .dom
                .all(local_name!("html"))
                .find_map(|html| html.attr("lang"))
                .map(str::to_lowercase),
        })
    }
}
