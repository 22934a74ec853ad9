//! Running a handler on AWS Lambda.

mod http;
mod sqs;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::Parser;
pub use http::serve_http;
use lambda_runtime::{Context, LambdaEvent, service_fn};
use serde::Serialize;
use serde::de::IgnoredAny;
pub use sqs::serve_queue;
use tokio::time::Instant;

use crate::backend::aws::{self, DynamoTable, S3Blobs, SdkConfig, SqsQueue};
use crate::clock::SystemClock;
use crate::ids::SystemEntropy;
use crate::settings::Settings;
use crate::{Backends, Service, logging, metrics};

/// The stack's own resources, which `template.yaml` names in the environment.
#[derive(Parser)]
struct Environment {
    #[arg(long, env = "FETCHONCE_STACK")]
    stack: String,
    #[arg(long, env = "FETCHONCE_TABLE")]
    table: String,
    #[arg(long, env = "FETCHONCE_BUCKET")]
    bucket: String,
    #[arg(long, env = "FETCHONCE_JOBS_QUEUE")]
    jobs_queue: String,
    #[arg(long, env = "FETCHONCE_DELIVERIES_QUEUE")]
    deliveries_queue: String,
    #[arg(long, env = "FETCHONCE_STREAMING", default_value = "true", action = clap::ArgAction::Set)]
    streaming: bool,
    #[arg(long, env = "FETCHONCE_ADMIN_TOKEN_SECRET")]
    admin_token_secret: Option<String>,
    #[arg(long, env = "FETCHONCE_RENDER_FUNCTION")]
    render_function: Option<String>,
    #[arg(long, env = "FETCHONCE_AWS_ENDPOINT")]
    aws_endpoint: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// A function's surroundings, set up once for each cold start.
pub struct Function {
    pub service: Arc<Service>,
    pub sdk: SdkConfig,
    /// The Secrets Manager secret that holds the operator's token.
    pub admin_token_secret: Option<String>,
    pub bucket: String,
    pub render_function: Option<String>,
    pub streaming: bool,
}

impl Function {
    pub async fn start() -> anyhow::Result<Self> {
        logging::as_json();
        let environment = Environment::try_parse_from(["bootstrap"])?;
        metrics::publish_as(environment.stack);
        let sdk = aws::config(environment.aws_endpoint.as_deref().filter(|url| !url.is_empty())).await;
        let backends = Backends {
            table: Arc::new(DynamoTable::new(&sdk, environment.table)),
            blobs: Arc::new(S3Blobs::new(&sdk, environment.bucket.clone())),
            runs: Arc::new(SqsQueue::new(&sdk, environment.jobs_queue)),
            deliveries: Arc::new(SqsQueue::new(&sdk, environment.deliveries_queue)),
            clock: Arc::new(SystemClock),
            entropy: Arc::new(SystemEntropy),
        };
        Ok(Self {
            service: Service::new(environment.settings, backends),
            sdk,
            admin_token_secret: environment.admin_token_secret,
            bucket: environment.bucket,
            render_function: environment.render_function.filter(|name| !name.is_empty()),
            streaming: environment.streaming,
        })
    }
}

/// Runs `task` for each scheduled event, and tells it when to stop.
pub async fn serve_schedule<T: Serialize>(
    task: impl AsyncFn(Instant) -> anyhow::Result<T>,
) -> anyhow::Result<()> {
    let handler = service_fn(async |event: LambdaEvent<IgnoredAny>| {
        let done = task(before_deadline(&event.context, Duration::from_secs(2))).await;
        done.map_err(lambda_runtime::Error::from)
    });
    lambda_runtime::run(handler).await.map_err(anyhow::Error::from_boxed)
}

/// The moment `margin` before Lambda would end the invocation.
fn before_deadline(context: &Context, margin: Duration) -> Instant {
    let left = context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
    Instant::now() + left.saturating_sub(margin)
}
