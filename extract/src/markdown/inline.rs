//! The elements that stand within a line.

use super::writer::{BOLD, Gap, Mark};
use super::{Renderer, code, escape, image, notes};
use crate::dom::{Node, squeeze};
use crate::media;

impl Renderer<'_> {
    pub(super) fn inline(&mut self, element: Node<'_>) {
        if self.notes.ways_back.contains(&element.id) {
            return;
        }
        if let Some(number) = self.notes.calls.get(&element.id) {
            return self.writer.raw(&format!("[^{number}]"));
        }
        match element.tag() {
            "br" => self.writer.gap(Gap::Break),
            "img" => self.image(element),
            "a" => self.link(element),
            "b" | "strong" => self.marked(element, BOLD),
            "i" | "em" => self.marked(element, Mark::Emphasis("*", "em")),
            "s" | "del" | "strike" => self.marked(element, Mark::Emphasis("~~", "del")),
            "sub" => self.marked(element, Mark::Html("sub")),
            "sup" => self.marked(element, Mark::Html("sup")),
            "code" | "kbd" | "samp" | "tt" if self.outline.span(element).len() == 1 => {
                self.code_span(element)
            }
            "input" if element.attr("type") == Some("checkbox") && self.writer.is_at_marker() => {
                self.writer.raw(if element.attr("checked").is_some() { "[x]" } else { "[ ]" });
                self.writer.gap(Gap::Space);
            }
            "q" => {
                self.writer.raw("“");
                self.children(element);
                self.writer.raw("”");
            }
            "button" | "label" | "iframe" | "option" => {
                self.writer.gap(Gap::Space);
                self.children(element);
                self.writer.gap(Gap::Space);
            }
            _ => self.children(element),
        }
    }

    pub(super) fn marked(&mut self, element: Node<'_>, mark: Mark) {
        let begun = self.writer.begin(mark);
        self.children(element);
        if begun {
            self.writer.end();
        }
    }

    fn link(&mut self, link: Node<'_>) {
        if notes::is_mere_sign(link) {
            return;
        }
        match self.target(link) {
            Some(target) => self.marked(link, target),
            None => self.children(link),
        }
    }

    fn target(&self, link: Node<'_>) -> Option<Mark> {
        let is_heading = |node: Node<'_>| matches!(node.tag().as_bytes(), [b'h', b'1'..=b'6']);
        let is_own_anchor =
            |href: &&str| *href == "#" || (href.starts_with('#') && link.parent().is_some_and(is_heading));
        let url = self.outline.document.resolve(link.attr("href").filter(|href| !is_own_anchor(href))?)?;
        matches!(url.scheme(), "http" | "https" | "mailto" | "tel" | "ftp")
            .then(|| Mark::Link(escape::destination(url)))
    }

    fn image(&mut self, image: Node<'_>) {
        let alt = image.attr("alt").unwrap_or_default();
        if image.classes().any(|class| class.ends_with("emoji") || class == "wp-smiley") {
            return self.writer.text(alt);
        }
        if let Some(source) =
            image::source(self.outline.document, image).filter(|source| *source != self.last_image)
        {
            self.writer.raw(&format!("![{}]({source})", escape::phrase(alt)));
            // In a table the same picture, such as a tick, means something each time.
            self.last_image = if self.writer.joiner.is_none() { source } else { String::new() };
        }
    }

    /// A film or a recording leaves a link.
    pub(super) fn media(&mut self, element: Node<'_>) {
        let url = media::source(element).and_then(|source| self.outline.document.resolve(source));
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else { return };
        let names = ["title", "aria-label"].into_iter().filter_map(|name| element.attr(name));
        let name = names.map(str::trim).find(|name| !name.is_empty());
        self.writer.gap(self.block_gap());
        let begun = self.writer.begin(Mark::Link(escape::destination(url)));
        self.writer.text(name.unwrap_or(if element.tag() == "audio" { "Audio" } else { "Video" }));
        if begun {
            self.writer.end();
        }
        self.writer.gap(Gap::Paragraph);
    }

    fn code_span(&mut self, element: Node<'_>) {
        let code = code::text(self.outline, element);
        let edges = || element.descendants().filter_map(Node::text);
        let space_if = |is_spaced: bool| if is_spaced { Gap::Space } else { Gap::None };
        self.writer.gap(space_if(code.starts_with(' ')));
        if !code.is_empty() {
            let only_link = element
                .first_child()
                .filter(|link| link.next_sibling().is_none())
                .and_then(|link| self.target(link));
            let begun = only_link.is_some_and(|target| self.writer.begin(target));
            self.writer.raw(&escape::code_span(&squeeze(&code)));
            if begun {
                self.writer.end();
            }
        }
        self.writer.gap(space_if(edges().last().is_some_and(|text| text.ends_with(' '))));
    }
}
