//! The numbers that describe a block to its forest. Any change here needs a new training.
//! None of them says how far down the page a block is.

use std::collections::HashMap;
use std::ops::Range;

use super::bags;
use super::cards::Cards;
use super::hints::{Hint, Hints};
use super::layout::{Layout, ROOT, Region};
use super::model::{KINDS, Kind, Model, Row};
use super::outline::{Outline, Shape};
use super::subject::Subject;
use super::sums::share;
use super::tokens::{self, TokenSet};
use super::totals::{Measure, Total, Totals};
use super::wording::{self, Wording};

/// The hints whose share of the whole page tells what kind of page it is.
const TELLING_HINTS: [Hint; 7] =
    [Hint::MainTag, Hint::ArticleTag, Hint::Comment, Hint::Post, Hint::Byline, Hint::Card, Hint::Product];
/// A set of phrases that filled up would make every phrase look repeated.
const BLOCKS_REMEMBERED: usize = 1500;
/// Bytes of prose that make an article.
pub(super) const LEAST_PROSE: f32 = 100.0;

/// Totals over the blocks that share a template.
#[derive(Clone, Default)]
struct Kin {
    count: f32,
    length: f32,
    linked: f32,
    weight: f32,
    repeats: f32,
}

pub struct Features<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) layout: Layout,
    pub(super) totals: Totals,
    pub(super) cards: Cards,
    kin: Vec<Kin>,
    /// For each block, the last heading up to it.
    pub(super) headings: Vec<u32>,
    /// The block that is the page's headline, if any is.
    pub(super) headline: Option<usize>,
    pub(super) wordings: Vec<Wording>,
    /// For each block, the weights of the headings above it.
    pub(super) sections: Vec<[f32; 2]>,
    /// The chance that the page is of each kind.
    pub(super) kinds: [f32; KINDS],
    /// For each block, how many have its text: before it, and in all.
    repeats: Vec<(u16, u16)>,
    /// The blocks of the `<article>` that has the headline and some prose, if one has.
    article: Option<Range<usize>>,
    whole: Total,
    page: Vec<f32>,
}

impl<'a> Features<'a> {
    pub fn of(outline: &'a Outline<'a>, model: &Model) -> Self {
        let subject = Subject::of(outline.document);
        let layout = Layout::of(outline, &model.markup.0, |_, _| {});
        let wordings = wordings(outline, &subject, model);
        let totals = Totals::of(outline, &layout, &wordings);
        let cards = Cards::of(outline, &layout, &totals);
        let repeats = repeats(outline);
        let mut kin = vec![Kin::default(); layout.copies.len()];
        let mut headings = Vec::with_capacity(wordings.len());
        let mut hinted = [0.0; TELLING_HINTS.len()];
        for (index, block) in outline.blocks.iter().enumerate() {
            let leaf = layout.leaf(index);
            let kin = &mut kin[leaf.template as usize];
            kin.count += 1.0;
            kin.length += block.length as f32;
            kin.linked += block.linked as f32;
            kin.weight += wordings[index].weight;
            kin.repeats += f32::from(repeats[index].1 > 1);
            let is_heading = matches!(block.shape, Shape::Heading(_));
            headings.push(if is_heading { index as u32 } else { headings.last().copied().unwrap_or(0) });
            for (total, hint) in hinted.iter_mut().zip(TELLING_HINTS) {
                *total += block.length as f32 * f32::from(leaf.hints_above.has(hint));
            }
        }
        let whole = totals.over(layout.regions[ROOT].span());
        let kinds = model.kinds.chances(bags::page(outline, &layout, &subject).iter());
        let mut page = subject.features;
        page.extend(kinds);
        page.extend(hinted.map(|total| share(total, whole[Measure::Length])));
        page.extend([whole[Measure::Prose], whole.per_byte(Measure::Prose), whole[Measure::Prices]]);
        page.extend([whole.per_byte(Measure::Code), layout.markup.iter().count() as f32]);
        page.extend(cards.features);
        page.push(cards.teaser_share(&totals, layout.regions[ROOT].span()));
        let headline = headline(outline, &layout, &wordings);
        Self {
            headline,
            article: headline.and_then(|headline| article(outline, &totals, headline)),
            sections: bags::sections(outline, |heading| {
                tokens::weigh(wording::words(heading), &model.sections.0)
            }),
            outline,
            layout,
            totals,
            cards,
            kin,
            headings,
            wordings,
            kinds,
            repeats,
            whole,
            page,
        }
    }

