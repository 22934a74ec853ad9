//! Checking a model's answer against what was asked for. Nothing that it says is taken on trust.

use fetchonce_shared::model::{FieldType, Wanted};
use jiff::fmt::temporal::Pieces;
use serde_json::Value;
use url::Url;

/// The JSON in an answer, which may have words around it.
pub fn json_in(answer: &str) -> Result<Value, String> {
    let from_start = &answer[answer.find(['{', '[']).unwrap_or(0)..];
    serde_json::Deserializer::from_str(from_start)
        .into_iter()
        .next()
        .and_then(Result::ok)
        .ok_or_else(|| "it was not JSON".into())
}

/// `value` with exactly the wanted keys, in order, and of the wanted types. A value that can be
/// read in only one way is converted, such as `"12"` for a number; any other is an error.
pub fn conform(value: Value, wanted: &Wanted, page: &Url) -> Result<Value, String> {
    let text = match &value {
        Value::Null => return Ok(Value::Null),
        Value::String(text) if matches!(text.trim(), "" | "null") => return Ok(Value::Null),
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    let number = || text.as_deref()?.parse::<serde_json::Number>().ok();
    let time = || Pieces::parse(text.as_deref()?).ok();
    let conformed = match (wanted.kind, value) {
        (FieldType::Object, Value::Object(mut given)) => {
            if !given.is_empty() && wanted.inner.iter().all(|field| !given.contains_key(&field.name)) {
                return Err("it had none of the keys that were asked for".into());
            }
            let field = |field: &Wanted| {
                Ok((
                    field.name.clone(),
                    conform(given.shift_remove(&field.name).unwrap_or_default(), field, page)?,
                ))
            };
            return wanted
                .inner
                .iter()
                .map(field)
                .collect::<Result<serde_json::Map<_, _>, String>>()
                .map(Value::Object);
        }
        (FieldType::Array, Value::Array(items)) => {
            let item = Wanted { name: format!("an item of {}", wanted.name), ..wanted.inner[0].clone() };
            return items
                .into_iter()
                .map(|given| conform(given, &item, page))
                .filter(|item| item != &Ok(Value::Null))
                .collect();
        }
        (FieldType::Object | FieldType::Array, _) => None,
        (FieldType::String, _) => text.clone().map(Value::from),
        (FieldType::Number, _) => number().map(Value::from),
        (FieldType::Integer, _) => number()
            .and_then(|number| {
                number.as_i64().or(number
                    .as_f64()
                    .filter(|real| real.fract() == 0.0 && real.abs() < 9e15)
                    .map(|real| real as i64))
            })
            .map(Value::from),
        (FieldType::Boolean, _) => {
            text.as_ref().and_then(|text| text.to_lowercase().parse::<bool>().ok()).map(Value::from)
        }
        (FieldType::Date, _) => time().map(|time| time.date().to_string().into()),
        (FieldType::Datetime, _) => time().map(|time| time.to_string().into()),
        (FieldType::Url, Value::String(link)) if !link.trim().contains(' ') || link.contains('/') => page
            .join(link.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .map(|url| String::from(url).into()),
        (FieldType::Email, Value::String(address)) => {
            let address = address.trim().trim_start_matches("mailto:");
            let is_address = address
                .split_once('@')
                .is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !host.contains('@'));
            (is_address && !address.contains(char::is_whitespace)).then(|| address.into())
        }
        (FieldType::Url | FieldType::Email, _) => None,
    };
    let name = if wanted.name.is_empty() { "it" } else { &wanted.name };
    conformed.ok_or_else(|| format!("{name} was not of type {}", wanted.kind.word()))
}
