//! A page's visible text, cut into blocks: paragraphs, headings, items, whole tables and listings.

use std::collections::HashSet;
use std::ops::Range;

use super::hidden::Visibility;
use super::roles::{Role, role_of};
use crate::Document;
use crate::dom::{Node, NodeId};

/// How much of a page is read.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// All but the dialogs in front of it.
    Page,
    /// All that a reader could see.
    Visible,
    /// These elements, seen or not, in the page's order. None is inside another.
    Only(&'a [NodeId]),
}

pub struct Outline<'a> {
    pub document: &'a Document,
    pub(super) blocks: Vec<Block>,
    text: String,
    roles: Vec<Role>,
    /// For each node, the blocks that have text from it. If none, where they would be.
    spans: Vec<Range<u32>>,
    /// The elements of [`Extent::Only`].
    included: HashSet<NodeId>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Shape {
    #[default]
    Other,
    Paragraph,
    Item,
    Term,
    Caption,
    Heading(u8),
    Cell,
    Code,
    Table,
}

impl Shape {
    pub fn rank(self) -> f32 {
        match self {
            Self::Other => 0.0,
            Self::Cell => 1.0,
            Self::Item => 2.0,
            Self::Caption => -1.0,
            Self::Term => 2.5,
            Self::Paragraph => 3.0,
            Self::Code => 4.0,
            Self::Table => 5.0,
            Self::Heading(level) => 12.0 - f32::from(level),
        }
    }
}

#[derive(Default)]
pub(super) struct Block {
    /// The innermost element that holds all of its text.
    pub element: NodeId,
    pub shape: Shape,
    text: Range<u32>,
    /// Its first links and spans, and then zeros.
    pub inner: [NodeId; 3],
    /// Bytes of text: in all, in links, in links within the page, in code, and in bold.
    pub length: u32,
    pub linked: u32,
    pub anchored: u32,
    pub code: u32,
    pub bold: u32,
    pub links: u8,
    /// Pictures and form controls since the block before it ended.
    pub images: u8,
    pub controls: u8,
    /// Links to the next or the previous page.
    pub pagers: u8,
}

/// What the elements around a text make of it.
#[derive(Clone, Copy, Default)]
struct Setting {
    shape: Shape,
    in_link: bool,
    in_anchor: bool,
    in_code: bool,
    /// Whether it is outside all included elements, but holds some.
    is_outer: bool,
    in_bold: bool,
}

struct Segmenter<'a> {
    outline: Outline<'a>,
    visibility: Visibility<'a>,
    /// The elements around the included ones.
    outer: HashSet<NodeId>,
    /// The block being filled. It has begun once its length is above zero.
    open: Block,
    path: Vec<NodeId>,
    /// How much of `path` all the open block's texts share, and the least of it since the last one.
    shared: usize,
    lowest: usize,
}

impl<'a> Outline<'a> {
    pub fn of(document: &'a Document, extent: Extent<'_>) -> Self {
        let included = match extent {
            Extent::Page | Extent::Visible => &[],
            Extent::Only(elements) => elements,
        };
        let mut outer = HashSet::new();
        for id in included {
            _ = document.dom.node(*id).ancestors().all(|ancestor| outer.insert(ancestor.id));
        }
        let size = document.dom.size();
        let outline = Self {
            document,
            blocks: Vec::new(),
            text: String::new(),
            roles: vec![Role::Unseen; size],
            spans: vec![0..0; size],
            included: included.iter().copied().collect(),
        };
        let visibility = Visibility::of(&document.dom, !matches!(extent, Extent::Page));
        let setting = Setting { is_outer: matches!(extent, Extent::Only(_)), ..Setting::default() };
        let mut segmenter = Segmenter {
            outline,
            visibility,
            outer,
            open: Block::default(),
            path: Vec::new(),
            shared: 0,
            lowest: 0,
        };
        document.root().children().for_each(|child| _ = segmenter.visit(child, setting));
        segmenter.close();
        segmenter.outline
    }

    pub fn texts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.blocks.iter().map(|block| self.text_of(block))
    }

    pub(super) fn text_of(&self, block: &Block) -> &str {
        self.text[block.text.start as usize..block.text.end as usize].trim()
    }

    pub(crate) fn is_heading(&self, block: usize) -> bool {
        matches!(self.blocks[block].shape, Shape::Heading(_))
    }

    /// Whether the block is neither a part of a list or a table, nor a heading, nor code.
    pub(crate) fn is_plain(&self, block: usize) -> bool {
        matches!(self.blocks[block].shape, Shape::Other | Shape::Paragraph) && self.blocks[block].code == 0
    }

    pub(crate) fn is_included(&self, node: Node<'_>) -> bool {
        !self.included.is_empty() && self.included.contains(&node.id)
    }

    /// Whether the page shows it, though it may have been left out for not being included.
    pub(crate) fn is_counted(&self, item: Node<'_>) -> bool {
        self.role(item) != Role::Unseen || !self.included.is_empty()
    }

    pub(crate) fn role(&self, node: Node<'_>) -> Role {
        self.roles[node.id as usize]
    }

    pub(crate) fn span(&self, node: Node<'_>) -> Range<usize> {
        let span = &self.spans[node.id as usize];
        span.start as usize..span.end as usize
    }
}

