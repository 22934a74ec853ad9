//! One POST to an endpoint.

use async_trait::async_trait;
use fetchonce_shared::net::egress::{Egress, EgressError};
use fetchonce_shared::settings::Settings;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use url::Url;

pub struct WebhookRequest {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

/// Why an endpoint gave no status, in words for the log of attempts.
pub enum SendError {
    Refused(String),
    Failed(String),
    /// We lacked a descriptor or memory, and the endpoint was not asked.
    Shortage,
}

#[async_trait]
pub trait WebhookClient: Send + Sync {
    /// Returns the endpoint's HTTP status.
    async fn post(&self, request: WebhookRequest) -> Result<u16, SendError>;
}

pub struct HttpWebhookClient(Egress);

impl HttpWebhookClient {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        Egress::new(settings).map(Self)
    }
}

#[async_trait]
impl WebhookClient for HttpWebhookClient {
    async fn post(&self, webhook: WebhookRequest) -> Result<u16, SendError> {
        let mut request = Request::new(Method::POST, webhook.url);
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in webhook.headers {
            request.headers_mut().insert(name, value.try_into().expect("signatures are ASCII"));
        }
        *request.body_mut() = Some(webhook.body.into());
        match self.0.send(request).await {
            // The body is never read, so one without end costs nothing.
            Ok(response) => Ok(response.status().as_u16()),
            Err(EgressError::Transport(error)) => {
                let cause = anyhow::Error::new(error).root_cause().to_string();
                Err(SendError::Failed(format!("The endpoint could not be reached: {cause:.200}.")))
            }
            Err(EgressError::Shortage) => Err(SendError::Shortage),
            Err(unknown @ EgressError::Unresolved) => Err(SendError::Failed(unknown.to_string())),
            Err(refusal) => Err(SendError::Refused(refusal.to_string())),
        }
    }
}
