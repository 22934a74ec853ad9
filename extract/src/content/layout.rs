//! The tree of regions that holds a page's blocks, and what their markup says.

use std::collections::HashMap;
use std::ops::Range;

use super::hints::Hints;
use super::outline::Outline;
use super::tokens::{self, Token, TokenSet};
use crate::dom::Node;

/// Stands for the whole page, and is its own parent.
pub const ROOT: usize = 0;

/// A run of blocks that some element holds. Elements that hold the same blocks are one region, and
/// each block is a region too.
#[derive(Clone, Default)]
pub struct Region {
    parent: u32,
    span: Range<u32>,
    /// Regions that the same markup leads to share a template. Siblings that do are of one shape.
    pub template: u32,
    /// How many of its siblings have its shape, itself included.
    pub peers: u32,
    /// The hints in its own markup.
    pub own_hints: Hints,
    /// Those, and the hints of all inside it.
    pub hints_within: Hints,
    /// Its own, and those of all around it.
    pub hints_above: Hints,
    /// The same, but for the elements that hold most of the page.
    pub near_hints: Hints,
    /// The model's weights for its own markup, and for that of it and all around it.
    pub own_weight: f32,
    pub path_weight: f32,
    pub depth: u16,
    /// How many elements it stands for.
    pub wrappers: u16,
}

impl Region {
    pub fn parent(&self) -> usize {
        self.parent as usize
    }

    pub fn span(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }
}

pub struct Layout {
    /// In the page's order, so parents come before their children.
    pub regions: Vec<Region>,
    /// The region that is each block alone.
    pub leaves: Vec<u32>,
    /// How many regions have each template.
    pub copies: Vec<u32>,
    /// Every token of the page's markup.
    pub markup: TokenSet,
}

struct Builder<'a, F> {
    outline: &'a Outline<'a>,
    weights: &'a [f32],
    layout: Layout,
    templates: HashMap<(u32, u32), u32, foldhash::fast::RandomState>,
    /// The distinct tokens from the root down to here, as a list and as a set.
    path: Vec<Token>,
    on_path: TokenSet,
    on_block: F,
}

impl Layout {
    /// `on_block` is given each block's number, and the tokens of the markup around it.
    pub fn of(outline: &Outline<'_>, weights: &[f32], on_block: impl FnMut(usize, &[Token])) -> Self {
        let count = outline.blocks.len();
        let root = Region { span: 0..count as u32, ..Region::default() };
        let layout = Self {
            regions: vec![root],
            leaves: vec![0; count],
            copies: Vec::new(),
            markup: TokenSet::default(),
        };
        let mut builder = Builder {
            outline,
            weights,
            layout,
            templates: HashMap::default(),
            path: Vec::new(),
            on_path: TokenSet::default(),
            on_block,
        };
        outline.document.root().elements().for_each(|element| builder.visit(element, ROOT));
        let mut layout = builder.layout;
        layout.copies = vec![0; builder.templates.len() + 1];
        layout.regions.iter().for_each(|region| layout.copies[region.template as usize] += 1);
        for index in (ROOT + 1..layout.regions.len()).rev() {
            let Region { parent, hints_within, .. } = layout.regions[index];
            layout.regions[parent as usize].hints_within |= hints_within;
        }
        let peers = layout.sum_over_peers(|_, _| 1.0);
        layout.regions.iter_mut().zip(peers).for_each(|(region, peers)| region.peers = peers as u32);
        layout
    }

    /// For each region, the sum of `value` over it and its siblings of the same shape.
    pub fn sum_over_peers(&self, value: impl Fn(usize, &Region) -> f32) -> Vec<f32> {
        // A template's regions are all at one depth, so those with one parent come one after another.
        let mut latest = vec![ROOT; self.copies.len()];
        let mut firsts = vec![ROOT as u32; self.regions.len()];
        let mut sums = vec![0.0; self.regions.len()];
        for (index, region) in self.regions.iter().enumerate() {
            let first = &mut latest[region.template as usize];
            if *first == ROOT || self.regions[*first].parent != region.parent {
                *first = index;
            }
            firsts[index] = *first as u32;
            sums[*first] += value(index, region);
        }
        firsts.into_iter().map(|first| sums[first as usize]).collect()
    }

