use std::sync::Arc;

use clap::Parser;
use fetchonce_render::{Chromium, answer};
use fetchonce_shared::net::fetch::Fetcher;
use fetchonce_shared::net::rendering::Invocation;
use fetchonce_shared::settings::Settings;
use lambda_runtime::{LambdaEvent, service_fn};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    fetchonce_shared::logging::as_json();
    let settings = Settings::try_parse_from(["bootstrap"])?;
    let renderer = |settings: &Settings| Chromium::new(settings, Arc::new(Fetcher::new(settings)?));
    let direct = renderer(&settings)?;
    let handler = service_fn(async |event: LambdaEvent<Invocation>| {
        // A visit with the proxy has a browser of its own, so nothing keeps the password afterwards.
        let proxied = event
            .payload
            .proxy
            .clone()
            .map(|proxy| renderer(&settings.clone().with_residential_proxy(proxy)));
        let proxied = proxied.transpose()?;
        answer(proxied.as_ref().unwrap_or(&direct), event.payload).await.map_err(lambda_runtime::Error::from)
    });
    lambda_runtime::run(handler).await.map_err(anyhow::Error::from_boxed)
}
