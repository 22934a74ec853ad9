use std::sync::Arc;

use fetchonce_process::{DeployedVisitor, Worker};
use fetchonce_shared::lambda::{Function, serve_queue};

fn main() -> anyhow::Result<()> {
    fetchonce_process::convert::serve_if_child();
    serve()
}

#[tokio::main]
async fn serve() -> anyhow::Result<()> {
    let function = Function::start().await?;
    let worker = Worker::new(function.service.clone(), Arc::new(DeployedVisitor::new(&function)?));
    serve_queue(&function, &function.stack.runs_queue, &worker).await
}
