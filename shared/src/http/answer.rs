//! The answers that describe an admitted request, and their headers.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::words::{cache_word, category_word, labels_header};
use super::{ApiError, envelope, result_body};
use crate::Error;
use crate::model::{Failure, Format};
use crate::service::Report;

pub const JSON: HeaderValue = HeaderValue::from_static("application/json; charset=utf-8");
const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");

pub fn json_response(body: &impl serde::Serialize) -> Response {
    ([(CONTENT_TYPE, JSON)], serde_json::to_vec(body).expect("answers have only string keys")).into_response()
}

/// A report, as URLpipe's clients expect it.
pub struct Answer<'a>(pub &'a Report);

/// What to say of a run that is still open.
#[derive(Clone, Copy)]
pub enum Unfinished {
    Processing,
    TimedOut,
}

impl Answer<'_> {
    /// The receipt for an asynchronous request.
    pub fn accepted(&self) -> Response {
        self.described(json_response(&self.receipt("accepted")))
    }

    /// The bare result, or the failure.
    pub fn bare(&self, unfinished: Unfinished) -> Response {
        let request = &self.0.status.request;
        let failure = self.0.status.outcome.as_ref().map(|outcome| outcome.result.as_ref().err());
        let response = match (failure, result_body(self.0), unfinished) {
            (Some(None), body, _) => {
                let kind = if request.operation.spec().format == Format::Json { JSON } else { TEXT };
                ([(CONTENT_TYPE, kind)], body.unwrap_or_default()).into_response()
            }
            // A scrape whose parts all failed.
            (Some(Some(_)), Some(parts), _) => {
                (StatusCode::UNPROCESSABLE_ENTITY, [(CONTENT_TYPE, JSON)], parts).into_response()
            }
            (Some(Some(failure)), None, _) => {
                (StatusCode::UNPROCESSABLE_ENTITY, json_response(&self.failure(failure))).into_response()
            }
            (None, _, Unfinished::Processing) => {
                (StatusCode::ACCEPTED, json_response(&self.receipt("processing"))).into_response()
            }
            (None, _, Unfinished::TimedOut) => {
                let message = "The wait is over but the work goes on. Collect it at GET /result/:token.";
                let error = ApiError::new(StatusCode::GATEWAY_TIMEOUT, "processing_timeout", message);
                error.with("token", request.token.as_str()).into_response()
            }
        };
        self.described(response)
    }

    /// The webhook's JSON, for a failure too.
    pub fn enveloped(&self) -> Result<Response, Error> {
        if self.0.status.outcome.is_none() {
            return Ok(self.bare(Unfinished::Processing));
        }
        Ok(self.described(([(CONTENT_TYPE, JSON)], envelope(self.0)?).into_response()))
    }

    pub fn receipt(&self, status: &str) -> Value {
        let request = &self.0.status.request;
        json!({"token": request.token, "status": status, "labels": request.labels})
    }

    pub fn failure(&self, failure: &Failure) -> Value {
        let mut body = json!({
            "error": failure.error,
            "token": self.0.status.request.token,
            "reason": failure.reason,
            "target_status": failure.target_status,
        });
        if let Some(detail) = &failure.detail {
            body["detail"] = json!(detail);
        }
        body
    }

    fn described(&self, mut response: Response) -> Response {
        self.add_headers(response.headers_mut());
        response
    }

    fn add_headers(&self, headers: &mut HeaderMap) {
        let Report { status, allowance, replayed, file_link, .. } = self.0;
        let (request, outcome) = (&status.request, status.outcome.as_ref());
        let word = |word| Some(HeaderValue::from_static(word));
        let text = |text: &str| HeaderValue::from_str(text).ok();
        let limit = |limit: Option<i64>| limit.map(HeaderValue::from).or_else(|| word("unlimited"));
        let rendered = status.success().is_some_and(|success| success.rendered);
        let described = [
            ("x-result-token", text(request.token.as_str())),
            ("x-cache", word(cache_word(status))),
            ("x-cache-age", status.cache_age().map(Into::into)),
            ("x-processing-time-ms", outcome.map(|outcome| outcome.processing_ms.into())),
            ("x-quota-cost", Some(status.cost().into())),
            ("x-quota-limit", limit(allowance.limit)),
            ("x-quota-remaining", limit(allowance.remaining)),
            ("x-quota-overage", Some(allowance.overage.into())),
            ("x-quota-reset", text(&allowance.resets_at)),
            ("x-quota-category", word(category_word(status))),
            ("x-concurrency-limit", limit(allowance.concurrency_limit)),
            ("x-labels", text(&labels_header(&request.labels))),
            ("x-final-url", outcome.and_then(|outcome| text(outcome.final_url()?.as_str()))),
            ("x-result-url", file_link.as_deref().and_then(text)),
            ("x-rendered", word(if rendered { "true" } else { "false" })),
            ("idempotent-replayed", word("true").filter(|_| *replayed)),
        ];
        headers.reserve(described.len() + 4);
        for (name, value) in described {
            if let Some(value) = value {
                headers.insert(HeaderName::from_static(name), value);
            }
        }
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
}
