use std::sync::Arc;

use clap::Parser;
use fetchonce_render::{Chromium, answer};
use fetchonce_shared::net::fetch::Fetcher;
use fetchonce_shared::settings::Settings;
use lambda_runtime::{LambdaEvent, service_fn};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    fetchonce_shared::logging::as_json();
    let settings = Settings::try_parse_from(["bootstrap"])?;
    let renderer = Chromium::new(&settings, Arc::new(Fetcher::new(&settings)?))?;
    let handler = service_fn(async |event: LambdaEvent<_>| {
        answer(&renderer, event.payload).await.map_err(lambda_runtime::Error::from)
    });
    lambda_runtime::run(handler).await.map_err(anyhow::Error::from_boxed)
}
