use bytes::Bytes;
use futures::future::try_join_all;
use tokio::time::Instant;

use super::wait::LATER_WAIT;
use super::{CallError, Service};
use crate::Error;
use crate::accounts::{Caller, Org};
use crate::ids::{ProjectId, Token};
use crate::ledger::{Allowance, Request, Status};
use crate::model::{Failure, FileType, Operation};
use crate::results::Success;

/// A request as it stands, with all that is needed to tell its caller.
pub struct Report {
    pub status: Status,
    pub allowance: Allowance,
    /// Whether an earlier call with the same idempotency key made the request.
    pub replayed: bool,
    /// Its one operation, or a scrape's in the caller's order. Empty if the run is open, or was not waited for.
    pub parts: Vec<ReportedPart>,
    /// Where a screenshot or a PDF is served with no key.
    pub file_link: Option<String>,
}

pub struct ReportedPart {
    pub operation: Operation,
    /// Whether it is a success that this request did not pay for.
    pub cached: bool,
    pub result: Result<Content, Failure>,
}

pub struct Content {
    pub bytes: Bytes,
    /// `None` for text and JSON.
    pub file_type: Option<FileType>,
}

impl Service {
    /// The project's request with this token, while its result is kept.
    pub async fn request(&self, project: &ProjectId, token: &str) -> Result<Request, CallError> {
        let token = Token::parse(token).ok_or(CallError::UnknownToken)?;
        let request = self.ledger.request(project, &token).await?.ok_or(CallError::UnknownToken)?;
        if request.is_stale(self.ledger.now()) { Err(CallError::StaleToken) } else { Ok(request) }
    }

    /// Waits until `deadline` for an earlier request's result.
    pub async fn collect(
        &self,
        caller: &Caller,
        token: &str,
        deadline: Instant,
    ) -> Result<Report, CallError> {
        let request = self.request(&caller.project.id, token).await?;
        let outcome = self.wait(&request.run, LATER_WAIT, deadline).await?;
        Ok(self.report(&caller.org, Status::new(request, outcome)).await?)
    }

    /// Reads the result and the allowance. As `status` was read first, they cannot predate it.
    pub async fn report(&self, org: &Org, status: Status) -> Result<Report, Error> {
        let (parts, allowance) = tokio::join!(self.parts(&status), self.ledger.allowance(org));
        Ok(self.assemble(status, allowance?, parts?))
    }

    pub(super) fn assemble(&self, status: Status, allowance: Allowance, parts: Vec<ReportedPart>) -> Report {
        let file =
            status.success().filter(|_| status.request.operation.gives_a_file()).and_then(Success::file);
        let file_link = file
            .zip(self.public_url.get())
            .map(|((name, _), base)| format!("{}/files/{name}", base.trim_end_matches('/')));
        Report { status, allowance, replayed: false, parts, file_link }
    }

    pub(super) async fn parts(&self, status: &Status) -> Result<Vec<ReportedPart>, Error> {
        let Some(outcome) = &status.outcome else { return Ok(Vec::new()) };
        let (request, is_free) = (&status.request, !status.pays());
        if request.operation != Operation::Scrape {
            return Ok(vec![self.part(request.operation, is_free, &outcome.result).await?]);
        }
        let in_order = request
            .operations
            .iter()
            .filter_map(|wanted| outcome.parts.iter().find(|part| part.operation == *wanted));
        let reads: Vec<_> =
            in_order.map(|part| self.part(part.operation, is_free || part.cached, &part.result)).collect();
        try_join_all(reads).await
    }

    async fn part(
        &self,
        operation: Operation,
        is_free: bool,
        result: &Result<Success, Failure>,
    ) -> Result<ReportedPart, Error> {
        let result = match result {
            Ok(success) => Ok(Content {
                bytes: self.results.get(success).await?,
                file_type: success.file().map(|(_, file_type)| file_type),
            }),
            Err(failure) => Err(failure.clone()),
        };
        Ok(ReportedPart { operation, cached: is_free && result.is_ok(), result })
    }
}
