//! Finding a page's main content.
//!
//! The visible text is cut into blocks, which a model scores from their words, markup and
//! surroundings. The choice is then made over the tree of regions that holds them. `lab/` trains the model.

mod bags;
mod cards;
mod features;
pub mod furniture;
mod hidden;
mod hints;
mod layout;
mod model;
mod outline;
mod panels;
mod roles;
mod select;
mod styles;
mod subject;
mod sums;
mod tokens;
mod totals;
mod wording;

pub use bags::Bags;
pub use features::Features;
pub(super) use hints::is_clutter;
pub use model::{Model, Row};
pub use outline::{Extent, Outline};
pub(super) use roles::{Role, is_block};
pub(super) use select::select;
pub(super) use sums::Sums;
