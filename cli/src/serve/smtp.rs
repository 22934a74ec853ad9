use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use fetchonce_shared::settings::Settings;
use fetchonce_webhook_delivery::{Mail, Mailer};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

struct SmtpMailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

pub fn mailer(settings: &Settings) -> anyhow::Result<Option<Arc<dyn Mailer>>> {
    let (Some(url), Some(from)) = (&settings.smtp_url, &settings.mail_from) else { return Ok(None) };
    // The library's own message could quote the password.
    let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(|_| {
        anyhow!("FETCHONCE_SMTP_URL must be like smtp://host:port or smtps://user:password@host")
    })?;
    let from = from.parse().context("FETCHONCE_MAIL_FROM is not a mail address")?;
    Ok(Some(Arc::new(SmtpMailer { transport: transport.build(), from })))
}

#[async_trait]
impl Mailer for SmtpMailer {
    async fn send(&self, mail: Mail) -> anyhow::Result<()> {
        let mut message = Message::builder().from(self.from.clone()).subject(mail.subject).message_id(None);
        for address in mail.to {
            message = message.to(address.parse()?);
        }
        self.transport.send(message.header(ContentType::TEXT_PLAIN).body(mail.text)?).await?;
        Ok(())
    }
}
