//! What goes wrong in one world, and how often.

use std::ops::RangeInclusive;

use rand::{Rng, RngExt};

/// The most that a function's clock is ever off by, in milliseconds.
pub const MAX_SKEW_MS: i64 = 2000;

/// Each `f64` is a chance at each opportunity. Overlapping writes conflict in every world.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub timing: Timing,
    pub skew_ms: i64,
    pub crash: f64,
    /// A pause of up to three minutes between two calls, which outlasts any lease.
    pub stall: f64,
    /// An invocation is told to wind up early.
    pub deadline: f64,
    pub throttle: f64,
    /// A call fails with no reply, and a write was not applied.
    pub lost_call: f64,
    pub lost_reply: f64,
    /// A write times out, and is applied up to half a minute later.
    pub late_write: f64,
    pub index_lag_ms: u64,
    pub blob_error: f64,
    pub dropped_message: f64,
    pub repeated_message: f64,
    pub delayed_message: f64,
    pub page_trouble: f64,
    /// A site answers 503, or says to wait.
    pub passing_fault: f64,
    /// A visit lacks something of ours, or waits long for it.
    pub shortage: f64,
    pub receiver_trouble: f64,
    pub mail_error: f64,
}

/// How long things take, in milliseconds.
#[derive(Clone, Debug)]
pub struct Timing {
    /// A read, a query, a blob call, a send, or a write to one row.
    pub call: RangeInclusive<u64>,
    pub transaction: RangeInclusive<u64>,
    pub page: RangeInclusive<u64>,
}

impl Default for Timing {
    fn default() -> Self {
        Self { call: 5..=5, transaction: 10..=10, page: 1000..=1000 }
    }
}

impl Faults {
    /// Turns each kind of fault on or off by itself, which reaches more than a little of everything.
    pub fn chosen(rng: &mut impl Rng) -> Self {
        let slowest = [3, 20, 80][rng.random_range(0..3)];
        let page = 0..=[20, 300, 3000][rng.random_range(0..3)];
        let timing = Timing { call: 1..=slowest, transaction: 1..=slowest, page };
        let calm = rng.random_bool(0.15);
        let mut up_to = |most: f64| if rng.random() { rng.random_range(0.0..most) } else { 0.0 };
        let outside = Self {
            timing,
            page_trouble: up_to(0.6),
            passing_fault: up_to(0.8),
            shortage: up_to(0.5),
            receiver_trouble: up_to(0.9),
            ..Self::default()
        };
        if calm {
            return outside;
        }
        Self {
            skew_ms: up_to(MAX_SKEW_MS as f64) as i64,
            crash: up_to(0.08),
            stall: up_to(0.05),
            deadline: up_to(0.2),
            throttle: up_to(0.2),
            lost_call: up_to(0.1),
            lost_reply: up_to(0.25),
            late_write: up_to(0.2),
            index_lag_ms: up_to(90_000.0) as u64,
            blob_error: up_to(0.3),
            dropped_message: up_to(0.5),
            repeated_message: up_to(0.6),
            delayed_message: up_to(0.4),
            mail_error: up_to(0.5),
            ..outside
        }
    }

    /// Whether nothing inside the service goes wrong, so that nothing should wait for the sweep.
    pub fn is_calm(&self) -> bool {
        let calls =
            self.crash + self.stall + self.deadline + self.throttle + self.lost_call + self.lost_reply;
        let others = self.late_write + self.blob_error + self.dropped_message + self.delayed_message;
        calls + others == 0.0
    }
}
