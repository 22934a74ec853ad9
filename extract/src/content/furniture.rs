//! Furniture: the regions that may be left out from amid the content, such as share bars and teasers.
//!
//! Its forest is told what a region is called and what it says. It is not told how long or how
//! linked it is, where it stands or whether it is repeated, as none of those is a reason to drop it.

use std::ops::Range;

use super::features::{Features, LEAST_PROSE};
use super::hints::{Hint, Hints};
use super::layout::Region;
use super::model::{Kind, Model, Row};
use super::outline::Shape;
use super::sums::Sums;
use super::totals::Measure;

/// How sure the forest must be: on most pages, in an article, and in documentation.
const SURE: f32 = 0.35;
const SURE_IN_ARTICLES: f32 = 0.5;
const SURE_IN_DOCUMENTATION: f32 = 0.9;
/// The weight of words that are a sign by themselves, as "Sign up" is.
const TELLING_WORDS: f32 = -1.8;
const AD_LABELS: [&str; 7] =
    ["advertisement", "sponsored", "anzeige", "publicité", "publicidad", "реклама", "広告"];
/// How far a region's score is drawn to that of its siblings of the same shape.
const POOLING: f32 = 0.5;
const NAVIGATION: Hints =
    Hints::of(&[Hint::NavTag, Hint::AsideTag, Hint::Menu, Hint::Sidebar, Hint::Related]);
const TOGGLES: Hints = Hints::of(&[Hint::Button, Hint::Control]);
/// Captions, notes and quotations are content, whatever else they are called, unless it is one of these.
const NEVER_CONTENT: Hints = Hints::of(&[
    Hint::NavTag,
    Hint::Form,
    Hint::Button,
    Hint::Related,
    Hint::Share,
    Hint::Advertisement,
    Hint::SignUp,
]);

/// Whether each region is furniture. Only one that has a block with a negative gain can be.
pub(super) fn find(features: &Features<'_>, model: &Model, gains: &[f32]) -> Vec<bool> {
    let layout = &features.layout;
    let doubtful = Sums::of(gains.iter().map(|gain| f32::from(*gain < 0.0)));
    // The body runs from the first block that is worth keeping by itself to the last. A heading is no start.
    let is_body = |block: &usize| gains[*block] > 0.0 && !features.outline.is_heading(*block);
    let first = (0..gains.len()).find(is_body).unwrap_or(0);
    let last = (0..gains.len()).rfind(is_body).unwrap_or(0);
    let is_amid = |region: &Region| first < region.span().start && region.span().end <= last;
    // A manual often ends in a list of links.
    let is_documentation = features.chance_of(Kind::Documentation) > 0.4;
    let mut row = Row::default();
    let score = |region: &Region| {
        if doubtful.over(region.span()) == 0.0 || is_always_content(features, region) {
            return 0.0;
        }
        if is_beyond_doubt(features, region.span()) {
            return 1.0;
        }
        if (is_amid(region) || is_documentation) && !has_a_sign(features, region) {
            return 0.0;
        }
        describe_region(features, region, &mut row);
        model.furniture.score(&row)
    };
    let scores: Vec<f32> = layout.regions.iter().map(score).collect();
    let of_peers = layout.sum_over_peers(|index, _| scores[index]);
    let least = SURE
        + (SURE_IN_ARTICLES - SURE) * features.chance_of(Kind::Article)
        + (SURE_IN_DOCUMENTATION - SURE) * features.chance_of(Kind::Documentation);
    let is_furniture = |((region, score), of_peers): ((&Region, &f32), f32)| {
        *score == 1.0 || (*score > 0.0 && score + POOLING * (of_peers / region.peers as f32 - score) > least)
    };
    layout.regions.iter().zip(&scores).zip(of_peers).map(is_furniture).collect()
}

/// Whether these blocks are furniture whatever the forests say.
pub(super) fn is_beyond_doubt(features: &Features<'_>, run: Range<usize>) -> bool {
    let is_ad_label = || {
        let block = &features.outline.blocks[run.start];
        let label = || {
            features.outline.text_of(block).trim_matches(|sign: char| !sign.is_alphabetic()).to_lowercase()
        };
        // In a paragraph, most of these words could be the text's own.
        let labels = if block.shape == Shape::Paragraph { &AD_LABELS[..1] } else { &AD_LABELS };
        block.length < 24
            && block.linked == 0
            && features.outline.is_plain(run.start)
            && labels.contains(&label().as_str())
    };
    (run.len() == 1 && is_ad_label()) || are_stray_teasers(features, run)
}

