//! The operator's token, as Secrets Manager holds it.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_sdk_secretsmanager::Client;
use fetchonce_shared::Error;
use fetchonce_shared::backend::aws::{SdkConfig, unavailable};
use tokio::sync::Mutex;

use crate::Operator;

/// A changed secret is in force this soon, with no new deployment.
const CACHE_LIFE: Duration = Duration::from_secs(4);

pub struct SecretToken {
    client: Client,
    id: String,
    cached: Mutex<Option<(SystemTime, String)>>,
}

impl SecretToken {
    pub fn new(sdk: &SdkConfig, id: String) -> Self {
        Self { client: Client::new(sdk), id, cached: Mutex::default() }
    }
}

#[async_trait]
impl Operator for SecretToken {
    async fn token(&self) -> Result<Option<String>, Error> {
        let mut cached = self.cached.lock().await;
        if cached.as_ref().is_none_or(|(asked_at, _)| !asked_at.elapsed().is_ok_and(|age| age < CACHE_LIFE)) {
            let asked_at = SystemTime::now();
            let secret =
                self.client.get_secret_value().secret_id(&self.id).send().await.map_err(unavailable)?;
            *cached = secret.secret_string.map(|token| (asked_at, token));
        }
        Ok(cached.as_ref().map(|(_, token)| token.clone()))
    }
}
