//! The jobs queue: fetch a page, extract from it, store the result and settle the run.

mod model;
mod pool;
#[cfg(feature = "lambda")]
mod remote;
mod technologies;
mod visit;
mod worker;

#[cfg(feature = "lambda")]
pub use remote::RenderFunction;
pub use visit::{Visitor, WebVisitor};
pub use worker::Worker;
