use async_trait::async_trait;
use aws_sdk_sesv2::Client;
use aws_sdk_sesv2::types::{Body, Content, Destination, EmailContent, Message};
use fetchonce_shared::backend::aws::SdkConfig;

use crate::{Mail, Mailer};

pub struct SesMailer {
    client: Client,
    from: String,
}

impl SesMailer {
    pub fn new(sdk: &SdkConfig, from: String) -> Self {
        Self { client: Client::new(sdk), from }
    }
}

#[async_trait]
impl Mailer for SesMailer {
    async fn send(&self, mail: Mail) -> anyhow::Result<()> {
        let content = |text: String| Content::builder().data(text).charset("UTF-8").build();
        let body = Body::builder().text(content(mail.text)?).build();
        let message = Message::builder().subject(content(mail.subject)?).body(body).build();
        let call = self.client.send_email().from_email_address(&self.from);
        let call = call.destination(Destination::builder().set_to_addresses(Some(mail.to)).build());
        call.content(EmailContent::builder().simple(message).build()).send().await?;
        Ok(())
    }
}
