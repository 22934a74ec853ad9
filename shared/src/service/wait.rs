use std::time::Duration;

use tokio::time::Instant;

use super::Service;
use crate::Error;
use crate::ids::RunId;
use crate::ledger::Outcome;

/// How long a new request waits with no slot. Most pages are done by then.
pub(super) const FIRST_WAIT: Duration = Duration::from_secs(3);
/// And a caller who comes back for a result, as one that does so in a loop must not keep a function.
pub(super) const LATER_WAIT: Duration = Duration::from_millis(500);

impl Service {
    /// The run's outcome, or `None` if it is still open at `deadline`.
    ///
    /// Each waiting caller holds a function. Where there are few, only some callers may wait long, or
    /// they would keep out the workers that they are waiting for.
    pub(super) async fn wait(
        &self,
        run: &RunId,
        without_a_slot: Duration,
        deadline: Instant,
    ) -> Result<Option<Outcome>, Error> {
        let soon = Instant::now() + without_a_slot;
        let Some(most) = self.settings.waiting_callers().filter(|_| soon < deadline) else {
            return self.ledger.wait(run, deadline).await;
        };
        if let Some(outcome) = self.ledger.wait(run, soon).await? {
            return Ok(Some(outcome));
        }
        let time = deadline.saturating_duration_since(Instant::now());
        let Ok(Some(slot)) = self.ledger.take_slot("waiting", most, time).await else { return Ok(None) };
        let outcome = self.ledger.wait(run, deadline).await;
        self.ledger.free_slot(slot).await;
        outcome
    }
}
