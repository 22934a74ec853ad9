//! Queue messages. Losing one only delays its work until the next sweep.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::{DeliveryId, Ledger, Run, v1};
use crate::backend::{Message, Queue};
use crate::ids::{OrgId, RunId, digest};
use crate::store::{Versioned, encode};

/// What a queue message asks for.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Run(RunId),
    Delivery(DeliveryId),
}

impl Versioned for Task {
    const VERSION: u32 = 2;

    fn upgrade(_: u32, stored: &str) -> serde_json::Result<Self> {
        v1::task(stored)
    }
}

impl Ledger {
    pub(super) async fn enqueue_run(&self, org: &OrgId, run: &RunId, url: &Url, delay: Duration) {
        let message = Message {
            body: encode(&Task::Run(run.clone())),
            delay,
            tenant: org.to_string(),
            targets: vec![url.authority().to_owned()],
        };
        send(&*self.runs, message).await;
    }

    pub(super) async fn enqueue_again(&self, run: &Run) {
        self.enqueue_run(&run.org, &run.id, &run.work.visit.url, run.wait_left(self.now())).await;
    }

    pub(super) async fn enqueue_delivery(
        &self,
        org: &OrgId,
        id: &DeliveryId,
        endpoint: &Url,
        delay: Duration,
    ) {
        let targets = vec![digest(&endpoint[..Position::AfterPath]), endpoint.authority().to_owned()];
        let message =
            Message { body: encode(&Task::Delivery(id.clone())), delay, tenant: org.to_string(), targets };
        send(&*self.deliveries, message).await;
    }
}

async fn send(queue: &dyn Queue, message: Message) {
    if let Err(error) = queue.send(message).await {
        tracing::warn!(%error, "a message was not queued; the sweep will send it");
    }
}
