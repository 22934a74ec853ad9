use std::sync::Arc;

use fetchonce_process::convert::{own_program, serve_if_child};
use fetchonce_process::{RenderFunction, WebVisitor, Worker};
use fetchonce_shared::lambda::{Function, serve_queue};
use fetchonce_shared::net::fetch::Fetcher;
use fetchonce_shared::net::rendering::Renderer;

fn main() -> anyhow::Result<()> {
    serve_if_child();
    serve()
}

#[tokio::main]
async fn serve() -> anyhow::Result<()> {
    let Function { service, sdk, bucket, render_function, .. } = Function::start().await?;
    let renderer =
        render_function.map(|name| Arc::new(RenderFunction::new(&sdk, name, bucket)) as Arc<dyn Renderer>);
    let fetcher = Arc::new(Fetcher::new(&service.settings)?);
    let visitor = WebVisitor::new(&service.settings, fetcher, renderer, own_program()?)?;
    serve_queue(&Worker::new(service, Arc::new(visitor))).await
}
