//! A consumer behind an SQS event source.

use std::time::Duration;

use lambda_runtime::{LambdaEvent, service_fn};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Function, before_deadline};
use crate::backend::Consumer;
use crate::backend::aws::SqsQueue;
use crate::service::Intake;

#[derive(Deserialize)]
struct Batch {
    #[serde(rename = "Records")]
    records: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    message_id: String,
    body: Option<String>,
}

/// Works through each batch from the queue at `url`, and reports the messages that failed.
pub async fn serve_queue(function: &Function, url: &str, consumer: &dyn Consumer) -> anyhow::Result<()> {
    let (inbox, name) =
        (SqsQueue::new(&function.sdk, url.into()), url.rsplit('/').next().unwrap_or_default());
    let intake = Intake { consumer, inbox: &inbox, ledger: &function.service.ledger, name };
    let handler = service_fn(async |event: LambdaEvent<Batch>| {
        let records = &event.payload.records;
        let bodies = records.iter().map(|message| message.body.clone().unwrap_or_default()).collect();
        let failed = intake.run(bodies, before_deadline(&event.context, Duration::ZERO)).await;
        let failures: Value =
            failed.into_iter().map(|at| json!({"itemIdentifier": records[at].message_id})).collect();
        Ok::<_, lambda_runtime::Error>(json!({"batchItemFailures": failures}))
    });
    lambda_runtime::run(handler).await.map_err(anyhow::Error::from_boxed)
}
