use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Error;
use crate::backend::TableError;
use crate::ids::Entropy;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
const PATIENCE: Duration = Duration::from_secs(8);

/// Paces the attempts at one operation, with jitter so that rivals fall out of step.
pub struct Backoff<'a> {
    entropy: &'a dyn Entropy,
    started: Instant,
    failures: u32,
}

impl<'a> Backoff<'a> {
    pub(super) fn new(entropy: &'a dyn Entropy) -> Self {
        Self { entropy, started: Instant::now(), failures: 0 }
    }

    /// Waits for the next attempt, or gives up.
    pub async fn after(&mut self, error: TableError) -> Result<(), Error> {
        if matches!(error, TableError::Broken(_)) || self.started.elapsed() > PATIENCE {
            return Err(Error::Unavailable(error.to_string()));
        }
        self.failures += 1;
        // A first rejection only means that the state has moved on, so look again at once.
        if self.failures > 1 || !matches!(error, TableError::Rejected) {
            let longest = FIRST_PAUSE.saturating_mul(1 << (self.failures - 1).min(16));
            let micros = longest.min(LONGEST_PAUSE).as_micros() as u64;
            sleep(Duration::from_micros(self.entropy.below(micros))).await;
        }
        Ok(())
    }
}
