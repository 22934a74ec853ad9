use std::sync::Arc;

use fetchonce_admin::{Operator, SecretToken, routes};
use fetchonce_shared::lambda::{Function, serve_http};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let function = Function::start().await?;
    let operator: Arc<dyn Operator> =
        match (&function.service.settings.admin_token, &function.admin_token_secret) {
            (None, Some(id)) => Arc::new(SecretToken::new(&function.sdk, id.clone())),
            (token, _) => Arc::new(token.clone()),
        };
    serve_http(&function, routes(operator)).await
}
