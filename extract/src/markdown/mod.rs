//! The chosen blocks of a page as GitHub-flavoured Markdown.

mod code;
pub mod escape;
mod image;
mod inline;
mod list;
mod math;
mod mathml;
mod notes;
mod seam;
mod table;
mod writer;

use std::ops::Range;
use std::time::Instant;

use crate::Error;
use list::Marker;
use math::Formula;
use notes::Notes;
use seam::Seam;
use writer::{BOLD, Gap, Writer};

use super::content::{Outline, Role, Sums, is_clutter};
use super::dom::Node;
use crate::error::in_time;

/// Links made absolute can outgrow their page many times over.
const LARGEST_RESULT: usize = 64 * 1024 * 1024;

pub fn render(
    outline: &Outline<'_>,
    mut kept: Vec<bool>,
    is_main: bool,
    deadline: Instant,
) -> Result<String, Error> {
    let mut renderer = Renderer {
        outline,
        notes: Notes::find(outline, &mut kept),
        kept: Sums::of(kept.iter().map(|kept| f32::from(*kept))),
        is_main,
        writer: Writer::default(),
        extent: kept.iter().position(|kept| *kept).unwrap_or(0)
            ..kept.iter().rposition(|kept| *kept).map_or(0, |last| last + 1),
        around: 0..kept.len(),
        mode: TextMode { has_tex: math::is_drawn_by_script(&outline.document.dom), keeps_lines: false },
        last_image: String::new(),
        elsewhere: 0,
    };
    renderer.children(outline.document.root());
    in_time(deadline)?;
    if renderer.is_full() { Err(Error::TooLarge) } else { Ok(renderer.writer.finish()) }
}

/// How the text inside an element is to be read.
#[derive(Clone, Copy)]
struct TextMode {
    has_tex: bool,
    keeps_lines: bool,
}

struct Renderer<'a> {
    outline: &'a Outline<'a>,
    notes: Notes,
    kept: Sums,
    /// Whether furniture is to be left out.
    is_main: bool,
    writer: Writer,
    /// From the first block that is kept to the last.
    extent: Range<usize>,
    /// The blocks of the innermost open element that has any.
    around: Range<usize>,
    mode: TextMode,
    /// A lazy picture is often followed by its twin for readers without scripts.
    last_image: String,
    /// Bytes written for table cells.
    elsewhere: usize,
}

