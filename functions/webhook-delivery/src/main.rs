use std::sync::Arc;

use fetchonce_shared::lambda::{Function, serve_queue};
use fetchonce_webhook_delivery::{HttpWebhookClient, Mailer, Sender, SesMailer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let function = Function::start().await?;
    let Function { service, sdk, stack } = &function;
    let client = Arc::new(HttpWebhookClient::new(&service.settings)?);
    let from = service.settings.mail_from.clone();
    let mailer = from.map(|from| Arc::new(SesMailer::new(sdk, from)) as Arc<dyn Mailer>);
    serve_queue(&function, &stack.deliveries_queue, &Sender::new(service.clone(), client, mailer)).await
}
