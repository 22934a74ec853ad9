//! Pages that `fetchonce doctor` has a deployment fetch from itself.
//!
//! A fetch carries no token, so the path has the id of a live API key instead. Whoever knows one
//! can already ask for waits as long and results as large.

use std::time::Duration;

use axum::extract::State;
use axum::response::Html;
use fetchonce_shared::Service;
use fetchonce_shared::http::{ApiError, Cutoff, Path};

use crate::wire::WithService;

const LINE: &str = "One of many lines that make this page larger than a buffered answer.\n";
const LARGE: usize = 7 * 1024 * 1024;

pub async fn slow(
    State(service): WithService,
    Path((key, seconds)): Path<(String, u64)>,
    cutoff: Cutoff,
) -> Result<&'static str, ApiError> {
    admit(&service, &key).await?;
    tokio::time::sleep_until(cutoff.after(Duration::from_secs(seconds.min(60)))).await;
    Ok("This page took its time.\n")
}

/// Only a browser sees its last line.
pub async fn scripted(
    State(service): WithService,
    Path(key): Path<String>,
) -> Result<Html<&'static str>, ApiError> {
    admit(&service, &key).await?;
    Ok(Html(include_str!("probe.html")))
}

pub async fn large(State(service): WithService, Path(key): Path<String>) -> Result<String, ApiError> {
    admit(&service, &key).await?;
    Ok(LINE.repeat(LARGE / LINE.len()))
}

async fn admit(service: &Service, key: &str) -> Result<(), ApiError> {
    let known = service.accounts.credential(key).await?;
    known.map(drop).ok_or_else(|| ApiError::not_found("There is no such key."))
}
