//! What the admin calls have in common on the way in and out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fetchonce_shared::Service;
use fetchonce_shared::http::{ApiError, body_fields, json_response};
use fetchonce_shared::model::{Field, Fields, Invalid};
use fetchonce_shared::store::Listing;
use serde::Serialize;
use serde_json::{Value, json};

use crate::views::List;

const MAX_NAME: usize = 200;
const MAX_CURSOR: usize = 100;
/// Sums of limits stay exact, in JavaScript too.
const MAX_LIMIT: i64 = 1_000_000_000_000;

pub type Reply = Result<Response, ApiError>;
pub type WithService = State<Arc<Service>>;

pub fn ok(body: &impl Serialize) -> Reply {
    Ok(json_response(body))
}

pub fn created(body: &impl Serialize) -> Reply {
    Ok((StatusCode::CREATED, json_response(body)).into_response())
}

pub fn listed(page: Listing<impl Serialize>) -> Reply {
    ok(&List { items: page.items, next_cursor: page.next_cursor })
}

pub async fn fields(body: Body) -> Result<Fields, ApiError> {
    Ok(body_fields(body).await?.unwrap_or_default())
}

/// Takes the cursor, which must be all that is left of `query`.
pub fn cursor(mut query: Fields) -> Result<Option<String>, ApiError> {
    let cursor = query.read("cursor", |field| {
        let text = field.text()?;
        let valid =
            text.len() <= MAX_CURSOR && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        valid.then(|| text.to_owned()).ok_or_else(|| field.refuse("must be a next_cursor of this list"))
    })?;
    query.finish("this list")?;
    Ok(cursor.filter(|cursor| !cursor.is_empty()))
}

pub fn name(field: Field) -> Result<String, Invalid> {
    let name = field.text()?.trim();
    if !(1..=MAX_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(field.refuse(&format!("must be 1 to {MAX_NAME} characters on one line")));
    }
    Ok(name.to_owned())
}

pub fn name_schema() -> Value {
    json!({"type": "string", "minLength": 1, "maxLength": MAX_NAME})
}

pub fn required(name: Option<&String>) -> Result<String, ApiError> {
    name.cloned().ok_or_else(|| ApiError::invalid_options("name is required."))
}

/// Reads a setting that a null clears: `None` leaves it, and `Some(None)` clears it.
pub fn clearable<T>(
    fields: &mut Fields,
    key: &str,
    read: impl FnOnce(Field) -> Result<T, Invalid>,
) -> Result<Option<Option<T>>, Invalid> {
    fields.take_nullable(key).map(|field| field.map(read).transpose()).transpose()
}

pub fn limit(field: Field) -> Result<i64, Invalid> {
    field.integer(0..=MAX_LIMIT)
}

pub fn limit_schema() -> Value {
    json!({"type": ["integer", "null"], "minimum": 0, "maximum": MAX_LIMIT, "description": "Null is unlimited."})
}

pub fn set<T: Clone>(setting: &mut T, change: &Option<T>) {
    if let Some(value) = change {
        *setting = value.clone();
    }
}
