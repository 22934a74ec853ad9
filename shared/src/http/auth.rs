use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};

use super::ApiError;
use crate::Service;
use crate::accounts::Caller;

/// The holder of a valid API key. As a handler's first argument, it is checked before all else.
pub struct Authenticated(pub Arc<Caller>);

impl FromRequestParts<Arc<Service>> for Authenticated {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, ApiError> {
        let refused = |message| ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message);
        let key = bearer(&parts.headers)
            .ok_or_else(|| refused("Send a project's API key as `Authorization: Bearer <key>`."))?;
        let caller = service.accounts.caller(key).await?;
        caller.map(Self).ok_or_else(|| refused("This API key is unknown, or has been revoked."))
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim_start())
}
