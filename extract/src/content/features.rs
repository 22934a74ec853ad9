//! The numbers that describe a block to the first forest. Any change here needs a new training.

use std::collections::HashMap;
use std::ops::Range;

use super::layout::{Layout, Region};
use super::model::Model;
use super::outline::{Block, Outline, Shape};
use super::subject::Subject;
use super::sums::{Sums, share};
use super::tokens::{CLUTTER_HINTS, HINT_COUNT, Token, TokenSet};
use super::wording::{self, Wording};

/// The hint families whose share of the whole page tells what kind of page it is.
const TELLING_HINTS: [u32; 7] = [4, 5, 17, 18, 22, 24, 25];

pub struct Row {
    values: [f32; 256],
    length: u8,
}

impl Default for Row {
    fn default() -> Self {
        Self { values: [0.0; 256], length: 0 }
    }
}

impl Row {
    pub fn values(&self) -> &[f32] {
        &self.values[..usize::from(self.length)]
    }

    pub(super) fn at(&self, feature: u8) -> f32 {
        self.values[usize::from(feature)]
    }

    pub(super) fn add(&mut self, values: &[f32]) {
        self.values[usize::from(self.length)..][..values.len()].copy_from_slice(values);
        self.length += values.len() as u8;
    }
}

/// Totals over the blocks that share a template.
#[derive(Clone, Default)]
pub(super) struct Kin {
    count: f32,
    pub length: f32,
    linked: f32,
    weight: f32,
    repeats: f32,
}

pub struct Features<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) layout: Layout,
    pub(super) lengths: Sums,
    pub(super) kin: Vec<Kin>,
    /// For each block, the last heading up to it.
    pub(super) headings: Vec<u32>,
    /// The block that is the page's headline, if any is.
    pub(super) headline: Option<usize>,
    wordings: Vec<Wording>,
    sections: Vec<[f32; 2]>,
    declared: Sums,
    /// For each block, how many have its text: before it, and in all.
    repeats: Vec<(u16, u16)>,
    linked: Sums,
    prose: Sums,
    weights: Sums,
    images: Sums,
    page: Vec<f32>,
}

impl<'a> Features<'a> {
    pub fn of(outline: &'a Outline<'a>, model: &Model) -> Self {
        let (blocks, subject) = (&outline.blocks, Subject::of(outline.document));
        let layout = Layout::of(outline, &model.markup.0, |_, _| {});
        let mut seen = TokenSet::of([].into_iter());
        let word = |(index, text)| {
            // A set that filled up would make every phrase look repeated.
            if index % 1500 == 1499 {
                seen = TokenSet::of([].into_iter());
            }
            Wording::of(text, &model.words.0, &subject, &mut seen)
        };
        let wordings: Vec<_> = outline.texts().enumerate().map(word).collect();
        let sections = sections(outline, |heading| wording::weigh(heading, &model.sections.0));
        let repeats = repeats(outline);
        let mut kin = vec![Kin::default(); layout.templates];
        let (mut headings, mut hinted) = (Vec::with_capacity(blocks.len()), [0.0; TELLING_HINTS.len()]);
        for (index, block) in blocks.iter().enumerate() {
            let (home, length) = (layout.home(index), block.length as f32);
            let kin = &mut kin[home.template as usize];
            (kin.count, kin.length, kin.linked) =
                (kin.count + 1.0, kin.length + length, kin.linked + block.linked as f32);
            kin.weight += wordings[index].weight;
            kin.repeats += f32::from(repeats[index].1 > 1);
            let is_heading = matches!(block.shape, Shape::Heading(_));
            headings.push(if is_heading { index as u32 } else { headings.last().copied().unwrap_or(0) });
            for (total, hint) in hinted.iter_mut().zip(TELLING_HINTS) {
                *total += length * (home.hints_above >> hint & 1) as f32;
            }
        }
        let sums = |value: &dyn Fn(usize) -> f32| Sums::of((0..blocks.len()).map(value));
        let (lengths, linked) = (sums(&|at| blocks[at].length as f32), sums(&|at| blocks[at].linked as f32));
        let prose = sums(&|at| (blocks[at].length - blocks[at].linked).saturating_sub(60) as f32);
        let mut page = subject.features;
        page.extend(hinted.map(|total| share(total, lengths.total())));
        let prices = wordings.iter().filter(|wording| wording.prices > 0 && wording.words < 8).count();
        page.extend([prose.total(), share(prose.total(), lengths.total()), prices as f32]);
        Self {
            headline: headline(outline, &layout, &wordings),
            weights: sums(&|at| {
                (wordings[at].weight + layout.home(at).path_weight) * blocks[at].length as f32
            }),
            declared: sums(&|at| wordings[at].declared * blocks[at].length as f32),
            images: sums(&|at| f32::from(blocks[at].images)),
            outline,
            layout,
            lengths,
            kin,
            headings,
            wordings,
            sections,
            repeats,
            linked,
            prose,
            page,
        }
    }

    /// Each block's tokens for training the linear models: of its markup, its words and its headings.
    pub fn tokens(outline: &Outline<'_>) -> Vec<[Vec<Token>; 3]> {
        let words = |text: &str| wording::words(text).collect::<Vec<_>>();
        let all = outline.texts().zip(sections(outline, words));
        let mut all: Vec<_> =
            all.map(|(text, [near, far])| [Vec::new(), words(text), [near, far].concat()]).collect();
        Layout::of(outline, &Model::built_in().markup.0, |block, markup| all[block][0] = markup.to_vec());
        all
    }

