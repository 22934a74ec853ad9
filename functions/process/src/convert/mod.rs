//! Conversion, in child processes of our own program. A thread cannot be stopped or given a limit on
//! memory, and a process can, so a page that inflates, loops or overflows the stack fails alone.

mod child;
mod job;
mod pool;

pub use child::serve_if_child;
pub(crate) use job::{Drafted, Drafts, Plan};
pub use pool::own_program;
pub(crate) use pool::{Conversion, Converters};
