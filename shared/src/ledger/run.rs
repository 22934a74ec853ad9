//! A run's life: leased to one worker at a time, and settled once.

use std::time::Duration;

use tokio::time::Instant;

use super::{Ledger, Outcome, Part, Run};
use crate::Error;
use crate::backend::Expect;
use crate::ids::RunId;
use crate::store::Lease;
use crate::store::{Record, Seen};

/// How many workers may die on a run before it fails.
const MAX_DEATHS: u32 = 3;

/// A run that is waiting for a worker.
pub struct PendingRun {
    pub run: Run,
    expect: Expect,
}

impl PendingRun {
    /// Whether one more death would fail it.
    pub fn is_last_chance(&self) -> bool {
        self.run.attempts + 1 == MAX_DEATHS
    }
}

/// A run that this worker alone may execute, until `deadline`.
pub struct LeasedRun {
    pub run: Run,
    pub deadline: Instant,
    started: Instant,
    nonce: String,
    expect: Expect,
}

impl LeasedRun {
    /// Whether it is to be failed without another try.
    pub fn is_hopeless(&self) -> bool {
        self.run.attempts > MAX_DEATHS
    }

    fn seen(&self) -> Seen<Run> {
        Seen { record: Some(self.run.clone()), expect: self.expect.clone() }
    }

    /// The run, if it is still open and still ours.
    fn own<'a>(&self, run: Option<&'a Run>) -> Option<&'a Run> {
        run.filter(|run| run.outcome.is_none() && Lease::is(run.lease.as_ref(), &self.nonce))
    }
}

impl Ledger {
    /// The run, unless it has ended or another worker has it.
    pub async fn pending(&self, id: &RunId) -> Result<Option<PendingRun>, Error> {
        let Seen { record, expect } = self.store.see(&Run::key_of(id)).await?;
        Ok(record.filter(|run| self.is_free(run)).map(|run| PendingRun { run, expect }))
    }

    fn is_free(&self, run: &Run) -> bool {
        run.outcome.is_none() && Lease::held_until(run.lease.as_ref(), self.now()).is_none()
    }

    /// Takes the run for a visit of at most `timeout`, unless a rival does so first.
    pub async fn lease(&self, pending: PendingRun, timeout: Duration) -> Result<Option<LeasedRun>, Error> {
        let (key, nonce) = (pending.run.key(), self.store.entropy().nonce());
        // Both count from before the write, so that a slow write cannot outlast the lease.
        let (started, until) = (Instant::now(), self.now() + timeout + Lease::MARGIN);
        let seen = Seen { record: Some(pending.run), expect: pending.expect };
        let take = |run: Option<&Run>| {
            let run = run.filter(|run| self.is_free(run) && !Lease::is(run.lease.as_ref(), &nonce))?;
            let lease = Some(Lease { nonce: nonce.clone(), until });
            Some(Run { lease, attempts: run.attempts + 1, ..run.clone() })
        };
        let Seen { record, expect } = self.store.update_seen(&key, seen, take).await?;
        let own = record.filter(|run| Lease::is(run.lease.as_ref(), &nonce));
        Ok(own.map(|run| LeasedRun { run, deadline: started + timeout, started, nonce, expect }))
    }

    /// Hands a run back unfinished. That does not count as a death.
    pub async fn release(&self, leased: LeasedRun) -> Result<(), Error> {
        let hand_back = |run: Option<&Run>| {
            let run = leased.own(run)?;
            Some(Run { lease: None, attempts: run.attempts - 1, ..run.clone() })
        };
        self.store.update_seen(&leased.run.key(), leased.seen(), hand_back).await.map(drop)
    }

    /// Ends the run, frees its slot, caches what succeeded and refunds what failed, all at once.
    /// Does nothing, and returns `None`, if the lease has passed to another worker.
    ///
    /// `made` has a part for each of [`Run::to_do`].
    pub(crate) async fn settle(&self, leased: &LeasedRun, made: Vec<Part>) -> Result<Option<Outcome>, Error> {
        let (parts, processing_ms) =
            ([made, leased.run.pinned.clone()].concat(), leased.started.elapsed().as_millis() as u64);
        let outcome = Outcome::new(&leased.run.work, parts, self.now(), processing_ms);
        let (mut seen, mut backoff) = (leased.seen(), self.store.backoff());
        while let Some(run) = leased.own(seen.record.as_ref()) {
            let mut writes = self.cache_writes(run, &outcome).await?;
            writes.extend(run.hold.release(&run.org, outcome.paid));
            writes.push(
                self.store.put(&Run { outcome: Some(outcome.clone()), ..run.clone() }, seen.expect.clone()),
            );
            match self.store.try_commit(writes).await {
                Ok(()) => break,
                Err(error) => backoff.after(error).await?,
            }
            seen = self.store.see(&leased.run.key()).await?;
        }
        let ours = seen.record.is_some_and(|run| Lease::is(run.lease.as_ref(), &leased.nonce));
        if ours {
            self.waiters.wake(&leased.run.id);
        }
        Ok(ours.then_some(outcome))
    }
}
