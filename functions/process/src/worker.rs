use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fetchonce_shared::backend::Consumer;
use fetchonce_shared::clock::between;
use fetchonce_shared::ledger::{LeasedRun, Task};
use fetchonce_shared::model::{Failure, Reason};
use fetchonce_shared::service::Visited;
use fetchonce_shared::store::decode;
use fetchonce_shared::{Error, Service, metrics};
use futures::FutureExt;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::Visitor;

/// How long a last chance waits to be alone: the one before it may only be a slow page.
const LAST_CHANCE_PATIENCE: Duration = Duration::from_secs(10);

/// Past its deadline, a visit has this long to hand in the parts that were done in time.
const TO_REPORT: Duration = Duration::from_millis(500);

pub struct Worker {
    service: Arc<Service>,
    visitor: Arc<dyn Visitor>,
    /// A page that kills its process takes its neighbours along. Last chances are taken one at a
    /// time, so that it cannot do that to the same neighbours until they fail too.
    last_chances: Mutex<()>,
}

#[async_trait]
impl Consumer for Worker {
    async fn consume(&self, body: &str, stop: &CancellationToken) -> Result<(), Error> {
        let ledger = &self.service.ledger;
        let run = match decode(body)? {
            Task::Run(run) => run,
            Task::Delivery(_) => {
                return Err(Error::Damaged("a delivery's message is on the runs queue".into()));
            }
        };
        let Some(pending) = ledger.pending(&run).await? else { return Ok(()) };
        let _alone = match pending.is_last_chance() {
            true => {
                let turn = timeout(LAST_CHANCE_PATIENCE, self.last_chances.lock());
                stop.run_until_cancelled(turn).await.ok_or_else(stopped)?.ok()
            }
            false => None,
        };
        let timeout = pending.run.work.timeout(self.service.settings.page_timeout);
        let Some(leased) = ledger.lease(pending, timeout).await? else {
            return Ok(());
        };
        let span = tracing::info_span!("run", token = %leased.run.token);
        self.execute(leased, stop).instrument(span).await
    }

    async fn pause(&self) {
        self.service.stats.save().await;
    }
}

impl Worker {
    pub fn new(service: Arc<Service>, visitor: Arc<dyn Visitor>) -> Self {
        Self { service, visitor, last_chances: Mutex::default() }
    }

    async fn execute(&self, leased: LeasedRun, stop: &CancellationToken) -> Result<(), Error> {
        let ledger = &self.service.ledger;
        if leased.run.attempts == 1 {
            metrics::time("QueueDelay", between(leased.run.created_at, ledger.now()));
        }
        // If taking the lease used up the page's time, the page is not to blame.
        let visited = match Instant::now() < leased.deadline {
            true => stop.run_until_cancelled(self.visit(&leased)).await,
            false => None,
        };
        let Some(result) = visited else {
            ledger.release(leased).await?;
            return Err(stopped());
        };
        let failures =
            result.iter().flatten().filter_map(|part| part.as_ref().err()).chain(result.as_ref().err());
        let reasons: Vec<&str> = failures.map(|failure| failure.reason.into()).collect();
        if !self.service.settle(leased, result).await? {
            tracing::warn!("finished after its lease had passed to another worker");
        } else if reasons.is_empty() {
            tracing::info!("succeeded");
        } else {
            tracing::info!(reason = reasons.join(","), "failed");
            reasons.into_iter().for_each(|reason| metrics::count_by("Failures", "Reason", reason));
        }
        Ok(())
    }

    async fn visit(&self, leased: &LeasedRun) -> Visited {
        if leased.is_hopeless() {
            return Err(Failure::new(Reason::Internal, "Three workers stopped while processing this page."));
        }
        let visit = AssertUnwindSafe(self.visitor.visit(&leased.run, leased.deadline)).catch_unwind();
        let ended = timeout_at(leased.deadline + TO_REPORT, visit).await.map_err(|_| Failure::timeout())?;
        ended.unwrap_or_else(|_| Err(Failure::internal()))
    }
}

fn stopped() -> Error {
    Error::Stopped("the worker ran out of time, and left the run to another")
}
