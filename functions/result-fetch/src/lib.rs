//! `GET /result/:token`, and the links to screenshots and PDFs that need no key.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{RawQuery, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use fetchonce_shared::Service;
use fetchonce_shared::http::{
    Answer, ApiError, Authenticated, Cutoff, Path, Routes, Unfinished, query_fields,
};
use fetchonce_shared::model::{Field, Invalid};

const LONGEST_WAIT_SECONDS: f64 = 60.0;

pub fn routes() -> Routes {
    Routes::new().route("/result/{token}", get(result)).route("/files/{name}", get(file))
}

async fn result(
    Authenticated(caller): Authenticated,
    State(service): State<Arc<Service>>,
    Path(token): Path<String>,
    RawQuery(query): RawQuery,
    cutoff: Cutoff,
) -> Result<Response, ApiError> {
    let mut query = query_fields(query.as_deref());
    let wait = query.read("wait", wait)?.unwrap_or_default();
    let envelope = query.read("envelope", Field::boolean)?.unwrap_or(false);
    query.finish("GET /result, which takes wait and envelope")?;

    let report = service.collect(&caller, &token, cutoff.after(wait)).await?;
    Ok(if envelope { Answer(&report).enveloped()? } else { Answer(&report).bare(Unfinished::Processing) })
}

/// The name is the secret.
async fn file(State(service): State<Arc<Service>>, Path(name): Path<String>) -> Result<Response, ApiError> {
    let gone = || ApiError::not_found("There is no such file. A link lasts as long as its result.");
    let (file_type, bytes) = service.results.file(&name).await?.ok_or_else(gone)?;
    let headers = [
        (CONTENT_TYPE, file_type.media_type()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "private, max-age=86400, immutable"),
    ];
    Ok((headers, bytes).into_response())
}

fn wait(field: Field) -> Result<Duration, Invalid> {
    let seconds = field.number().filter(|seconds| *seconds >= 0.0);
    let seconds = seconds.ok_or_else(|| field.refuse("must be a number of seconds from 0 to 60"))?;
    Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT_SECONDS)))
}
