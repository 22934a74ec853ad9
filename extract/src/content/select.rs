//! From the blocks' scores to the choice of regions.
//!
//! Each block gains or loses by being kept, and the choice with the greatest gain is found over the
//! tree. Content begins at a region, at a cost, and takes all that is inside it but furniture. No
//! score alone, however low, can make a hole in it.

use std::time::Instant;

use super::features::Features;
use super::furniture;
use super::layout::{Layout, ROOT};
use super::model::{Kind, Model, Row};
use super::outline::{Outline, Shape};
use super::sums::{Sums, share};
use crate::Error;
use crate::error::in_time;

/// What it costs to begin one more piece of content, as a share of all the content expected.
const ENTRY_COST: f32 = 0.05;
/// What it costs to keep a piece of furniture in an article.
const FURNITURE_COST: f32 = 0.01;
/// Added to each block's length, as a line matters more to a reader than its few words do.
const LINE: f32 = 20.0;
/// How far a block's score is drawn to that of the others with its template.
const POOLING: f32 = 0.4;
/// The cut that is best for F1 is lowered to this share of itself, as a loss is worse than an extra line.
const LENIENCY: f32 = 0.48;
/// A product's few lines stand amid much that is nearly as likely, such as reviews and offers.
const LENIENCY_IN_PRODUCTS: f32 = 0.8;
/// A heading that is this unlikely to be content belongs to something else than what follows it.
const STRAY_HEADING: f32 = 0.05;

/// Whether each block belongs to the main content.
pub fn select(outline: &Outline<'_>, model: &Model, deadline: Instant) -> Result<Vec<bool>, Error> {
    let features = Features::of(outline, model);
    in_time(deadline)?;
    let scores = scores(&features, model);
    in_time(deadline)?;
    let gains = gains(&features, &scores);
    let is_furniture = furniture::find(&features, model, &gains);
    let mut kept = best_choice(&features, &gains, &is_furniture, ENTRY_COST);
    if !kept.contains(&true) {
        kept = best_choice(&features, &gains, &is_furniture, 0.0);
    }
    if let Some(headline) = features.headline {
        kept[headline] = true;
    }
    fill_gaps(&features.layout, &is_furniture, &mut kept);
    drop_bare_headings(&features, &mut kept);
    keep_leads(outline, &scores, &mut kept);
    Ok(kept)
}

/// The chance that each block is content.
fn scores(features: &Features<'_>, model: &Model) -> Vec<f32> {
    let blocks = &features.outline.blocks;
    let template = |block: usize| features.layout.leaf(block).template as usize;
    let mut row = Row::default();
    let mut scores = Vec::with_capacity(blocks.len());
    // For each template: the sum of its blocks' weighted scores, and of their weights.
    let mut pools = vec![(0.0, 0.0); features.layout.copies.len()];
    for (index, block) in blocks.iter().enumerate() {
        features.describe(index, &mut row);
        let score = if furniture::is_beyond_doubt(features, index..index + 1) {
            0.0
        } else {
            model.blocks.score(&row)
        };
        let weight = (block.length as f32).sqrt();
        pools[template(index)].0 += score * weight;
        pools[template(index)].1 += weight;
        scores.push(score);
    }
    for (index, score) in scores.iter_mut().enumerate() {
        let (sum, weight) = pools[template(index)];
        if *score > 0.0 {
            *score += POOLING * (sum / weight - *score);
        }
    }
    scores
}

/// What keeping each block is worth, as a share of all the content expected.
fn gains(features: &Features<'_>, scores: &[f32]) -> Vec<f32> {
    let lengths = || features.outline.blocks.iter().map(|block| block.length as f32);
    let leniency = LENIENCY + (LENIENCY_IN_PRODUCTS - LENIENCY) * features.chance_of(Kind::Product);
    let cut = leniency * best_cut(scores.iter().copied().zip(lengths()).collect());
    let expected: f32 = scores.iter().zip(lengths()).map(|(score, length)| score * (length + LINE)).sum();
    scores
        .iter()
        .zip(lengths())
        .map(|(score, length)| share((score - cut) * (length + LINE), expected))
        .collect()
}

