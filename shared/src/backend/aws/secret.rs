//! A secret in Secrets Manager.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use tokio::sync::Mutex;

use super::{SdkConfig, describe, unavailable};
use crate::Error;

pub struct Secret {
    client: Client,
    id: String,
    /// A changed secret is in force this soon, with no new deployment.
    cache_life: Duration,
    cached: Mutex<Option<(SystemTime, String)>>,
}

impl Secret {
    pub fn new(sdk: &SdkConfig, id: &str, cache_life: Duration) -> Self {
        Self { client: Client::new(sdk), id: id.into(), cache_life, cached: Mutex::default() }
    }

    /// [`Error::Damaged`] if it is gone, has no text, or may not be read.
    pub async fn value(&self) -> Result<String, Error> {
        let (mut cached, asked_at) = (self.cached.lock().await, SystemTime::now());
        if let Some((_, value)) =
            cached.as_ref().filter(|(at, _)| at.elapsed().is_ok_and(|age| age < self.cache_life))
        {
            return Ok(value.clone());
        }
        let secret = self.client.get_secret_value().secret_id(&self.id).send().await.map_err(|error| {
            let is_refusal = error.raw_response().is_some_and(|response| response.status().is_client_error());
            if is_refusal && error.code() != Some("ThrottlingException") {
                Error::Damaged(describe(error))
            } else {
                unavailable(error)
            }
        })?;
        let text = secret.secret_string.ok_or_else(|| Error::Damaged("a secret has no text".into()))?;
        Ok(cached.insert((asked_at, plain(text))).1.clone())
    }
}

/// The console stores a pair of a key and a value unless it is told otherwise.
fn plain(text: String) -> String {
    let pairs = serde_json::from_str::<BTreeMap<String, String>>(&text).ok().filter(|pairs| pairs.len() == 1);
    pairs.and_then(|pairs| pairs.into_values().next()).unwrap_or(text).trim().to_owned()
}
