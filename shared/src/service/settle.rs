use futures::future::try_join_all;

use super::Service;
use crate::Error;
use crate::ledger::{LeasedRun, Part};
use crate::model::{Failure, Take};
use crate::results::Output;

/// A result for each of [`Run::to_do`](crate::ledger::Run::to_do), in that order, or one failure for them all.
pub type Visited = Result<Vec<Result<Output, Failure>>, Failure>;

impl Service {
    /// Stores what a visit made and ends its run. False if the lease has passed to another worker.
    pub async fn settle(&self, leased: LeasedRun, visited: Visited) -> Result<bool, Error> {
        let run = &leased.run;
        let results = visited.unwrap_or_else(|failure| run.to_do().map(|_| Err(failure.clone())).collect());
        let stored: Vec<_> =
            run.to_do().zip(results).map(|(take, result)| self.store(take, result)).collect();
        let Some(outcome) = self.ledger.settle(&leased, try_join_all(stored).await?).await? else {
            return Ok(false);
        };
        if let ((), Err(error)) =
            tokio::join!(self.stats.settled(run, &outcome), self.ledger.enqueue_deliveries_of(&run.id))
        {
            tracing::warn!(%error, "a run's deliveries were not queued; the sweep will send them");
        }
        Ok(true)
    }

    async fn store(&self, take: &Take, result: Result<Output, Failure>) -> Result<Part, Error> {
        let result = match result {
            Ok(output) => Ok(self.results.put(output, take.file_type()).await?),
            Err(failure) => Err(Failure { retry: None, ..failure }),
        };
        Ok(Part { operation: take.operation(), cached: false, result })
    }
}
