use anyhow::Context;
use fetchonce_shared::lambda::{Function, serve_schedule};
use fetchonce_sweep::sweep;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let function = Function::start().await?;
    serve_schedule(async |deadline| {
        let swept = tokio::time::timeout_at(deadline, sweep(&function.service)).await;
        Ok(swept.context("more is overdue than one sweep can enqueue; the next goes on")??)
    })
    .await
}
