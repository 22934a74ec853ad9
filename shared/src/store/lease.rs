use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;

/// The sole right, for a while, to do something that must not be done twice at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lease {
    /// Lets the holder recognise its own lease after a lost reply.
    pub nonce: String,
    pub until: Timestamp,
}

impl Lease {
    /// Covers clock skew, and the writes that follow the work.
    pub const MARGIN: Duration = Duration::from_secs(30);

    /// When `lease` ends, if it is held at `now`.
    pub fn held_until(lease: Option<&Self>, now: Timestamp) -> Option<Timestamp> {
        lease.map(|lease| lease.until).filter(|until| now < *until)
    }

    pub fn is(lease: Option<&Self>, nonce: &str) -> bool {
        lease.is_some_and(|lease| lease.nonce == nonce)
    }
}
