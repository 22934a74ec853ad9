//! Waiting for a run to end.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Ledger, Outcome};
use crate::Error;
use crate::ids::{RunId, shard_of};

const SHORTEST_POLL: Duration = Duration::from_millis(50);
const NOTIFIERS: u32 = 1024;

/// Wakes the waiters in the settler's own process. Those elsewhere find out by polling.
pub(super) struct Waiters {
    /// Runs share them, so there is nothing to clean up; a false alarm costs one read.
    notifiers: Vec<Notify>,
    dismissed: CancellationToken,
}

impl Waiters {
    pub fn new() -> Self {
        let notifiers = (0..NOTIFIERS).map(|_| Notify::new()).collect();
        Self { notifiers, dismissed: CancellationToken::new() }
    }

    pub fn wake(&self, run: &RunId) {
        self.notifier(run).notify_waiters();
    }

    fn notifier(&self, run: &RunId) -> &Notify {
        &self.notifiers[shard_of(run.as_str(), NOTIFIERS) as usize]
    }
}

impl Ledger {
    /// The run's outcome, or `None` if it is still open at `deadline`.
    pub async fn wait(&self, run: &RunId, deadline: Instant) -> Result<Option<Outcome>, Error> {
        let started = Instant::now();
        loop {
            // Made before the read, so that it hears of a settlement during the read.
            let notifier = self.waiters.notifier(run).notified();
            let outcome = self.outcome(run).await?;
            let now = Instant::now();
            if outcome.is_some() || now >= deadline || self.waiters.dismissed.is_cancelled() {
                return Ok(outcome);
            }
            let next_poll = now + (started.elapsed() / 10).max(SHORTEST_POLL);
            tokio::select! {
                biased;
                () = notifier => {}
                () = self.waiters.dismissed.cancelled() => {}
                () = sleep_until(next_poll.min(deadline)) => {}
            }
        }
    }

    /// Ends every wait, now and from now on, because the process is stopping.
    pub fn dismiss_waiters(&self) {
        self.waiters.dismissed.cancel();
    }
}
