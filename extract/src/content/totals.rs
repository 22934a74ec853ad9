//! What any run of blocks has in all.

use std::ops::{Index, Range};

use super::hints::Hint;
use super::layout::Layout;
use super::outline::{Outline, Shape};
use super::sums::share;
use super::wording::{Ending, Wording};

/// A block's text counts as prose from this length on.
const SHORTEST_PROSE: u32 = 60;
/// Weights are added up as whole numbers, in units of one part in this many.
const PRECISION: f32 = 16.0;

#[derive(Clone, Copy)]
pub enum Measure {
    Blocks,
    // Bytes of text.
    Length,
    Linked,
    Anchored,
    Prose,
    Declared,
    Repeated,
    Code,
    // Counts.
    Images,
    Controls,
    Pagers,
    Prices,
    Headings,
    LinkedHeadings,
    Ellipses,
    Ratings,
    Bylines,
    // The linear models' weights, times lengths.
    Words,
    Markup,
    Inline,
}

const MEASURES: usize = Measure::Inline as usize + 1;

/// Running totals, so that a run of any length costs the same. They may wrap, as their differences do not.
pub struct Totals(Vec<[i32; MEASURES]>);

#[derive(Clone, Copy)]
pub struct Total([f32; MEASURES]);

impl Totals {
    pub fn of(outline: &Outline<'_>, layout: &Layout, wordings: &[Wording]) -> Self {
        let mut sums = [0_i32; MEASURES];
        let mut totals = Vec::with_capacity(wordings.len() + 1);
        totals.push(sums);
        for (index, (block, wording)) in outline.blocks.iter().zip(wordings).enumerate() {
            let leaf = layout.leaf(index);
            let length = block.length as f32;
            let is_heading = matches!(block.shape, Shape::Heading(_));
            let mut add = |measure: Measure, value: f32| {
                sums[measure as usize] = sums[measure as usize].wrapping_add(value as i32);
            };
            add(Measure::Blocks, 1.0);
            add(Measure::Length, length);
            add(Measure::Linked, block.linked as f32);
            add(Measure::Anchored, block.anchored as f32);
            add(Measure::Prose, (block.length - block.linked).saturating_sub(SHORTEST_PROSE) as f32);
            add(Measure::Declared, wording.declared * length);
            add(Measure::Repeated, wording.repeated * length);
            add(Measure::Code, block.code as f32);
            add(Measure::Images, block.images.into());
            add(Measure::Controls, block.controls.into());
            add(Measure::Pagers, block.pagers.into());
            add(Measure::Prices, (wording.prices > 0 && wording.words < 8).into());
            add(Measure::Headings, is_heading.into());
            add(
                Measure::LinkedHeadings,
                (is_heading && (block.linked - block.anchored) * 2 > block.length).into(),
            );
            add(Measure::Ellipses, (wording.ending == Ending::Ellipsis).into());
            add(Measure::Ratings, leaf.own_hints.has(Hint::Review).into());
            add(Measure::Bylines, leaf.own_hints.has(Hint::Byline).into());
            add(Measure::Words, wording.weight * length * PRECISION);
            add(Measure::Markup, leaf.path_weight * length * PRECISION);
            add(Measure::Inline, wording.inline_weight * length * PRECISION);
            totals.push(sums);
        }
        Self(totals)
    }

    /// What lies past the end counts as zero.
    pub fn over(&self, run: Range<usize>) -> Total {
        let [before, after] = [run.start, run.end].map(|block| &self.0[block.min(self.0.len() - 1)]);
        Total(std::array::from_fn(|measure| after[measure].wrapping_sub(before[measure]) as f32))
    }

    pub fn one(&self, measure: Measure, run: Range<usize>) -> f32 {
        let at = |block: usize| self.0[block.min(self.0.len() - 1)][measure as usize];
        at(run.end).wrapping_sub(at(run.start)) as f32
    }
}

impl Total {
    /// For each byte of text: a share of it, or a mean weight.
    pub fn per_byte(&self, measure: Measure) -> f32 {
        let is_weight = matches!(measure, Measure::Words | Measure::Markup | Measure::Inline);
        share(self[measure], self[Measure::Length] * if is_weight { PRECISION } else { 1.0 })
    }

    pub fn per_block(&self, measure: Measure) -> f32 {
        share(self[measure], self[Measure::Blocks])
    }
}

impl Index<Measure> for Total {
    type Output = f32;

    fn index(&self, measure: Measure) -> &f32 {
        &self.0[measure as usize]
    }
}
