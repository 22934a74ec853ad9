//! The back ends on AWS: DynamoDB, SQS and S3.

mod dynamodb;
mod item;
mod s3;
mod secret;
mod sqs;

use std::time::Duration;

pub use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
pub use dynamodb::DynamoTable;
pub use s3::S3Blobs;
pub use secret::Secret;
pub use sqs::SqsQueue;

use super::Error;

/// The SDK's settings from the environment, with a timeout on every call.
pub async fn config(endpoint: Option<&str>) -> SdkConfig {
    let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
    let loader = aws_config::defaults(BehaviorVersion::latest());
    endpoint
        .into_iter()
        .fold(loader, ConfigLoader::endpoint_url)
        .http_client(http.build_https())
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(50)))
        .timeout_config(timeouts(Duration::from_secs(2), Duration::from_secs(5)))
        .load()
        .await
}

fn timeouts(attempt: Duration, in_all: Duration) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(2))
        .operation_attempt_timeout(attempt)
        .operation_timeout(in_all)
        .build()
}

/// An SDK error with its causes, which its own `Display` leaves out.
pub fn describe(error: impl std::error::Error + Send + Sync + 'static) -> String {
    format!("{:#}", anyhow::Error::new(error))
}

pub fn unavailable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Unavailable(describe(error))
}
