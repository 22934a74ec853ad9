//! The egress guard. Every connection that is made for a caller goes through it.

mod client;
mod dial;
mod socks;

pub use client::{Egress, EgressError, USER_AGENT, tls_config};
pub use socks::{ExpectedHosts, SocksProxy};
