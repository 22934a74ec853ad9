//! From a request's body, query and headers to a submission that cannot be invalid.

use std::time::Duration;

use axum::http::HeaderMap;
use fetchonce_shared::accounts::Project;
use fetchonce_shared::clock::DAY;
use fetchonce_shared::http::{ApiError, labels_header};
use fetchonce_shared::ledger::Submission;
use fetchonce_shared::model::{Field, Fields};
use fetchonce_shared::model::{Invalid, Labels, Operation, Work};
use url::Url;

const DEFAULT_MAX_AGE: Duration = DAY.saturating_mul(7);
const MAX_LABELS: usize = 16;
const MAX_LABEL_KEY: usize = 40;
const MAX_LABEL_VALUE: usize = 256;
const MAX_LABELS_HEADER: usize = 4096;

pub struct Params {
    pub submission: Submission,
    pub sync: bool,
}

impl Params {
    pub fn parse(
        operation: Operation,
        body: Option<Fields>,
        mut query: Fields,
        headers: &HeaderMap,
        project: &Project,
    ) -> Result<Self, ApiError> {
        let names = ["url", "sync", "max_age", "report_to"];
        let in_query = names.map(|name| query.take(name));
        let mut body = match body {
            Some(body) => body,
            None if in_query.iter().any(Option::is_some) => Fields::default(),
            None => return Err(ApiError::not_json("it is empty")),
        };
        let mut in_body = names.map(|name| body.take(name)).into_iter();
        let [url, sync, max_age, report_to] = in_query.map(|field| in_body.next().flatten().or(field));
        query.finish("the query string, which takes url, sync, max_age and report_to")?;

        let labels = body.take("labels");
        let url = url.ok_or_else(|| ApiError::invalid("invalid_url", "url is required."))?;
        let url = url.address().map_err(|error| ApiError::invalid("invalid_url", error.0))?;
        let (work, operations) = Work::read(operation, url, body)?;
        let sync = sync.map(Field::boolean).transpose()?.unwrap_or(false);
        let endpoint = match &report_to {
            _ if sync => None,
            Some(field) => Some(endpoint(field)?),
            None => project.default_webhook_url.clone(),
        };
        let submission = Submission {
            work,
            operations,
            max_age: max_age.as_ref().map_or(Ok(DEFAULT_MAX_AGE), self::max_age)?,
            labels: labels
                .map(self::labels)
                .transpose()
                .map_err(|error| ApiError::invalid("invalid_labels", error.0))?
                .unwrap_or_default(),
            report_to: report_to.map(|field| field.value.to_string()),
            endpoint,
            idempotency_key: idempotency_key(headers)?,
        };
        Ok(Self { submission, sync })
    }
}

/// URLpipe's clients know this refusal by an `error` that is a sentence starting `report_to`.
fn endpoint(field: &Field) -> Result<Url, ApiError> {
    field.address().map_err(|Invalid(sentence)| ApiError::invalid(&sentence, &sentence))
}

fn max_age(field: &Field) -> Result<Duration, ApiError> {
    let age = match field.number() {
        Some(seconds) => {
            (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        None => match humantime::parse_duration(&field.spelling()) {
            Err(humantime::DurationError::NumberOverflow) => Some(Duration::MAX),
            parsed => parsed.ok(),
        },
    };
    age.map(|age| age.min(Submission::LONGEST_MAX_AGE)).ok_or_else(|| {
        let complaint = "must be 0 or more seconds, or a time such as 30m, 2h, 3d or \"2 weeks\"";
        ApiError::invalid("invalid_max_age", field.refuse(complaint).0)
    })
}

fn labels(field: Field) -> Result<Labels, Invalid> {
    let refuse = |limit: String| Invalid(format!("labels may {limit}."));
    let mut labels = Labels::default();
    for (key, field) in field.object()?.into_entries() {
        if !(1..=MAX_LABEL_KEY).contains(&key.chars().count()) {
            return Err(field.refuse(&format!("must have a key of 1 to {MAX_LABEL_KEY} characters")));
        }
        let value = field.text()?;
        if value.chars().count() > MAX_LABEL_VALUE {
            return Err(field.refuse(&format!("must be at most {MAX_LABEL_VALUE} characters long")));
        }
        labels.0.insert(key, value.to_owned());
        if labels.0.len() > MAX_LABELS {
            return Err(refuse(format!("have at most {MAX_LABELS} keys")));
        }
    }
    if labels_header(&labels).len() > MAX_LABELS_HEADER {
        return Err(refuse(format!("take at most 4 KiB ({MAX_LABELS_HEADER} bytes) as the X-Labels header")));
    }
    Ok(labels)
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, ApiError> {
    let mut sent = headers.get_all("idempotency-key").iter();
    let Some(first) = sent.next() else { return Ok(None) };
    let refuse =
        |rule| ApiError::invalid("invalid_idempotency_key", format!("Idempotency-Key must be {rule}."));
    if sent.any(|other| other != first) {
        return Err(refuse("sent once"));
    }
    let key = first.to_str().ok();
    let key =
        key.filter(|key| (1..=255).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic()));
    key.map(|key| Some(key.to_owned()))
        .ok_or_else(|| refuse("1 to 255 printable ASCII characters without spaces"))
}

#[cfg(test)]
mod tests;
