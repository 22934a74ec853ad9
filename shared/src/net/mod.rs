//! Reaching the web: the egress guard, fetching over HTTP, and what is asked of the browser.

mod base64;
pub mod egress;
pub mod fetch;
pub mod rendering;
