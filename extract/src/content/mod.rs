//! Finding a page's main content.
//!
//! The visible text is cut into blocks, and a small model scores each block twice: first from its
//! own words, markup and place, and then again knowing the scores around it. `lab/` trains the model.

mod context;
mod features;
mod hidden;
mod layout;
mod model;
mod outline;
mod roles;
mod select;
mod styles;
mod subject;
mod sums;
mod tokens;
mod wording;

pub use context::Context;
pub use features::{Features, Row};
pub use model::Model;
pub use outline::Outline;
pub(super) use roles::{Role, is_block};
pub(super) use select::select;
pub(super) use sums::Sums;
