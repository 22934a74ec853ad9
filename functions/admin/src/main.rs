use std::sync::Arc;
use std::time::Duration;

use fetchonce_admin::{Operator, routes};
use fetchonce_shared::backend::aws::Secret;
use fetchonce_shared::lambda::{Function, if_set, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let function = Function::start().await?;
    let operator: Arc<dyn Operator> =
        match (&function.service.settings.admin_token, if_set(&function.stack.admin_token_secret)) {
            (None, Some(id)) => Arc::new(Secret::new(&function.sdk, id, Duration::from_secs(4))),
            (token, _) => Arc::new(token.clone()),
        };
    serve_http(&function, routes(operator)).await
}
