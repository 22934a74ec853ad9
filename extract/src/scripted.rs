//! The signs that a page's main content is not all in its HTML. When in doubt, they say so.

use std::ops::Range;

use html5ever::local_name;

use super::content::{Outline, Role};
use super::dom::{Dom, Node};

// The more content a page has already, the stronger a sign must be. These are lengths of it, in bytes.
const SHELL: usize = 200;
const SHORT: usize = 800;
const MODEST: usize = 2000;
const LONG: usize = 6000;

/// The ids that frameworks and their users give to the element that an app fills.
const MOUNTS: &str =
    "root app __next __nuxt ___gatsby svelte main content main-content react-root react-app q-app";
const WRITES: &str =
    "innerHTML outerHTML insertAdjacent replaceChildren attachShadow textContent innerText document.write";
const WAITS: &str = "loading|please wait|fetching|chargement|cargando|wird geladen|carregando|caricamento|загрузка|読み込み中|加载中";
const LONGEST_CODE_READ: usize = 4000;

fn scripts(dom: &Dom) -> impl Iterator<Item = Node<'_>> {
    let is_code = |kind: String| kind.is_empty() || kind.contains("script") || kind == "module";
    dom.all(local_name!("script"))
        .filter(move |script| is_code(script.attr("type").unwrap_or_default().trim().to_ascii_lowercase()))
}

pub fn has_scripts(dom: &Dom) -> bool {
    let has_handler = |node: Node<'_>| {
        node.attrs().any(|(name, _)| matches!(name, "onload" | "onerror" | "onpageshow" | "ontoggle"))
    };
    scripts(dom).next().is_some() || dom.root().descendants().any(has_handler)
}

/// A page's content, as it is with no scripts.
pub struct Unscripted<'a> {
    outline: &'a Outline<'a>,
    kept: &'a [bool],
    length: usize,
    /// Whether it is a part that the caller chose, which may well be short.
    is_part: bool,
}

impl<'a> Unscripted<'a> {
    pub fn new(outline: &'a Outline<'a>, kept: &'a [bool], is_part: bool) -> Self {
        let length = outline.texts().zip(kept).filter(|(_, kept)| **kept).map(|(text, _)| text.len()).sum();
        Self { outline, kept, length, is_part }
    }

    pub fn is_shell(&self) -> bool {
        let least = if self.is_part { 1 } else { SHELL };
        self.length < least || (self.length < 2 * SHELL && self.outline.texts().any(is_waiting))
    }

    /// Whether it says that it is loading, and apart from its headings nothing else.
    pub fn is_loading(&self) -> bool {
        self.outline.texts().any(is_loading_notice) && self.only_waits()
    }

    /// Whether, apart from its headings, the page says only that it is waiting, or nothing while it has scripts.
    pub fn only_waits(&self) -> bool {
        let dom = &self.outline.document.dom;
        let texts = || self.outline.texts().enumerate();
        let is_loading = texts().any(|(_, text)| is_loading_notice(text));
        let is_frame = |at: usize| is_loading && (!self.kept[at] || self.outline.is_heading(at));
        let has_pictures = || texts().len() == 0 && dom.all(local_name!("img")).next().is_some();
        !self.is_part
            && (is_loading || scripts(dom).next().is_some())
            && texts().all(|(at, text)| is_frame(at) || is_waiting(text) || is_loading_notice(text))
            && !has_pictures()
    }

    /// Whether each block is content, and no "Loading..." that a script was to replace.
    pub fn without_notices(&self) -> Vec<bool> {
        let has_scripts = scripts(&self.outline.document.dom).next().is_some();
        let is_notice = |at: usize, text: &str| {
            has_scripts
                && (text.ends_with("...") || text.ends_with('…'))
                && self.outline.is_plain(at)
                && is_loading_notice(text)
        };
        self.outline.texts().enumerate().map(|(at, text)| self.kept[at] && !is_notice(at, text)).collect()
    }