/// Whether these blocks are teasers on a page that has a text of its own: outside its article, or
/// under a name or a heading such as "Related". On an index page, teasers are the content.
fn are_stray_teasers(features: &Features<'_>, run: Range<usize>) -> bool {
    const DISMISSIVE_HEADING: f32 = -1.5;
    const MOST_TEASER_BLOCKS: usize = 64;
    if features.cards.teaser_share(&features.totals, run.clone()) < 0.7 {
        return false;
    }
    let last = run.end - 1;
    let hints = features.layout.leaf(last).near_hints;
    if features.chance_of(Kind::Collection) + features.chance_of(Kind::Listing) > 0.6
        && !hints.has(Hint::AsideTag)
    {
        return false;
    }
    let heading = features.headings[last] as usize;
    // A section of the text may list other pages too, but it has no pictures and the text goes on after it.
    let is_a_box = || {
        let is_teased =
            |block: &usize| features.cards.teaser_share(&features.totals, *block..*block + 1) > 0.0;
        let Some(title) = (0..run.start).rev().take(MOST_TEASER_BLOCKS).find(|block| !is_teased(block))
        else {
            return true;
        };
        let title = title + usize::from(!is_teased(&run.start));
        let outer = features.layout.around(title).find(|outer| outer.span().end >= run.end);
        let rest = title..outer.map_or(run.end, |outer| outer.span().end);
        features.cards.teaser_share(&features.totals, rest) > 0.7
            || features.totals.one(Measure::Images, title + 1..run.end) > 0.0
    };
    let is_named = hints.has(Hint::Related);
    let is_headed = features.sections[last].iter().any(|weight| *weight < DISMISSIVE_HEADING)
        && heading > features.headline.unwrap_or(0)
        && is_a_box()
        && features.chance_of(Kind::Article) + features.chance_of(Kind::Documentation) > 0.4;
    features.outside_article(run) > 0.0
        || (features.cards.prose_outside >= LEAST_PROSE && (is_named || is_headed))
}

/// Whether anything speaks against the region, beyond its being unlike the content that was seen in training.
fn has_a_sign(features: &Features<'_>, region: &Region) -> bool {
    let total = features.totals.over(region.span());
    // A menu with no links is a restaurant's, and such an aside is a box of facts.
    let idle =
        if total.per_byte(Measure::Linked) < 0.1 { region.hints_within.shared_with(NAVIGATION) } else { 0 };
    // A button that opens a panel is that panel's term.
    let opens = features.outline.blocks[region.span().start].shape == Shape::Term;
    let (toggles, controls) =
        if opens { (region.hints_within.shared_with(TOGGLES), 0.0) } else { (0, total[Measure::Controls]) };
    region.hints_within.shared_with(Hints::CLUTTER) > idle + toggles
        || controls + total[Measure::Pagers] + total[Measure::Ratings] > 0.0
        || features.cards.teaser_share(&features.totals, region.span()) > 0.5
        // In a few plain words, one that is often clutter's says little.
        || (total.per_byte(Measure::Words) < TELLING_WORDS && (total[Measure::Linked] > 0.0 || total[Measure::Length] > 30.0))
}

fn is_always_content(features: &Features<'_>, region: &Region) -> bool {
    let is_attached =
        [Hint::Figure, Hint::Note, Hint::Quote].into_iter().any(|hint| region.near_hints.has(hint));
    let is_code = features.totals.over(region.span()).per_byte(Measure::Code) > 0.5;
    (is_attached || is_code) && region.own_hints.shared_with(NEVER_CONTENT) == 0
}

/// Gives `found` each region's row, with its blocks and those of its parent, for training.
pub fn describe_all(features: &Features<'_>, mut found: impl FnMut(&Row, [Range<usize>; 2])) {
    let regions = &features.layout.regions;
    let mut row = Row::default();
    for region in regions.iter().filter(|region| !region.span().is_empty()) {
        describe_region(features, region, &mut row);
        found(&row, [region.span(), regions[region.parent()].span()]);
    }
}

fn describe_region(features: &Features<'_>, region: &Region, row: &mut Row) {
    let total = features.totals.over(region.span());
    let first = region.span().start;
    let around = features.layout.regions[region.parent()].path_weight;
    let counts = [
        Measure::Controls,
        Measure::Pagers,
        Measure::Prices,
        Measure::LinkedHeadings,
        Measure::Ellipses,
        Measure::Ratings,
        Measure::Bylines,
        Measure::Images,
    ];
    row.clear();
    row.add(&region.own_hints.flags());
    row.add(&[region.own_weight, region.own_hints.shared_with(Hints::CLUTTER) as f32]);
    row.add(&[total.per_byte(Measure::Markup) - around, region.path_weight - around]);
    row.add(&[
        total.per_byte(Measure::Words),
        total.per_byte(Measure::Inline),
        features.wordings[first].weight,
    ]);
    row.add(&features.sections[first]);
    row.add(&[features.outline.blocks[first].shape.rank(), total.per_byte(Measure::Code)]);
    row.add(&counts.map(|measure| total.per_block(measure)));
    row.add(&[
        features.cards.teaser_share(&features.totals, region.span()),
        features.outside_article(region.span()),
    ]);
    row.add(&features.kinds);
}