impl Renderer<'_> {
    fn is_full(&self) -> bool {
        self.writer.size() + self.elsewhere > LARGEST_RESULT
    }

    fn is_kept(&self, node: Node<'_>) -> bool {
        let span = self.outline.span(node);
        match self.outline.role(node) {
            Role::Unseen => false,
            _ if !span.is_empty() => self.kept.over(span) > 0.0,
            _ if !self.is_main || !node.is_element() || matches!(node.tag(), "br" | "html" | "body") => true,
            _ if is_clutter(node) => false,
            // What has no text, such as a picture, stays if it stands amid the content.
            _ if self.extent.start < span.start && span.start < self.extent.end => {
                self.is_beside_content(span.start)
            }
            // At its edge, it must be in an element that is mostly content.
            _ => {
                let is_in_content = self.kept.over(self.around.clone()) * 1.5 >= self.around.len() as f32;
                is_in_content
                    && node.tag() != "header"
                    && (self.around.is_empty() || self.is_beside_content(span.start))
            }
        }
    }

    /// Whether a block within a few of this place is kept, in the same element.
    fn is_beside_content(&self, place: usize) -> bool {
        const REACH: usize = 6;
        self.kept
            .over(place.saturating_sub(REACH).max(self.around.start)..(place + REACH).min(self.around.end))
            > 0.0
    }

    fn children(&mut self, parent: Node<'_>) {
        let (mut after_element, outer) = (false, self.mode);
        self.mode.has_tex |=
            parent.classes().any(|class| matches!(class, "math" | "arithmatex" | "math-container"));
        self.mode.keeps_lines |= parent
            .attr("style")
            .is_some_and(|style| style.contains("pre-wrap") || style.contains("pre-line"))
            || parent.classes().any(|class| matches!(class, "whitespace-pre-wrap" | "whitespace-pre-line"));
        for child in parent.children() {
            if let Some(seam) = after_element.then(|| Seam::before(child, parent)).flatten() {
                self.writer.gap(Gap::Seam(seam));
            }
            after_element = child.is_element();
            self.node(child, Marker::Bullet);
        }
        self.mode = outer;
    }

    /// `marker` is what the node starts with if it is a list item.
    fn node(&mut self, node: Node<'_>, marker: Marker) {
        let (role, span) = (self.outline.role(node), self.outline.span(node));
        if !self.is_kept(node) || self.is_full() {
            return self.writer.gap(if matches!(role, Role::Unseen | Role::Inline) {
                Gap::None
            } else {
                Gap::Line.max(self.block_gap())
            });
        }
        if let Some(text) = node.text() {
            return self.text(text);
        }
        let inner = if span.is_empty() { self.around.clone() } else { span };
        let outer = std::mem::replace(&mut self.around, inner);
        match role {
            Role::Math => self.writer.raw(&Formula::of(node).markdown()),
            Role::Code => self.code_block(node),
            Role::DataTable if self.writer.joiner.is_none() => self.table(node),
            Role::Media => self.media(node),
            Role::Inline if self.outline.is_included(node) => {
                self.writer.gap(self.block_gap());
                self.inline(node);
                self.writer.gap(Gap::Paragraph);
            }
            Role::DataTable => self.table_in_line(node),
            Role::Inline => self.inline(node),
            _ => self.block(node, marker),
        }
        self.around = outer;
    }

    fn text(&mut self, mut text: &str) {
        while self.mode.has_tex
            && let Some((before, formula, after)) = Formula::first_in(text)
        {
            self.writer.text(before);
            self.writer.raw(&formula.markdown());
            text = after;
        }
        for (index, line) in text.split(|letter| letter == '\n' && self.mode.keeps_lines).enumerate() {
            self.writer.gap(if index > 0 { Gap::Break } else { Gap::None });
            self.writer.text(line);
        }
    }

    /// A block that opens a list item stands on the marker's line.
    fn block_gap(&self) -> Gap {
        if self.writer.is_at_marker() { Gap::Line } else { Gap::Paragraph }
    }

    fn block(&mut self, element: Node<'_>, marker: Marker) {
        if let Some(number) = self.notes.notes.get(&element.id) {
            self.writer.gap(Gap::Paragraph);
            return self.nested(element, format!("[^{number}]: "), "    ".into());
        }
        if element.tag() == "li" {
            self.writer.gap(Gap::Line);
            self.item(element, &marker);
            return self.writer.narrow_gap(Gap::Line);
        }
        let is_list = matches!(element.tag(), "ul" | "ol" | "menu");
        // Only a list that starts at one can follow text with no blank line.
        let is_sublist = is_list
            && element.attr("start").is_none()
            && element.parent().is_some_and(|parent| parent.tag() == "li");
        self.writer.gap(if is_sublist { Gap::Line } else { self.block_gap() });
        match (element.tag(), element.tag().as_bytes()) {
            _ if is_list => self.list(element),
            (_, [b'h', level @ b'1'..=b'6']) if self.writer.joiner.is_none() => {
                self.writer.label_alone();
                (self.writer.lead, self.writer.joiner) =
                    ("#".repeat(usize::from(level - b'0')) + " ", Some(" "));
                self.children(element);
                (self.writer.lead, self.writer.joiner) = (String::new(), None);
            }
            ("blockquote", _) => self.nested(element, "> ".into(), "> ".into()),
            ("hr", _)
                if self.writer.joiner.is_none() && self.writer.size() > 0 && !self.writer.is_at_marker() =>
            {
                self.writer.lines("---")
            }
            ("dt" | "summary", _)
                if element.elements().all(|child| self.outline.role(child) != Role::Block) =>
            {
                self.marked(element, BOLD)
            }
            _ if self.mode.has_tex
                && let Some(formula) = Formula::across_breaks(element) =>
            {
                self.writer.raw(&formula.markdown())
            }
            _ => self.children(element),
        }
        self.writer.gap(self.block_gap());
    }

    fn nested(&mut self, element: Node<'_>, first: String, rest: String) {
        let entered = self.writer.enter(first, rest);
        self.children(element);
        if entered {
            self.writer.leave();
        }
    }

    fn code_block(&mut self, element: Node<'_>) {
        let code = code::text(self.outline, element);
        if self.writer.joiner.is_some() {
            for line in code.lines().filter(|line| !line.trim().is_empty()) {
                self.writer.gap(Gap::Line);
                self.writer.raw(&escape::code_span(line));
            }
            self.writer.gap(Gap::Line);
        } else if !code.is_empty() {
            let fence = escape::ticks(&code, 3);
            self.writer.lines(&format!("{fence}{}\n{code}\n{fence}", code::language(element)));
        }
    }

    fn table(&mut self, table: Node<'_>) {
        table
            .elements()
            .filter(|child| child.tag() == "caption")
            .for_each(|caption| self.node(caption, Marker::Bullet));
        let rows = table::render(self, table);
        if !rows.is_empty() {
            self.writer.lines(&rows);
        }
    }

    /// A table where only one line is to be had: a row for each break, with bars between its cells.
    fn table_in_line(&mut self, table: Node<'_>) {
        table
            .elements()
            .filter(|child| child.tag() == "caption")
            .for_each(|caption| self.node(caption, Marker::Bullet));
        for row in table::rows(self, table).0 {
            self.writer.gap(Gap::Line);
            self.writer.raw(&row.join(" | "));
        }
        self.writer.gap(Gap::Line);
    }

    fn cell(&mut self, cell: Node<'_>) -> String {
        let outer = std::mem::replace(&mut self.writer, Writer::for_cell());
        self.children(cell);
        let text = std::mem::replace(&mut self.writer, outer).finish();
        self.elsewhere += text.len();
        if text.is_empty() { table::sign_in(cell) } else { text }
    }
}
