//! Asking a language model about a text of any length.

mod client;
mod conform;
pub mod pieces;

pub use client::{LanguageModel, ModelSession, Task};
pub use conform::{conform, json_in};