    /// The first sign that a browser would show more.
    pub fn sign_of_more(&self) -> Option<&'static str> {
        let (document, length) = (self.outline.document, self.length);
        let mut frames =
            document.dom.all(local_name!("iframe")).chain(document.dom.all(local_name!("frame")));
        if frames.any(|frame| self.is_own_frame(frame)) {
            return Some("a frame of its own");
        }
        let mut inline =
            scripts(&document.dom).map(Node::own_text).filter(|code| code.len() < LONGEST_CODE_READ);
        let writing: Vec<&str> = inline
            .by_ref()
            .filter(|code| WRITES.split(' ').any(|write| code.contains(write)))
            .take(20)
            .collect();
        let waits = |(at, text): (usize, &str)| {
            is_waiting(text) && (length < SHORT || (length < LONG && self.touches(at..at + 1)))
        };
        let is_template = |(text, kept): &(&str, &bool)| {
            **kept && text.len() < 200 && text.contains("{{") && text.contains("}}")
        };
        let is_shown = |node: &Node<'_>| self.outline.role(*node) != Role::Unseen;
        let mut shown =
            document.root().walk(|node| is_shown(&node)).filter(|node| node.is_element() && is_shown(node));
        match () {
            () if !has_scripts(&document.dom) => None,
            () if length < SHELL => Some("next to no content"),
            () if length < SHORT
                && (!writing.is_empty() || scripts(&document.dom).any(|script| self.is_own(script))) =>
            {
                Some("little content")
            }
            () if self.outline.texts().enumerate().any(waits) => Some("a notice of loading"),
            () if self.outline.texts().zip(self.kept).filter(is_template).count() * 20 > self.kept.len() => {
                Some("a bare template")
            }
            () => shown.find_map(|element| self.vacancy(element, &writing)),
        }
    }

    fn is_own(&self, element: Node<'_>) -> bool {
        let document = self.outline.document;
        let source = element
            .attr("src")
            .filter(|source| !source.trim().is_empty())
            .and_then(|source| document.resolve(source));
        source.is_some_and(|source| source.origin() == document.url.origin())
    }

    fn is_own_frame(&self, frame: Node<'_>) -> bool {
        let is_tiny = ["width", "height"].iter().any(|side| matches!(frame.attr(side), Some("0" | "1")));
        let is_placed = || {
            frame.parent().is_some_and(|parent| self.outline.role(parent) != Role::Unseen) && self.has(frame)
        };
        self.is_own(frame) && !is_tiny && frame.is_attached() && (self.length < SHELL || is_placed())
    }

    /// How `element` looks like a place that a script is to fill. `writing` is the page's own code that writes.
    fn vacancy(&self, element: Node<'_>, writing: &[&str]) -> Option<&'static str> {
        let (tag, id, length) = (element.tag(), element.attr("id").filter(|id| id.len() > 1), self.length);
        let says_so = element.attr("aria-busy") == Some("true")
            || element.attr("hx-trigger").is_some_and(|when| when.contains("load"));
        if tag == "table" && has_no_rows(element) && self.has(element) {
            return Some("an empty table");
        }
        if !says_so && !self.outline.span(element).is_empty() {
            return None;
        }
        let is_mount = matches!(tag, "main" | "app-root")
            || id.is_some_and(|id| MOUNTS.split(' ').any(|mount| mount == id));
        let is_deferred = says_so
            || (tag == "astro-island" && element.attr("client") == Some("only"))
            || (matches!(tag, "turbo-frame" | "include-fragment") && element.attr("src").is_some())
            || element
                .attr("class")
                .is_some_and(|class| class.contains("skeleton") || class.contains("Skeleton"));
        let is_box =
            matches!(tag, "div" | "section" | "article" | "ul" | "ol" | "tbody" | "p") && id.is_some();
        let is_slot = (is_box || tag.contains('-')) && element.elements().next().is_none();
        let is_written = || id.is_some_and(|id| writing.iter().any(|code| code.contains(id)));
        match () {
            () if is_mount && (length < MODEST || (length < LONG && self.has(element))) => {
                Some("an empty app")
            }
            () if is_deferred && length < LONG && self.has(element) => Some("a placeholder"),
            () if is_slot && (length < MODEST || is_written()) && self.has(element) => Some("an empty slot"),
            () => None,
        }
    }

    /// Whether one of these blocks, or one right beside them, is content.
    fn touches(&self, blocks: Range<usize>) -> bool {
        let end = (blocks.end + 1).min(self.kept.len());
        self.kept[blocks.start.saturating_sub(1).min(end)..end].iter().take(8).any(|kept| *kept)
    }

    fn has(&self, node: Node<'_>) -> bool {
        let is_furniture = |outer: Node<'_>| {
            matches!(outer.tag(), "nav" | "header" | "footer" | "aside" | "form" | "button" | "a")
        };
        self.touches(self.outline.span(node)) && !node.ancestors().take(8).any(is_furniture)
    }
}

/// Whether a table has a place for rows, and nothing in it.
fn has_no_rows(table: Node<'_>) -> bool {
    let is_filled =
        |node: Node<'_>| node.tag() == "img" || node.text().is_some_and(|text| !text.trim().is_empty());
    let mut bodies = table.elements().filter(|part| part.tag() == "tbody");
    // Empty cells with no head above them are a layout's spacers.
    let is_spacer = table.elements().all(|part| part.tag() == "tbody")
        && table.descendants().take(8).any(|node| node.tag() == "td");
    let has_data = |body: Node<'_>| body.walk(|node| node.tag() != "th").any(is_filled);
    !is_spacer && !bodies.any(has_data)
}

/// Whether `text` may say that the page waits for its scripts.
fn is_waiting(text: &str) -> bool {
    let text = if text.len() <= 160 { text.to_lowercase() } else { String::new() };
    (text.len() < 40 && WAITS.split('|').any(|start| text.starts_with(start)))
        || (text.contains("javascript")
            && ["enable", "require", "turn on", "disabled"].iter().any(|verb| text.contains(verb)))
}

/// Whether it says that and nothing else, as "Loading prices..." does and "Loading dock closed" does not.
fn is_loading_notice(text: &str) -> bool {
    let text = if text.len() <= 60 { text.to_lowercase() } else { String::new() };
    let is_notice = |rest: &str| {
        let words = rest.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count();
        words == 0
            || rest.contains("please wait")
            || (words <= 2 && (rest.ends_with("...") || rest.ends_with('…')))
    };
    WAITS.split('|').filter_map(|start| text.strip_prefix(start)).any(is_notice)
}
