//! The JSON that a webhook carries, and that `?envelope=true` gives.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use url::Url;

use super::result_body;
use super::words::{cache_word, category_word};
use crate::Error;
use crate::accounts::Org;
use crate::ledger::{Allowance, Ledger, Usage};
use crate::model::{Format, Labels, Operation, Reason};
use crate::service::Report;

#[derive(Serialize, JsonSchema)]
pub struct Envelope<'a> {
    token: &'a str,
    operation: Operation,
    labels: &'a Labels,
    success: bool,
    result: Option<Content<'a>>,
    result_url: Option<&'a str>,
    final_url: Option<&'a str>,
    error: Option<&'a str>,
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
    meta: Meta<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Json(#[schemars(with = "serde_json::Value")] &'a RawValue),
}

#[derive(Serialize, JsonSchema)]
struct Meta<'a> {
    cache: &'a str,
    cache_age: Option<u64>,
    processing_time_ms: Option<u64>,
    quota: Quota<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Quota<'a> {
    category: &'a str,
    cost: i64,
    limit: Limit,
    remaining: Limit,
    overage: i64,
    resets_at: &'a str,
    concurrency_limit: Limit,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Limit {
    Number(i64),
    Word(&'static str),
}

fn limit(limit: Option<i64>) -> Limit {
    limit.map_or(Limit::Word("unlimited"), Limit::Number)
}

/// What `GET /usage` gives.
#[derive(Serialize, JsonSchema)]
pub struct Standing {
    #[serde(flatten)]
    usage: Usage,
    limit: Limit,
    remaining: Limit,
    overage: i64,
    resets_at: String,
    concurrency_limit: Limit,
}

impl Standing {
    pub async fn of(ledger: &Ledger, org: &Org) -> Result<Self, Error> {
        let usage = ledger.usage(org).await?;
        let Allowance { limit: credits, remaining, overage, resets_at, concurrency_limit } =
            Allowance::new(org, usage.used, ledger.now());
        Ok(Self {
            usage,
            limit: limit(credits),
            remaining: limit(remaining),
            overage,
            resets_at,
            concurrency_limit: limit(concurrency_limit),
        })
    }
}

pub fn envelope(report: &Report) -> Result<Vec<u8>, Error> {
    let (Report { status, allowance, file_link, .. }, result) = (report, result_body(report));
    let (request, outcome) = (&status.request, status.outcome.as_ref());
    let spec = request.operation.spec();
    let content = |bytes| match spec.format {
        Format::Markdown | Format::Html | Format::Image | Format::Pdf => {
            str::from_utf8(bytes).ok().map(Content::Text)
        }
        Format::Json => serde_json::from_slice(bytes).ok().map(Content::Json),
    };
    let damaged = || Error::Damaged(format!("the result of {} is damaged", request.run));
    let failure = outcome.and_then(|outcome| outcome.result.as_ref().err());
    let envelope = Envelope {
        token: request.token.as_str(),
        operation: request.operation,
        labels: &request.labels,
        success: status.success().is_some(),
        result: result.as_deref().map(|bytes| content(bytes).ok_or_else(damaged)).transpose()?,
        result_url: file_link.as_deref(),
        final_url: outcome.and_then(|outcome| outcome.final_url()).map(Url::as_str),
        error: failure.map(|failure| failure.error.as_str()),
        reason: failure.map(|failure| failure.reason),
        detail: failure.and_then(|failure| failure.detail.as_deref()),
        meta: Meta {
            cache: cache_word(status),
            cache_age: status.cache_age(),
            processing_time_ms: outcome.map(|outcome| outcome.processing_ms),
            quota: Quota {
                category: category_word(status),
                cost: status.cost(),
                limit: limit(allowance.limit),
                remaining: limit(allowance.remaining),
                overage: allowance.overage,
                resets_at: &allowance.resets_at,
                concurrency_limit: limit(allowance.concurrency_limit),
            },
        },
    };
    Ok(serde_json::to_vec(&envelope).expect("an envelope has only string keys"))
}