    pub(super) fn chance_of(&self, kind: Kind) -> f32 {
        self.kinds[kind as usize]
    }

    /// One if these blocks are outside it, zero if not, and minus one if the page has no such article.
    pub(super) fn outside_article(&self, run: Range<usize>) -> f32 {
        self.article
            .as_ref()
            .map_or(-1.0, |article| f32::from(run.end <= article.start || run.start >= article.end))
    }

    pub fn describe(&self, index: usize, row: &mut Row) {
        row.clear();
        self.add_own(index, row);
        self.add_place(index, row);
        let leaf = self.layout.leaf(index);
        row.add(&[leaf.own_weight, leaf.path_weight, f32::from(leaf.depth), f32::from(leaf.wrappers)]);
        row.add(&leaf.near_hints.flags());
        row.add(
            &[Hint::MainTag, Hint::ArticleTag, Hint::Content]
                .map(|hint| f32::from(leaf.hints_above.has(hint))),
        );
        row.add(&[leaf.near_hints.shared_with(Hints::CLUTTER) as f32, leaf.peers as f32]);
        let kin = &self.kin[leaf.template as usize];
        row.add(&[kin.count, share(kin.length, self.whole[Measure::Length]), kin.length / kin.count]);
        row.add(&[share(kin.linked, kin.length), kin.weight / kin.count, kin.repeats / kin.count]);
        for region in self.layout.around(index).skip(1).take(3) {
            self.add_run(region.span(), row);
            row.add(&[region.own_weight, self.layout.copies[region.template as usize] as f32]);
        }
        self.add_run(index.saturating_sub(4)..index, row);
        self.add_run(index + 1..index + 5, row);
        for other in [index.wrapping_sub(1), index + 1, self.headings[index] as usize] {
            row.add(&self.outline.blocks.get(other).map_or([-1.0; 4], |block| {
                let length = block.length as f32;
                [length, block.linked as f32 / length, block.shape.rank(), self.wordings[other].weight]
            }));
        }
        self.cards.describe(self.layout.leaves[index] as usize, &self.layout, &self.totals, row);
        row.add(&[
            self.cards.teaser_share(&self.totals, index..index + 1),
            self.outside_article(index..index + 1),
        ]);
        row.add(&self.page);
    }

    fn add_own(&self, index: usize, row: &mut Row) {
        let block = &self.outline.blocks[index];
        let wording = &self.wordings[index];
        let (before, copies) = self.repeats[index];
        row.add(&[block.length as f32, block.shape.rank()]);
        row.add(
            &[block.linked, block.anchored, block.bold, block.code]
                .map(|part| part as f32 / block.length as f32),
        );
        row.add(&[block.links, block.images, block.controls, block.pagers].map(f32::from));
        row.add(&[wording.stops, wording.commas, wording.prices, wording.ending as u8].map(f32::from));
        row.add(&[wording.digits, wording.capitals].map(|count| share(count.into(), wording.words.into())));
        row.add(&[wording.declared, wording.repeated, wording.in_title, wording.in_description]);
        row.add(&[wording.weight, wording.inline_weight, before.into(), copies.into()]);
        row.add(&self.sections[index]);
    }

    /// Its place in the tree: how far up it meets the headline, and the part that has most of the prose.
    fn add_place(&self, index: usize, row: &mut Row) {
        const FURTHEST: u8 = 12;
        let up_to = |is_found: &dyn Fn(&Region) -> bool| {
            let found = self.layout.around(index).zip(0..FURTHEST).find(|(region, _)| is_found(region));
            found.map_or([FURTHEST.into(), 1.0, 1.0], |(region, steps)| {
                let part = |measure| share(self.totals.one(measure, region.span()), self.whole[measure]);
                [steps.into(), part(Measure::Length), part(Measure::Prose)]
            })
        };
        let headline = self.headline.unwrap_or(0);
        row.add(&[self.headline.map_or(2.0, |headline| f32::from(index.cmp(&headline) as i8))]);
        row.add(&up_to(&|region| region.span().contains(&headline)));
        let prose = self.whole[Measure::Prose];
        row.add(&up_to(&|region| self.totals.one(Measure::Prose, region.span()) * 2.0 >= prose));
    }

