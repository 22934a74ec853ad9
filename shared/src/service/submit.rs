use tokio::time::Instant;

use super::{CallError, Report, Service};
use crate::accounts::Caller;
use crate::ledger::{Admission, Admitted, Provenance, Status, Submission};
use crate::metrics;

impl Service {
    /// Admits a request. With a `deadline`, also waits until then for its result.
    ///
    /// If this is dropped just after its commit, the work waits for the sweep.
    pub async fn submit(
        &self,
        caller: &Caller,
        submission: &Submission,
        deadline: Option<Instant>,
    ) -> Result<Report, CallError> {
        if let Some((what, need)) = submission.work.needs().find(|(_, need)| !self.abilities.contains(need)) {
            return Err(CallError::Lacking { what, need });
        }
        let admitted = match self.ledger.admit(caller, submission).await? {
            Admission::Admitted(admitted) => *admitted,
            Admission::Refused(refusal) => return Err(CallError::Refused(refusal)),
        };
        log(&admitted);
        let Admitted { status, allowance, replayed } = admitted;
        let count = async {
            if !replayed {
                self.stats.admitted(&status.request).await;
            }
        };
        let finish = async {
            match deadline {
                None => Ok((None, allowance, Vec::new())),
                Some(_) if status.outcome.is_some() => Ok((None, allowance, self.parts(&status).await?)),
                Some(deadline) => {
                    let outcome = self.ledger.wait(&status.request.run, deadline).await?;
                    let Report { status, allowance, parts, .. } =
                        self.report(&caller.org, Status::new(status.request.clone(), outcome)).await?;
                    Ok::<_, CallError>((Some(status), allowance, parts))
                }
            }
        };
        let (later, allowance, parts) = tokio::join!(count, finish).1?;
        Ok(Report { replayed, ..self.assemble(later.unwrap_or(status), allowance, parts) })
    }
}

fn log(admitted: &Admitted) {
    let request = &admitted.status.request;
    let (how, metric) = match request.provenance {
        _ if admitted.replayed => ("replay", "Replays"),
        Provenance::Opened { .. } => ("new run", "NewRuns"),
        Provenance::Joined => ("shared run", "SharedRuns"),
        Provenance::Stored { .. } => ("cache hit", "CacheHits"),
    };
    tracing::info!(token = %request.token, run = %request.run, operation = request.operation.name(), how, "accepted");
    metrics::count("Accepts", 1);
    metrics::count(metric, 1);
}
