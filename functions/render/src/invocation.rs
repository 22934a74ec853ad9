//! An order that arrives as a Lambda event.

use fetchonce_shared::net::egress::tls_config;
use fetchonce_shared::net::rendering::{Invocation, LARGEST_PAYLOAD, Renderer, Reply};

use crate::Chromium;

pub async fn answer(renderer: &Chromium, invocation: Invocation) -> anyhow::Result<Reply> {
    let capture = match renderer.render(invocation.request).await {
        Ok(capture) => capture,
        failed => return Ok(Reply::Done(failed)),
    };
    let json = serde_json::to_vec(&capture)?;
    if json.len() <= LARGEST_PAYLOAD {
        return Ok(Reply::Done(Ok(capture)));
    }
    // The link comes from `process` and not from a caller, so the egress guard does not apply.
    let client =
        reqwest::Client::builder().no_proxy().tls_backend_preconfigured(tls_config(None)?).build()?;
    let sent = client.put(invocation.upload_url).body(json).send().await;
    sent.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;
    Ok(Reply::Uploaded)
}
