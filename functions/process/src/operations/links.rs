//! `links`: each web link on the whole page, absolute, once and in order.

use std::collections::HashMap;

use fetchonce_extract::Document;
use fetchonce_extract::dom::{Node, squeeze};
use fetchonce_shared::model::Failure;
use fetchonce_shared::net::fetch::MAX_PAGE;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use url::Url;

use super::{Draft, Handler};
use crate::extraction::failure;
use crate::page::{Fetched, Rendered};

pub struct Links;

impl Handler for Links {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        if page.needs_tab_for(page.main_reader) {
            return Ok(Draft::NeedsTab(None));
        }
        let document = &page.source.document;
        let list = match page.source.is_html() {
            true => list(in_html(document)),
            false => list(in_markdown(&page.main_reader.markdown().map_err(failure)?, document)),
        };
        Ok(Draft::Done(page.output(list?)))
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(list(in_html(&page.source()?.document))?)))
    }
}

fn in_html(document: &Document) -> impl Iterator<Item = (Url, String)> {
    let anchors = document
        .root()
        .walk(|node| node.tag() != "template")
        .filter(|node| matches!(node.tag(), "a" | "area"));
    anchors.filter_map(|anchor| Some((document.resolve(anchor.attr("href")?)?, text_of(anchor))))
}

/// A link with no words has those that a screen reader would say.
fn text_of(anchor: Node<'_>) -> String {
    let label = || {
        let labels = anchor
            .descendants()
            .take(20)
            .flat_map(|node| ["aria-label", "alt", "title"].map(|name| node.attr(name)));
        labels.flatten().map(squeeze).find(|label| !label.is_empty())
    };
    Some(anchor.short_text()).filter(|text| !text.is_empty()).or_else(label).unwrap_or_default()
}

/// For a PDF or a text file.
fn in_markdown(markdown: &str, document: &Document) -> impl Iterator<Item = (Url, String)> {
    let mut open: Option<(Url, String)> = None;
    Parser::new(markdown).filter_map(move |event| {
        match (event, &mut open) {
            (Event::Start(Tag::Link { dest_url, .. }), _) => {
                open = document.resolve(&dest_url).map(|url| (url, String::new()))
            }
            (Event::Text(words) | Event::Code(words), Some((_, text))) => text.push_str(&words),
            (Event::SoftBreak, Some((_, text))) => text.push(' '),
            (Event::End(TagEnd::Link), _) => return open.take(),
            _ => {}
        }
        None
    })
}

/// A link that comes again keeps its first place, and the first text that it has.
fn list(links: impl IntoIterator<Item = (Url, String)>) -> Result<String, Failure> {
    let (mut places, mut list, mut size) = (HashMap::new(), Vec::<Value>::new(), 0);
    for (url, text) in links.into_iter().filter(|(url, _)| matches!(url.scheme(), "http" | "https")) {
        // Short links on a long base would otherwise give far more than the page's own size.
        size += url.as_str().len() + text.len();
        if size > 2 * MAX_PAGE {
            return Err(Failure::too_large());
        }
        let place = *places.entry(url).or_insert_with_key(|url| {
            list.push(json!({"url": url, "text": ""}));
            list.len() - 1
        });
        if list[place]["text"] == "" {
            list[place]["text"] = text.into();
        }
    }
    Ok(Value::from(list).to_string())
}