    pub fn leaf(&self, block: usize) -> &Region {
        &self.regions[self.leaves[block] as usize]
    }

    /// The regions around a block, innermost first. The root repeats for ever.
    pub fn around(&self, block: usize) -> impl Iterator<Item = &Region> {
        std::iter::successors(Some(self.leaf(block)), |region| Some(&self.regions[region.parent()]))
    }
}

impl<F: FnMut(usize, &[Token])> Builder<'_, F> {
    fn visit(&mut self, element: Node<'_>, outer: usize) {
        let span = self.outline.span(element);
        if span.is_empty() {
            return;
        }
        let is_wrapper = outer != ROOT && self.layout.regions[outer].span() == span;
        let index = if is_wrapper { outer } else { self.add_region(outer, span.clone()) };
        let known = self.path.len();
        self.read_markup(element, index);

        // The blocks between its children are its own; inside those, nothing more is to be found.
        let blocks = &self.outline.blocks;
        let mut next = span.start;
        if span.len() > 1 || blocks[span.start].element != element.id {
            for child in element.elements() {
                let inner = self.outline.span(child);
                if inner.len() > 1 || (inner.len() == 1 && blocks[inner.start].element != element.id) {
                    self.add_leaves(element, index, next..inner.start + 1);
                    next = next.max(inner.start + 1);
                    self.visit(child, index);
                }
            }
        }
        self.add_leaves(element, index, next..span.end);
        for token in self.path.drain(known..) {
            self.on_path.remove(token);
        }
    }

    fn add_region(&mut self, outer: usize, span: Range<usize>) -> usize {
        let regions = &mut self.layout.regions;
        regions.push(Region {
            parent: outer as u32,
            span: span.start as u32..span.end as u32,
            depth: regions[outer].depth + 1,
            own_hints: Hints::default(),
            hints_within: Hints::default(),
            own_weight: 0.0,
            wrappers: 0,
            ..regions[outer]
        });
        regions.len() - 1
    }

    /// Gives a leaf to each of `blocks` that is directly in `element`, whose region is `index`.
    fn add_leaves(&mut self, element: Node<'_>, index: usize, blocks: Range<usize>) {
        for block in blocks.filter(|block| self.outline.blocks[*block].element == element.id) {
            let mut leaf = index;
            if self.layout.regions[index].span.len() > 1 {
                leaf = self.add_region(index, block..block + 1);
                self.refine_template(leaf, 0);
            }
            self.layout.leaves[block] = leaf as u32;
            (self.on_block)(block, &self.path);
        }
    }

    fn read_markup(&mut self, element: Node<'_>, index: usize) {
        let region = &mut self.layout.regions[index];
        let mut hints = Hints::default();
        tokens::in_markup(element, |name| {
            let token = name.token();
            hints |= Hints::of_name(name);
            region.own_weight += self.weights[token as usize];
            if self.on_path.insert(token) {
                self.path.push(token);
                self.layout.markup.insert(token);
                region.path_weight += self.weights[token as usize];
            }
        });
        region.wrappers += 1;
        region.own_hints |= hints;
        region.hints_within |= hints;
        region.hints_above |= hints;
        if region.span.len() * 4 < self.outline.blocks.len() * 3 {
            region.near_hints |= hints;
        }
        // Only the outermost element gives a region its shape: a paragraph that is all one link is
        // still one of the paragraphs.
        if region.wrappers == 1 {
            self.refine_template(index, tokens::shape_of(element));
        }
    }

    fn refine_template(&mut self, index: usize, shape: u32) {
        let next = self.templates.len() as u32 + 1;
        let template = &mut self.layout.regions[index].template;
        *template = *self.templates.entry((*template, shape)).or_insert(next);
    }
}
