//! A request's body and query, as fields.

use axum::body::Body;
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::Value;

use super::ApiError;
use crate::model::Fields;

const MAX_BODY: usize = 256 * 1024;

/// Reads a body as a JSON object, whatever its `Content-Type`. `None` if it is blank.
pub async fn body_fields(body: Body) -> Result<Option<Fields>, ApiError> {
    let bytes = match Limited::new(body, MAX_BODY).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => {
            let message = "The request body is over the limit of 256 KiB.";
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message));
        }
        Err(_) => return Err(ApiError::not_json("it was cut short")),
    };
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if json.trim_ascii().is_empty() {
        return Ok(None);
    }
    match serde_json::from_slice(json) {
        Ok(Value::Object(map)) => Ok(Some(Fields::new(map))),
        Ok(_) => Err(ApiError::not_json("it is another kind of JSON value")),
        Err(error) => Err(ApiError::not_json(&error.to_string())),
    }
}

pub fn query_fields(query: Option<&str>) -> Fields {
    let pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned();
    Fields::new(pairs.map(|(key, value)| (key, value.into())).collect())
}
