//! The trained weights: linear models over tokens, and forests of decision trees.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::tokens::{BUCKETS, Token};

const DEPTH: usize = 6;
const LEAVES: usize = 1 << DEPTH;
/// Trees are walked this many at a time, so that the processor overlaps their loads.
const ABREAST: usize = 8;
/// Log odds that the remaining trees will not overturn.
const CERTAIN: f32 = 4.0;

/// The kinds of page that are asked after. The model also tells forums and services.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Article = 0,
    Documentation = 1,
    Product = 3,
    Collection = 4,
    Listing = 5,
}

pub const KINDS: usize = 7;

#[derive(Deserialize)]
pub struct Model {
    pub(super) markup: Weights,
    /// For the links and spans inside a block.
    pub(super) inline: Weights,
    pub(super) words: Weights,
    /// For the words of the heading above a block.
    pub(super) sections: Weights,
    pub(super) kinds: Kinds,
    pub(super) blocks: Forest,
    pub(super) furniture: Forest,
}

impl Model {
    pub fn built_in() -> &'static Self {
        static MODEL: LazyLock<Model> =
            LazyLock::new(|| serde_json::from_str(include_str!("model.json")).expect("every test reads it"));
        &MODEL
    }
}

/// A weight for each token.
#[derive(Deserialize)]
#[serde(from = "Vec<(Token, f32)>")]
pub(super) struct Weights(pub Vec<f32>);

impl From<Vec<(Token, f32)>> for Weights {
    fn from(known: Vec<(Token, f32)>) -> Self {
        let mut weights = vec![0.0; BUCKETS];
        known.into_iter().for_each(|(token, weight)| weights[token as usize] = weight);
        Self(weights)
    }
}

/// A token's weight for each kind of page.
#[derive(Deserialize)]
pub(super) struct Kinds(HashMap<Token, [f32; KINDS], foldhash::fast::RandomState>);

impl Kinds {
    pub fn chances(&self, bag: impl Iterator<Item = Token>) -> [f32; KINDS] {
        let mut sums = [0.0; KINDS];
        let mut count = 0.0_f32;
        for token in bag {
            count += 1.0;
            for (sum, weight) in sums.iter_mut().zip(self.0.get(&token).into_iter().flatten()) {
                *sum += weight;
            }
        }
        let odds = sums.map(|sum| (sum / count.max(1.0).sqrt()).min(50.0).exp());
        let total: f32 = odds.iter().sum();
        odds.map(|odds| odds / total)
    }
}

/// The numbers that describe one thing to a forest.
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

    pub(super) fn clear(&mut self) {
        self.length = 0;
    }

    pub(super) fn add(&mut self, values: &[f32]) {
        self.values[usize::from(self.length)..][..values.len()].copy_from_slice(values);
        self.length = self.length.checked_add(values.len() as u8).expect("a row has at most 255 features");
    }
}

/// A full tree. Node 1 is the root, and node `n` has the children `2n` and `2n + 1`.
#[derive(Deserialize)]
#[serde(try_from = "(Vec<u8>, Vec<f32>, Vec<f32>)")]
struct Tree {
    features: [u8; LEAVES],
    thresholds: [f32; LEAVES],
    leaves: [f32; LEAVES],
}

impl TryFrom<(Vec<u8>, Vec<f32>, Vec<f32>)> for Tree {
    type Error = std::array::TryFromSliceError;

    fn try_from((features, thresholds, leaves): (Vec<u8>, Vec<f32>, Vec<f32>)) -> Result<Self, Self::Error> {
        let (features, thresholds) = (features[..].try_into()?, thresholds[..].try_into()?);
        Ok(Self { features, thresholds, leaves: leaves[..].try_into()? })
    }
}

/// Training makes a multiple of [`ABREAST`] trees.
#[derive(Deserialize)]
pub(super) struct Forest(Vec<Tree>);

impl Forest {
    /// A chance, from 0 to 1.
    pub fn score(&self, row: &Row) -> f32 {
        let mut sum = 0.0_f32;
        for trees in self.0.as_chunks::<ABREAST>().0 {
            let mut nodes = [1; ABREAST];
            for _ in 0..DEPTH {
                for (node, tree) in nodes.iter_mut().zip(trees) {
                    let at = *node % LEAVES;
                    *node = 2 * at
                        + usize::from(row.values[usize::from(tree.features[at])] > tree.thresholds[at]);
                }
            }
            sum += nodes.iter().zip(trees).map(|(node, tree)| tree.leaves[node % LEAVES]).sum::<f32>();
            if sum.abs() > CERTAIN {
                break;
            }
        }
        1.0 / (1.0 + (-sum).exp())
    }
}
