//! The elements that hold a page's blocks, and what their markup says.

use std::collections::HashMap;
use std::ops::Range;

use super::outline::Outline;
use super::tokens::{self, Token, TokenSet};
use crate::dom::Node;

/// Stands for the whole page, and is its own parent.
pub const ROOT: usize = 0;

/// A set of blocks that some element holds. Elements that hold the same blocks are one region.
#[derive(Clone, Default)]
pub struct Region {
    pub parent: u32,
    span: Range<u32>,
    /// Regions that the same markup leads to share a template.
    pub template: u32,
    /// The hint families in its own markup and in all around it.
    pub hints_above: u32,
    /// The same, but for the elements that hold most of the page.
    pub near_hints: u32,
    /// Whether it, or an element around it that holds less than most of the page, has a class or id.
    is_styled: bool,
    /// The model's weights for its own markup, and for that of it and all around it.
    pub own_weight: f32,
    pub path_weight: f32,
    pub depth: u16,
    /// How many elements it stands for.
    pub wrappers: u16,
}

impl Region {
    pub fn span(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }
}

pub struct Layout {
    /// Parents come before their children.
    pub regions: Vec<Region>,
    /// Each block's innermost region.
    pub homes: Vec<u32>,
    pub templates: usize,
    /// How many regions have each template.
    copies: Vec<u32>,
}

struct Surveyor<'a, F> {
    outline: &'a Outline<'a>,
    weights: &'a [f32],
    layout: Layout,
    templates: HashMap<(u32, u32), u32, foldhash::fast::RandomState>,
    /// The distinct tokens from the root down to here, as a list and as a set.
    path: (Vec<Token>, TokenSet),
    on_block: F,
}

impl Layout {
    /// `on_block` is given each block's number, and the tokens of the markup around it.
    pub fn of(outline: &Outline<'_>, weights: &[f32], on_block: impl FnMut(usize, &[Token])) -> Self {
        let count = outline.blocks.len();
        let root = Region { span: 0..count as u32, ..Region::default() };
        let layout = Self { regions: vec![root], homes: vec![0; count], templates: 0, copies: Vec::new() };
        let path = (Vec::new(), TokenSet::of([].into_iter()));
        let mut surveyor =
            Surveyor { outline, weights, layout, templates: HashMap::default(), path, on_block };
        outline.document.root().elements().for_each(|element| surveyor.visit(element, ROOT));
        let mut copies = vec![0; surveyor.templates.len() + 1];
        surveyor.layout.regions.iter().for_each(|region| copies[region.template as usize] += 1);
        Self { templates: copies.len(), copies, ..surveyor.layout }
    }

    pub fn copies(&self, region: &Region) -> f32 {
        self.copies[region.template as usize] as f32
    }

    /// Whether the block is a plain part of a document: nothing near it has a class or an id.
    pub fn is_bare(&self, block: usize) -> bool {
        !self.home(block).is_styled
    }

    pub fn home(&self, block: usize) -> &Region {
        &self.regions[self.homes[block] as usize]
    }

    /// The regions around a block, innermost first. The root repeats for ever.
    pub fn around(&self, block: usize) -> impl Iterator<Item = &Region> {
        std::iter::successors(Some(self.home(block)), |region| Some(&self.regions[region.parent as usize]))
    }
}

impl<F: FnMut(usize, &[Token])> Surveyor<'_, F> {
    fn visit(&mut self, element: Node<'_>, outer: usize) {
        let (span, blocks) = (self.outline.span(element), &self.outline.blocks);
        if span.is_empty() {
            return;
        }
        let regions = &mut self.layout.regions;
        let mut index = outer;
        if regions[outer].span() != span || outer == ROOT {
            let (span, depth) = (span.start as u32..span.end as u32, regions[outer].depth + 1);
            index = regions.len();
            regions.push(Region {
                parent: outer as u32,
                span,
                depth,
                own_weight: 0.0,
                wrappers: 0,
                ..regions[outer]
            });
        }
        let (region, known) = (&mut regions[index], self.path.0.len());
        let (mut look, mut seen, mut hints) = (0_u32, 0, 0);
        tokens::in_markup(element, |token| {
            hints |= tokens::hint(token);
            region.own_weight += self.weights[token as usize];
            if self.path.1.insert(token) {
                self.path.0.push(token);
                region.path_weight += self.weights[token as usize];
            }
            // Later names often differ between the items of one list.
            seen += 1;
            look = if seen <= 3 { look.wrapping_mul(31) ^ token } else { look };
        });
        region.wrappers += 1;
        region.hints_above |= hints;
        if span.len() * 4 < blocks.len() * 3 {
            region.near_hints |= hints;
            region.is_styled |= seen > 1;
        }
        let next = self.templates.len() as u32 + 1;
        region.template = *self.templates.entry((region.template, look)).or_insert(next);

        // The blocks between its children are its own; inside those, nothing more is to be found.
        let mut block = span.start;
        let mut claim = |surveyor: &mut Self, until: usize| {
            for own in (block..until).filter(|own| blocks[*own].element == element.id) {
                surveyor.layout.homes[own] = index as u32;
                (surveyor.on_block)(own, &surveyor.path.0);
            }
            block = block.max(until);
        };
        if span.len() > 1 || blocks[span.start].element != element.id {
            for child in element.elements() {
                let inner = self.outline.span(child);
                if inner.len() > 1 || (inner.len() == 1 && blocks[inner.start].element != element.id) {
                    claim(self, inner.start + 1);
                    self.visit(child, index);
                }
            }
        }
        claim(self, span.end);
        for token in self.path.0.drain(known..) {
            self.path.1.remove(token);
        }
    }
}
