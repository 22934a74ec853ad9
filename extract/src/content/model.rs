//! The trained weights: three linear models over tokens, and two forests of decision trees.

use std::sync::LazyLock;

use serde::Deserialize;

use super::features::Row;
use super::tokens::{BUCKETS, Token};

const DEPTH: usize = 6;
const LEAVES: usize = 1 << DEPTH;
/// Trees are walked this many at a time, so that the processor overlaps their loads.
const ABREAST: usize = 8;

#[derive(Deserialize)]
pub struct Model {
    pub(super) markup: Weights,
    pub(super) words: Weights,
    /// For the words of the heading above a block.
    pub(super) sections: Weights,
    pub(super) first: Forest,
    pub(super) second: Forest,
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
    /// The chance that the block is content.
    pub fn score(&self, row: &Row) -> f32 {
        let mut sum = 0.0;
        for trees in self.0.as_chunks::<ABREAST>().0 {
            let mut nodes = [1; ABREAST];
            for _ in 0..DEPTH {
                for (node, tree) in nodes.iter_mut().zip(trees) {
                    let at = *node % LEAVES;
                    *node = 2 * at + usize::from(row.at(tree.features[at]) > tree.thresholds[at]);
                }
            }
            sum += nodes.iter().zip(trees).map(|(node, tree)| tree.leaves[node % LEAVES]).sum::<f32>();
        }
        1.0 / (1.0 + (-sum).exp())
    }
}
