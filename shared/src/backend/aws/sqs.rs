use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::MessageSystemAttributeName::MessageGroupId;

use super::unavailable;
use crate::Error;
use crate::backend::{Inbox, Message, Queue, Received};

const LONGEST_DELAY_SECONDS: u128 = 900;

/// SQS goes on serving a poll that was dropped, and what it gives that one is late. So polls are short.
const POLL_SECONDS: i32 = 1;

pub struct SqsQueue {
    client: Client,
    url: String,
}

impl SqsQueue {
    pub fn new(sdk: &SdkConfig, url: String) -> Self {
        Self { client: Client::new(sdk), url }
    }
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send(&self, message: Message) -> Result<(), Error> {
        let delay = message.delay.as_millis().div_ceil(1000).min(LONGEST_DELAY_SECONDS);
        let call = self.client.send_message().queue_url(&self.url).message_body(message.body);
        // On a standard queue, a group makes SQS fair between tenants.
        let call = call.delay_seconds(delay as i32).message_group_id(message.tenant);
        call.send().await.map(drop).map_err(unavailable)
    }
}

#[async_trait]
impl Inbox for SqsQueue {
    async fn receive(&self) -> Result<Vec<Received>, Error> {
        let call = self
            .client
            .receive_message()
            .queue_url(&self.url)
            .max_number_of_messages(10)
            .visibility_timeout(1);
        let call = call.wait_time_seconds(POLL_SECONDS).message_system_attribute_names(MessageGroupId);
        let messages = call.send().await.map_err(unavailable)?.messages.unwrap_or_default();
        let received = messages.into_iter().map(|message| Received {
            body: message.body.unwrap_or_default(),
            tenant: message.attributes.unwrap_or_default().remove(&MessageGroupId).unwrap_or_default(),
            receipt: message.receipt_handle.unwrap_or_default(),
        });
        Ok(received.collect())
    }

    async fn delete(&self, receipt: &str) -> Result<(), Error> {
        let call = self.client.delete_message().queue_url(&self.url).receipt_handle(receipt);
        call.send().await.map(drop).map_err(unavailable)
    }
}
