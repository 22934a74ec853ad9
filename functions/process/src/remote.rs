//! The `render` function, called through Lambda.

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_lambda::config::retry::RetryConfig;
use aws_sdk_lambda::config::timeout::TimeoutConfig;
use fetchonce_shared::backend::Blobs;
use fetchonce_shared::backend::aws::{S3Blobs, SdkConfig};
use fetchonce_shared::ids::{Entropy, SystemEntropy};
use fetchonce_shared::model::{Failure, Reason};
use fetchonce_shared::net::rendering::{
    Capture, Invocation, LARGEST_PAYLOAD, RenderRequest, Renderer, Reply,
};
use tokio::time::sleep;

/// Longer than `process` and `render` can run.
const UPLOAD_TIME: Duration = Duration::from_mins(30);

pub struct RenderFunction {
    client: aws_sdk_lambda::Client,
    name: String,
    bucket: S3Blobs,
}

impl RenderFunction {
    pub fn new(sdk: &SdkConfig, name: String, bucket: String) -> Self {
        // The function keeps to the page's time, and a retry after a lost reply would visit twice.
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(2))
            .disable_operation_timeout()
            .disable_operation_attempt_timeout()
            .disable_read_timeout();
        let config = aws_sdk_lambda::config::Builder::from(sdk)
            .timeout_config(timeouts.build())
            .retry_config(RetryConfig::disabled());
        Self {
            client: aws_sdk_lambda::Client::from_conf(config.build()),
            name,
            bucket: S3Blobs::new(sdk, bucket),
        }
    }

    async fn call(&self, mut request: RenderRequest) -> anyhow::Result<Result<Capture, Failure>> {
        let key = SystemEntropy.secret("renders/");
        // The browser fetches a page again if it is too large to send.
        if request.fetched.iter().map(|page| page.bytes.len()).sum::<usize>() > LARGEST_PAYLOAD * 2 / 3 {
            request.fetched.pop();
        }
        let upload_url = self.bucket.upload_url(&key, UPLOAD_TIME).await?.parse()?;
        let invocation = Invocation { request, upload_url };
        let answer = loop {
            match self
                .client
                .invoke()
                .function_name(&self.name)
                .payload(serde_json::to_vec(&invocation)?.into())
                .send()
                .await
            {
                // A burst waits its turn, as it does for a tab on one machine.
                Err(error)
                    if error.as_service_error().is_some_and(|error| {
                        error.is_too_many_requests_exception() || error.is_resource_not_ready_exception()
                    }) =>
                {
                    sleep(Duration::from_millis(200 + SystemEntropy.below(800))).await;
                }
                answer => break answer?,
            }
        };
        let payload = answer.payload.unwrap_or_default().into_inner();
        if answer.function_error.is_some() {
            tracing::error!(
                cause = format!("{:.500}", String::from_utf8_lossy(&payload)),
                "the render function died"
            );
            return Ok(Err(Failure::shortage()));
        }
        Ok(match serde_json::from_slice(&payload)? {
            Reply::Done(result) => result,
            Reply::Uploaded => Ok(serde_json::from_slice(&self.bucket.get(&key).await?.unwrap_or_default())?),
        })
    }
}

#[async_trait]
impl Renderer for RenderFunction {
    async fn render(&self, request: RenderRequest) -> Result<Capture, Failure> {
        self.call(request).await.unwrap_or_else(|error| {
            tracing::error!(cause = format!("{error:#}"), "the render function failed");
            Err(Failure::new(
                Reason::BrowserUnavailable,
                "The render function failed. The log of the process function says why.",
            ))
        })
    }
}
