//! What the second forest also knows of a block: the first one's scores around it.

use std::ops::Range;

use super::features::{Features, Row};
use super::layout::ROOT;
use super::model::Model;
use super::outline::Shape;
use super::sums::{Sums, share};

pub struct Context<'a> {
    features: &'a Features<'a>,
    pub(super) scores: Vec<f32>,
    counts: Sums,
    /// Scores times lengths: how much content is expected.
    content: Sums,
    content_by_template: Vec<f32>,
    /// The smallest runs of blocks that one element holds and that have half, and most, of the content.
    cores: [Range<usize>; 2],
    /// For each block, the next heading.
    section_ends: Vec<u32>,
}

impl<'a> Context<'a> {
    pub fn of(features: &'a Features<'a>, model: &Model) -> Self {
        let (blocks, layout, mut row) = (&features.outline.blocks, &features.layout, Row::default());
        let score = |index| {
            features.describe(index, &mut row);
            model.first.score(&row)
        };
        let scores: Vec<f32> = (0..blocks.len()).map(score).collect();
        let content = Sums::of(scores.iter().zip(blocks).map(|(score, block)| score * block.length as f32));
        let mut content_by_template = vec![0.0; layout.templates];
        let mut section_ends = vec![blocks.len() as u32; blocks.len()];
        for index in (0..blocks.len()).rev() {
            content_by_template[layout.home(index).template as usize] += content.over(index..index + 1);
            if let Some(next) = blocks.get(index + 1) {
                let is_heading = matches!(next.shape, Shape::Heading(_));
                section_ends[index] = if is_heading { index as u32 + 1 } else { section_ends[index + 1] };
            }
        }
        let cores = [0.5, 0.85].map(|part| {
            let holds =
                |span: &Range<usize>| span.len() > 1 && content.over(span.clone()) > part * content.total();
            layout
                .regions
                .iter()
                .map(|region| region.span())
                .rfind(holds)
                .unwrap_or(layout.regions[ROOT].span())
        });
        Self {
            features,
            counts: Sums::of(scores.iter().copied()),
            scores,
            content,
            content_by_template,
            cores,
            section_ends,
        }
    }

    pub fn describe(&self, index: usize, row: &mut Row) {
        let Features { layout, lengths, kin, headings, headline, .. } = self.features;
        self.features.describe(index, row);
        let (total, heading, template) =
            (self.content.total(), headings[index] as usize, layout.home(index).template as usize);
        let density = |run: Range<usize>| share(self.content.over(run.clone()), lengths.over(run));
        let mean = |run: Range<usize>| share(self.counts.over(run.clone()), run.len() as f32);
        let part = |run: Range<usize>| share(self.content.over(run), total);
        row.add(
            &[0, -1, 1, -2, 2]
                .map(|step| self.scores.get(index.wrapping_add_signed(step)).copied().unwrap_or(-1.0)),
        );
        for reach in [3, 8, 24] {
            let (before, after) = (index.saturating_sub(reach)..index, index + 1..index + 1 + reach);
            row.add(&[density(before.clone()), mean(before), density(after.clone()), mean(after)]);
        }
        for region in layout.around(index).skip(1).take(4) {
            row.add(&[density(region.span()), mean(region.span()), part(region.span())]);
        }
        let section = heading..self.section_ends[index] as usize;
        row.add(&[self.scores[heading], density(section.clone()), mean(section)]);
        row.add(&[
            self.content_by_template[template] / kin[template].length,
            share(self.content_by_template[template], total),
        ]);
        row.add(&[
            total,
            total / lengths.total(),
            part(0..index),
            part(index + 1..usize::MAX),
            density(headline.unwrap_or(0).min(index)..index),
        ]);
        for core in &self.cores {
            let distance = if index < core.start {
                index as f32 - core.start as f32
            } else {
                (index + 1).saturating_sub(core.end) as f32
            };
            row.add(&[distance, density(core.clone()), part(core.clone())]);
        }
    }
}
