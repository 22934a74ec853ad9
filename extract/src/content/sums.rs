//! Totals over runs of blocks.

use std::ops::Range;

/// Gives the total of any run of values at a fixed cost.
pub struct Sums(Vec<f64>);

impl Sums {
    pub fn of(values: impl ExactSizeIterator<Item = f32>) -> Self {
        let mut sums = Vec::with_capacity(values.len() + 1);
        sums.push(0.0);
        values.for_each(|value| sums.push(sums[sums.len() - 1] + f64::from(value)));
        Self(sums)
    }

    /// What lies past the end counts as zero.
    pub fn over(&self, run: Range<usize>) -> f32 {
        let last = self.0.len() - 1;
        (self.0[run.end.min(last)] - self.0[run.start.min(last)]) as f32
    }
}

pub fn share(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
