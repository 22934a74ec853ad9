//! Cards: siblings of one shape, each with several parts. Products, teasers, reviews and posts all
//! come as cards, and are the content of one page and the clutter of another.

use std::ops::Range;

use super::layout::{Layout, ROOT};
use super::model::Row;
use super::outline::{Block, Outline, Shape};
use super::sums::{Sums, share};
use super::totals::{Measure, Totals};

const FEWEST_IN_A_LIST: u32 = 3;
/// A teaser is a title that links to another page, with no more text than this.
const LONGEST_TEASER: f32 = 700.0;
const SHORTEST_TITLE: u32 = 16;
const FEATURES: usize = 16;

pub struct Cards {
    /// For each region, the innermost card that it is in, or else the root.
    cards: Vec<u32>,
    /// For each region, the length of it and its peers.
    list_lengths: Vec<f32>,
    longest_list: f32,
    /// The length of each block that is in a teaser.
    teasers: Sums,
    pub prose_outside: f32,
    /// What the page has in cards, and outside them.
    pub features: [f32; 5],
}

impl Cards {
    pub fn of(outline: &Outline<'_>, layout: &Layout, totals: &Totals) -> Self {
        let list_lengths = layout.sum_over_peers(|_, region| totals.one(Measure::Length, region.span()));
        let mut cards = vec![ROOT as u32; layout.regions.len()];
        let (mut longest_list, mut priced, mut teasers) = (0.0_f32, 0.0, 0.0);
        for (index, region) in layout.regions.iter().enumerate() {
            cards[index] = cards[region.parent()];
            if region.peers < FEWEST_IN_A_LIST {
                continue;
            }
            let total = totals.over(region.span());
            if total[Measure::Blocks] + total[Measure::Images] >= 2.0 {
                cards[index] = index as u32;
                let is_pictured = total[Measure::Images] > 0.0;
                priced += f32::from(is_pictured && total[Measure::Prices] > 0.0);
                teasers += f32::from(total[Measure::LinkedHeadings] == 1.0);
                if is_pictured || total.per_byte(Measure::Linked) < 0.9 {
                    longest_list = longest_list.max(list_lengths[index]);
                }
            }
        }
        let outside =
            (0..layout.leaves.len()).filter(|block| cards[layout.leaves[*block] as usize] == ROOT as u32);
        let prose_outside: f32 = outside.map(|block| totals.one(Measure::Prose, block..block + 1)).sum();
        let page = totals.over(layout.regions[ROOT].span());
        let features = [
            priced,
            teasers,
            prose_outside,
            share(prose_outside, page[Measure::Prose]),
            share(longest_list, page[Measure::Length]),
        ];
        let teasers = self::teasers(outline, layout, totals, &cards);
        Self { cards, list_lengths, longest_list, teasers, prose_outside, features }
    }

    /// The share of these blocks' text that is in teasers.
    pub fn teaser_share(&self, totals: &Totals, run: Range<usize>) -> f32 {
        share(self.teasers.over(run.clone()), totals.one(Measure::Length, run))
    }

    /// The card that a region is in.
    fn around(&self, region: usize) -> Option<usize> {
        Some(self.cards[region] as usize).filter(|card| *card != ROOT)
    }

    pub fn describe(&self, region: usize, layout: &Layout, totals: &Totals, row: &mut Row) {
        let Some(index) = self.around(region) else { return row.add(&[-1.0; FEATURES]) };
        let card = &layout.regions[index];
        let total = totals.over(card.span());
        let own = layout.regions[region].span();
        let list_length = self.list_lengths[index];
        let features: [f32; FEATURES] = [
            card.peers as f32,
            total[Measure::Blocks],
            total[Measure::Length],
            total.per_byte(Measure::Linked),
            total[Measure::Images],
            total[Measure::Prices],
            total[Measure::Headings],
            total[Measure::LinkedHeadings],
            total[Measure::Controls],
            total[Measure::Ratings],
            total[Measure::Bylines],
            total[Measure::Ellipses],
            share(list_length, self.longest_list),
            share(list_length, totals.one(Measure::Length, layout.regions[ROOT].span())),
            own.start.saturating_sub(card.span().start) as f32,
            share(totals.one(Measure::Length, own), total[Measure::Length]),
        ];
        row.add(&features);
    }
}

/// A teaser is a card that starts with a title, or a linked heading and the little that follows it.
fn teasers(outline: &Outline<'_>, layout: &Layout, totals: &Totals, cards: &[u32]) -> Sums {
    let blocks = &outline.blocks;
    let is_title = |block: &Block| {
        let linked = block.linked - block.anchored;
        linked >= SHORTEST_TITLE && linked * 10 >= block.length * 7 && block.code == 0
    };
    let is_heading = |block: &Block| matches!(block.shape, Shape::Heading(_));
    let mut is_teased = vec![false; blocks.len()];
    let mut mark = |run: Range<usize>| {
        if totals.one(Measure::Length, run.clone()) < LONGEST_TEASER {
            is_teased[run].fill(true);
        }
    };
    for (index, region) in layout.regions.iter().enumerate().skip(1) {
        if cards[index] as usize == index && blocks[region.span()].iter().take(3).any(is_title) {
            mark(region.span());
        }
    }
    for (index, _) in blocks.iter().enumerate().filter(|(_, block)| is_heading(block) && is_title(block)) {
        // What follows the heading's own box is no part of its teaser.
        let own_box = layout.around(index).take(8).map(|region| region.span()).find(|span| span.len() > 1);
        let section = blocks[index + 1..own_box.map_or(index + 1, |span| span.end)]
            .iter()
            .take_while(|block| !is_heading(block))
            .count();
        mark(index..index + 1 + section);
    }
    Sums::of(
        blocks.iter().zip(is_teased).map(|(block, is_teased)| block.length as f32 * f32::from(is_teased)),
    )
}