    fn add_run(&self, run: Range<usize>, row: &mut Row) {
        row.add(&[self.cards.teaser_share(&self.totals, run.clone())]);
        let total = self.totals.over(run);
        row.add(&[
            total[Measure::Length],
            total.per_block(Measure::Length),
            total.per_block(Measure::Images),
        ]);
        row.add(&[share(total[Measure::Prose], self.whole[Measure::Prose])]);
        row.add(&[Measure::Linked, Measure::Declared].map(|measure| total.per_byte(measure)));
        row.add(&[total.per_byte(Measure::Words) + total.per_byte(Measure::Markup)]);
    }
}

fn article(outline: &Outline<'_>, totals: &Totals, headline: usize) -> Option<Range<usize>> {
    let heading = outline.document.dom.node(outline.blocks[headline].element);
    let articles = heading.ancestors().filter(|outer| outer.tag() == "article");
    articles
        .last()
        .map(|article| outline.span(article))
        .filter(|span| totals.one(Measure::Prose, span.clone()) >= LEAST_PROSE)
}

fn wordings(outline: &Outline<'_>, subject: &Subject, model: &Model) -> Vec<Wording> {
    let mut seen = TokenSet::default();
    let mut bag = Vec::new();
    let read = |(index, block)| {
        if index % BLOCKS_REMEMBERED == BLOCKS_REMEMBERED - 1 {
            seen = TokenSet::default();
        }
        bags::inline(outline, block, &mut bag);
        let inline_weight = tokens::weigh(bag.iter().copied(), &model.inline.0);
        Wording { inline_weight, ..Wording::of(outline.text_of(block), &model.words.0, subject, &mut seen) }
    };
    outline.blocks.iter().enumerate().map(read).collect()
}

fn repeats(outline: &Outline<'_>) -> Vec<(u16, u16)> {
    let mut counts = HashMap::<&str, u16, foldhash::fast::RandomState>::default();
    let count = |text| {
        let seen = counts.entry(text).or_default();
        std::mem::replace(seen, seen.saturating_add(1))
    };
    let before: Vec<u16> = outline.texts().map(count).collect();
    before.into_iter().zip(outline.texts()).map(|(before, text)| (before, counts[text])).collect()
}

/// The heading that is most like the page's title. An H1 needs to be less like it than others do.
fn headline(outline: &Outline<'_>, layout: &Layout, wordings: &[Wording]) -> Option<usize> {
    let is_named_title = |index: usize| {
        let element = outline.document.dom.node(outline.blocks[index].element);
        wordings[index].in_title > 0.9
            && element.classes().any(|class| class.ends_with("title") || class.ends_with("headline"))
    };
    let merit = |index: usize| {
        let block = &outline.blocks[index];
        let wording = &wordings[index];
        let likeness = wording.in_title * wording.in_title * f32::from(wording.words.min(8));
        let is_in_clutter = layout.leaf(index).near_hints.shared_with(Hints::CLUTTER) > 0;
        let demerit = f32::from(is_in_clutter) + f32::from(block.linked > block.anchored);
        match block.shape {
            Shape::Heading(1) => Some(likeness + 5.0 - 2.0 * demerit),
            Shape::Heading(_) if likeness > 2.5 || (wording.in_title > 0.9 && !is_in_clutter) => {
                Some(likeness - 2.0 * demerit - 2.0)
            }
            // A title that only a style sheet makes look like one.
            Shape::Other | Shape::Paragraph if is_named_title(index) && block.linked == 0 => {
                Some(likeness + 2.0)
            }
            _ => None,
        }
    };
    let candidates = (0..wordings.len()).rev().filter_map(|index| Some((index, merit(index)?)));
    candidates.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}