/// The score from which on a block adds to the expected F1, which is half of the best F1 there is.
fn best_cut(mut blocks: Vec<(f32, f32)>) -> f32 {
    blocks.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let expected: f32 = blocks.iter().map(|(score, length)| score * length).sum();
    let (mut right, mut taken, mut best) = (0.0, 0.0, 0.0_f32);
    for (score, length) in blocks {
        right += score * length;
        taken += length;
        best = best.max(right / (taken + expected));
    }
    best
}

/// The Viterbi algorithm on the tree of regions, each of which is kept or dropped.
fn best_choice(features: &Features<'_>, gains: &[f32], is_furniture: &[bool], entry_cost: f32) -> Vec<bool> {
    let layout = &features.layout;
    let furniture_cost = FURNITURE_COST * features.chance_of(Kind::Article);
    let count = layout.regions.len();
    // The most that each region can gain if it is kept, and if it is dropped.
    let mut if_kept = vec![0.0; count];
    let mut if_dropped = vec![0.0_f32; count];
    for (leaf, gain) in layout.leaves.iter().zip(gains) {
        if_kept[*leaf as usize] = *gain;
    }
    let choose = |index: usize, in_content: bool, kept: f32, dropped: f32| {
        let cost = match (in_content, is_furniture[index]) {
            (true, false) => return (true, kept),
            (true, true) => furniture_cost,
            (false, _) => entry_cost,
        };
        (kept - cost > dropped, dropped.max(kept - cost))
    };
    for index in (ROOT + 1..count).rev() {
        let parent = layout.regions[index].parent();
        if_kept[parent] += choose(index, true, if_kept[index], if_dropped[index]).1;
        if_dropped[parent] += choose(index, false, if_kept[index], if_dropped[index]).1;
    }
    let mut is_kept = vec![false; count];
    for index in ROOT + 1..count {
        let in_content = is_kept[layout.regions[index].parent()];
        is_kept[index] = choose(index, in_content, if_kept[index], if_dropped[index]).0;
    }
    layout.leaves.iter().map(|leaf| is_kept[*leaf as usize]).collect()
}

/// What lies between two pieces of content is held to the same rule as what lies in one.
fn fill_gaps(layout: &Layout, is_furniture: &[bool], kept: &mut [bool]) {
    let (Some(first), Some(last)) = (kept.iter().position(|kept| *kept), kept.iter().rposition(|kept| *kept))
    else {
        return;
    };
    let chosen = Sums::of(kept.iter().map(|kept| f32::from(*kept)));
    let mut is_out = vec![false; layout.regions.len()];
    for (index, region) in layout.regions.iter().enumerate() {
        is_out[index] = is_out[region.parent()] || (is_furniture[index] && chosen.over(region.span()) == 0.0);
    }
    for (kept, leaf) in kept[first..last].iter_mut().zip(&layout.leaves[first..last]) {
        *kept = !is_out[*leaf as usize];
    }
}

/// A heading stays with its section, and a term with its definition.
fn keep_leads(outline: &Outline<'_>, scores: &[f32], kept: &mut [bool]) {
    let first = kept.iter().position(|kept| *kept).unwrap_or(0);
    for index in (0..kept.len().saturating_sub(1)).rev() {
        let leads = matches!(outline.blocks[index].shape, Shape::Heading(_) | Shape::Term);
        let is_a_teaser = scores[index] == 0.0 && scores[index + 1] > 0.0;
        kept[index] |=
            leads && !is_a_teaser && kept[index + 1] && (index > first || scores[index] > STRAY_HEADING);
    }
}

/// A heading goes with its section, too.
fn drop_bare_headings(features: &Features<'_>, kept: &mut [bool]) {
    // For each rank, whether the section that a heading of it would start here has blocks, and whether any is kept.
    let mut sections = [(false, false); 7];
    for (index, block) in features.outline.blocks.iter().enumerate().rev() {
        let rank = if let Shape::Heading(level) = block.shape { usize::from(level) } else { sections.len() };
        // Pictures are counted with the block that follows them.
        let has_pictures = || {
            features.outline.blocks[index + 1].images > 0
                && features.cards.teaser_share(&features.totals, index + 1..index + 2) == 0.0
        };
        if sections.get(rank) == Some(&(true, false)) && features.headline != Some(index) && !has_pictures() {
            kept[index] = false;
        }
        for (outer, section) in sections.iter_mut().enumerate() {
            *section = if outer < rank { (true, section.1 || kept[index]) } else { (false, false) };
        }
    }
}
