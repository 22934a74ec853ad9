//! From scores to the choice of blocks.

use std::time::Instant;

use crate::Error;

use super::context::Context;
use super::features::{Features, Row};
use super::model::Model;
use super::outline::{Outline, Shape};
use super::sums::Sums;
use super::tokens::{CLUTTER_HINTS, MAIN_HINTS};
use crate::error::in_time;

/// The second forest never raises a score this low far enough to matter.
const HOPELESS: f32 = 0.02;
/// From here on, a block is kept if it has another reason to be.
const DOUBTFUL: f32 = 0.2;
/// The scores are surer of themselves on new sites than they should be, so the cut is made a little lower.
const LENIENCY: f32 = 0.92;
/// A page of so few blocks has no furniture but what its markup names as such.
const SMALL_PAGE: usize = 25;

/// Whether each block belongs to the main content.
pub fn select(outline: &Outline<'_>, model: &Model, deadline: Instant) -> Result<Vec<bool>, Error> {
    let features = Features::of(outline, model);
    in_time(deadline)?;
    let (context, mut row) = (Context::of(&features, model), Row::default());
    in_time(deadline)?;
    let rescore = |(index, first): (usize, &f32)| {
        if *first < HOPELESS {
            return *first;
        }
        context.describe(index, &mut row);
        model.second.score(&row)
    };
    let scores: Vec<f32> = context.scores.iter().enumerate().map(rescore).collect();
    let least = cut_off(outline, &scores);
    let mut kept: Vec<bool> = scores.iter().map(|score| *score >= least).collect();
    keep_whole(&features, &scores, &mut kept);
    keep_headings(&features, &scores, &mut kept);
    Ok(kept)
}

/// The score from which on a block adds to the expected F1 of the whole.
fn cut_off(outline: &Outline<'_>, scores: &[f32]) -> f32 {
    let mut ranked: Vec<(f32, f32)> =
        scores.iter().zip(&outline.blocks).map(|(score, block)| (*score, block.length as f32)).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let expected: f32 = ranked.iter().map(|(score, length)| score * length).sum();
    let (mut right, mut taken, mut least) = (0.0, 0.0, 1.0);
    for (score, length) in ranked {
        if score * (taken + expected) < right * LENIENCY {
            break;
        }
        (right, taken, least) = (right + score * length, taken + length, score);
    }
    least
}

/// A reader misses a lost line more than a word count shows, so what flows with the content stays.
fn keep_whole(features: &Features<'_>, scores: &[f32], kept: &mut [bool]) {
    let (blocks, layout) = (&features.outline.blocks, &features.layout);
    let chosen =
        Sums::of(kept.iter().zip(blocks).map(|(kept, block)| f32::from(*kept) * block.length as f32));
    for (index, block) in blocks.iter().enumerate() {
        let (home, element) = (layout.home(index), features.outline.document.dom.node(block.element));
        let is_attribution = element.ancestors().take(2).any(|outer| outer.tag() == "blockquote")
            && index > 0
            && kept[index - 1];
        let is_prose = block.linked * 2 < block.length
            || block.shape == Shape::Paragraph
            || home.hints_above & MAIN_HINTS != 0;
        let is_plain = is_prose && home.near_hints & CLUTTER_HINTS == 0;
        let is_structured = matches!(block.shape, Shape::Code | Shape::Table);
        // The nearest element around it with much else in it.
        let mut around = layout.around(index).take(4).map(|region| region.span());
        let flow = around.find(|span| features.lengths.over(span.clone()) > block.length as f32 + 300.0);
        let is_amid = flow.is_some_and(|span| {
            let others = features.lengths.over(span.clone()) - block.length as f32;
            chosen.over(span.start..index) > 0.0
                && chosen.over(index..span.end) > 0.0
                && chosen.over(span) > 0.9 * others
        });
        kept[index] |= is_attribution
            || (is_plain && (blocks.len() <= SMALL_PAGE || layout.is_bare(index)))
            || (is_structured && scores[index] > DOUBTFUL)
            || (is_amid && (is_structured || (is_plain && scores[index] > DOUBTFUL)));
    }
}

/// Content keeps the heading above it, and the page its headline.
fn keep_headings(features: &Features<'_>, scores: &[f32], kept: &mut [bool]) {
    let blocks = &features.outline.blocks;
    for index in (1..blocks.len()).rev() {
        let above = &blocks[index - 1];
        let leads = matches!(above.shape, Shape::Heading(_)) && kept[index];
        kept[index - 1] |= leads && scores[index - 1] > DOUBTFUL;
    }
    if let Some(headline) = features.headline {
        kept[headline] = true;
    }
}
