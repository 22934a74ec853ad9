use std::sync::Arc;

use fetchonce_process::{RenderFunction, WebVisitor, Worker};
use fetchonce_shared::lambda::{Function, serve_queue};
use fetchonce_shared::net::fetch::Fetcher;
use fetchonce_shared::net::rendering::Renderer;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Function { service, sdk, bucket, render_function, .. } = Function::start().await?;
    let renderer =
        render_function.map(|name| Arc::new(RenderFunction::new(&sdk, name, bucket)) as Arc<dyn Renderer>);
    let visitor = WebVisitor::new(&service.settings, Arc::new(Fetcher::new(&service.settings)?), renderer)?;
    serve_queue(&Worker::new(service, Arc::new(visitor))).await
}