    pub fn describe(&self, index: usize, row: &mut Row) {
        row.length = 0;
        self.add_own(index, row);
        self.add_place(index, row);
        let (home, kin) = (self.layout.home(index), &self.kin[self.layout.home(index).template as usize]);
        row.add(&[home.own_weight, home.path_weight, f32::from(home.depth), f32::from(home.wrappers)]);
        row.add(&std::array::from_fn::<_, HINT_COUNT, _>(|hint| (home.near_hints >> hint & 1) as f32));
        row.add(&[4, 5, 23].map(|hint| (home.hints_above >> hint & 1) as f32));
        row.add(&[(home.near_hints & CLUTTER_HINTS).count_ones() as f32]);
        row.add(&[kin.count, share(kin.length, self.lengths.total()), kin.length / kin.count]);
        row.add(&[share(kin.linked, kin.length), kin.weight / kin.count, kin.repeats / kin.count]);
        for region in self.layout.around(index).skip(1).take(3) {
            self.add_run(region.span(), row);
            row.add(&[
                region.own_weight,
                self.layout.copies(region),
                share((index - region.span().start) as f32, region.span().len() as f32),
            ]);
        }
        self.add_run(index.saturating_sub(4)..index, row);
        self.add_run(index + 1..index + 5, row);
        for other in [index.wrapping_sub(1), index + 1, self.headings[index] as usize] {
            row.add(&self.outline.blocks.get(other).map_or([-1.0; 4], |block| {
                [
                    block.length as f32,
                    block.linked as f32 / block.length as f32,
                    block.shape.rank(),
                    self.wordings[other].weight,
                ]
            }));
        }
        row.add(&self.page);
    }

    fn add_own(&self, index: usize, row: &mut Row) {
        let (block, wording, (before, copies)) =
            (&self.outline.blocks[index], &self.wordings[index], self.repeats[index]);
        let (length, words) = (block.length as f32, f32::from(wording.words));
        row.add(&[length, block.linked as f32 / length, block.bold as f32 / length, block.shape.rank()]);
        row.add(
            &[block.links, block.images, wording.stops, wording.commas, wording.prices, wording.ending]
                .map(f32::from),
        );
        row.add(&[wording.digits, wording.capitals].map(|count| share(f32::from(count), words)));
        row.add(&[wording.declared, wording.repeated, self.sections[index][0], self.sections[index][1]]);
        row.add(&[
            wording.weight,
            wording.in_title,
            wording.in_description,
            f32::from(before),
            f32::from(copies),
        ]);
    }

    fn add_place(&self, index: usize, row: &mut Row) {
        let (total, headline) = (self.lengths.total(), self.headline.unwrap_or(0));
        let between = self.lengths.over(headline..index);
        row.add(&[
            share(self.lengths.over(0..index), total),
            share(self.prose.over(0..index), self.prose.total()),
        ]);
        row.add(&[index as f32 - headline as f32, between, (index - self.headings[index] as usize) as f32]);
        // How far up it meets the headline, and the part of the page that has most of the prose.
        let up_to = |found: &dyn Fn(&Region) -> bool| {
            let mut around = self.layout.around(index).take(12).zip(0_u8..);
            around.find(|(region, _)| found(region)).map_or([12.0, 1.0], |(region, steps)| {
                [f32::from(steps), self.lengths.over(region.span()) / total]
            })
        };
        row.add(&up_to(&|region| region.span().contains(&headline)));
        row.add(&up_to(&|region| self.prose.over(region.span()) * 2.0 >= self.prose.total()));
    }

    fn add_run(&self, run: Range<usize>, row: &mut Row) {
        let [length, linked, prose, weight, images] =
            [&self.lengths, &self.linked, &self.prose, &self.weights, &self.images]
                .map(|sums| sums.over(run.clone()));
        let count = run.len() as f32;
        row.add(&[length, share(length, count), share(linked, length), share(prose, self.prose.total())]);
        row.add(&[share(weight, length), share(images, count), share(self.declared.over(run), length)]);
    }
}

/// For each block, what `read` makes of the last heading up to it, and of the last of a higher rank.
fn sections<T: Clone + Default>(outline: &Outline<'_>, read: impl Fn(&str) -> T) -> Vec<[T; 2]> {
    let mut open: Vec<(u8, T)> = Vec::new();
    let above = |block: &Block| {
        if let Shape::Heading(level) = block.shape {
            open.retain(|(outer, _)| *outer < level);
            open.push((level, if level > 1 { read(outline.text_of(block)) } else { T::default() }));
        }
        [0, 1].map(|steps| open.iter().nth_back(steps).map(|(_, value)| value.clone()).unwrap_or_default())
    };
    outline.blocks.iter().map(above).collect()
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
    let merit = |index: usize| {
        let (block, wording) = (&outline.blocks[index], &wordings[index]);
        let likeness = wording.in_title * wording.in_title * f32::from(wording.words.min(8));
        let demerit =
            f32::from(layout.home(index).near_hints & CLUTTER_HINTS != 0) + f32::from(block.linked > 0);
        match block.shape {
            Shape::Heading(1) => Some(likeness + 5.0 - 2.0 * demerit),
            Shape::Heading(_) if likeness > 2.5 => Some(likeness - 2.0 * demerit - 2.0),
            _ => None,
        }
    };
    let candidates = (0..wordings.len()).rev().filter_map(|index| Some((index, merit(index)?)));
    candidates.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}