impl Segmenter<'_> {
    /// Returns whether the node has any text.
    fn visit(&mut self, node: Node<'_>, mut setting: Setting) -> bool {
        let is_included = setting.is_outer && self.outline.is_included(node);
        let role = match () {
            () if setting.is_outer && !is_included && !self.outer.contains(&node.id) => Role::Unseen,
            () if node.is_element() => {
                role_of(node, &self.visibility, setting.shape == Shape::Code, setting.is_outer)
            }
            () => Role::Inline,
        };
        setting.is_outer &= !is_included;
        if matches!(node.tag(), "button" | "input" | "select" | "textarea")
            && node.attr("type") != Some("hidden")
        {
            self.open.controls = self.open.controls.saturating_add(1);
        }
        self.outline.roles[node.id as usize] = role;
        let is_whole = matches!(setting.shape, Shape::Code | Shape::Table);
        let cuts = !is_whole && (is_included || matches!(role, Role::Block | Role::Code | Role::DataTable));
        if cuts {
            self.close();
        }
        let mut span = self.outline.blocks.len() as u32..0;
        match (role, node.text()) {
            (Role::Unseen | Role::Media, _) => {}
            (Role::Math, _) => span.end = self.add(" formula ", setting),
            (_, Some(text)) => span.end = self.add(text, setting),
            (_, None) => span = self.enter(node, role, setting),
        }
        if cuts {
            self.close();
        }
        let has_text = span.end > span.start;
        self.outline.spans[node.id as usize] = span.start..span.end.max(span.start);
        has_text
    }

    fn enter(&mut self, element: Node<'_>, role: Role, mut setting: Setting) -> Range<u32> {
        let tag = element.tag();
        match tag {
            "a" if let Some(target) = element.attr("href") => {
                setting.in_link = true;
                setting.in_anchor = target.starts_with('#') && target.len() > 1;
                self.open.links = self.open.links.saturating_add(1);
                let is_pager = element.attrs().any(|(name, value)| {
                    name == "accesskey"
                        || (name == "rel" && matches!(value, "next" | "prev" | "previous" | "up"))
                });
                self.open.pagers = self.open.pagers.saturating_add(is_pager.into());
            }
            "code" | "tt" | "pre" => setting.in_code = true,
            "b" | "strong" => setting.in_bold = true,
            "img" => self.open.images = self.open.images.saturating_add(1),
            _ if tag == "br" || role == Role::Block => _ = self.add(" ", setting),
            _ => {}
        }
        if role == Role::Inline
            && element.attrs().next().is_some()
            && let Some(free) = self.open.inner.iter_mut().find(|id| **id == 0)
        {
            *free = element.id;
        }
        setting.shape = match (role, setting.shape, tag.as_bytes()) {
            (_, whole @ (Shape::Code | Shape::Table), _) => whole,
            (Role::Code, ..) => Shape::Code,
            (Role::DataTable, ..) => Shape::Table,
            (_, _, [b'h', level @ b'1'..=b'6']) => Shape::Heading(level - b'0'),
            (_, heading @ Shape::Heading(_), _) => heading,
            (_, _, b"figcaption" | b"caption") => Shape::Caption,
            (_, _, b"dt" | b"summary") => Shape::Term,
            (_, _, b"button") if element.attr("aria-expanded").is_some() => Shape::Term,
            (_, lead @ (Shape::Caption | Shape::Term), _) => lead,
            (_, _, b"p") => Shape::Paragraph,
            (_, _, b"li" | b"dd") => Shape::Item,
            (_, _, b"td" | b"th") => Shape::Cell,
            (Role::Block, ..) => Shape::Other,
            (_, shape, _) => shape,
        };
        // Inside a table, a code block has its gutters too.
        let inner = if role == Role::Code { Setting { shape: Shape::Code, ..setting } } else { setting };
        let mut span = self.outline.blocks.len() as u32..0;
        self.path.push(element.id);
        for child in element.children() {
            if self.visit(child, inner) {
                let of_child = &self.outline.spans[child.id as usize];
                span = if span.end == 0 { of_child.clone() } else { span.start..of_child.end };
            }
        }
        self.path.pop();
        self.lowest = self.lowest.min(self.path.len());
        span
    }

    /// Returns the end of the span of blocks that `text` is in, or zero if it is blank.
    fn add(&mut self, text: &str, setting: Setting) -> u32 {
        let length = text
            .trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'))
            .len() as u32;
        if length == 0 {
            if self.open.length > 0 {
                self.outline.text.push(' ');
            }
            return 0;
        }
        if self.open.length == 0 {
            (self.open.text.start, self.open.shape) = (self.outline.text.len() as u32, setting.shape);
            (self.shared, self.lowest) = (self.path.len(), self.path.len());
        }
        self.shared = self.shared.min(std::mem::replace(&mut self.lowest, self.path.len()));
        self.open.element = self.path[..self.shared].last().copied().unwrap_or_default();
        self.outline.text.push_str(text);
        self.open.length += length;
        self.open.linked += if setting.in_link { length } else { 0 };
        self.open.anchored += if setting.in_anchor { length } else { 0 };
        self.open.code += if setting.in_code { length } else { 0 };
        self.open.bold += if setting.in_bold { length } else { 0 };
        self.outline.blocks.len() as u32 + 1
    }

    fn close(&mut self) {
        if self.open.length > 0 {
            self.open.text.end = self.outline.text.len() as u32;
            self.outline.blocks.push(std::mem::take(&mut self.open));
        }
    }
}
