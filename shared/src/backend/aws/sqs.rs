use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;

use super::unavailable;
use crate::Error;
use crate::backend::{Message, Queue};

const LONGEST_DELAY_SECONDS: u128 = 900;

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
