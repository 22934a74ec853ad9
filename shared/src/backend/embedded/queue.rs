//! A queue in memory that is fair between tenants. The table refills it after a restart.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::scheduler::{ConcurrencyLimits, FairScheduler};
use crate::Error;
use crate::backend::{Consumer, Message, Queue};

pub struct LocalQueue(mpsc::UnboundedSender<Message>);

/// The receiving end of a [`LocalQueue`].
pub struct LocalReceiver(mpsc::UnboundedReceiver<Message>);

impl LocalQueue {
    pub fn new() -> (Self, LocalReceiver) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), LocalReceiver(receiver))
    }
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, message: Message) -> Result<(), Error> {
        self.0.send(message).map_err(|_| Error::Stopped("the server is stopping"))
    }

    fn limits_targets(&self) -> bool {
        true
    }
}

impl LocalReceiver {
    /// Feeds `consumer` until `stop` is cancelled, and then waits for the messages in hand, which
    /// `halt` cuts short. A message that fails is left to the sweep.
    pub async fn serve(
        mut self,
        consumer: Arc<dyn Consumer>,
        limits: ConcurrencyLimits,
        stop: CancellationToken,
        halt: CancellationToken,
    ) {
        let (mut scheduler, mut in_hand) = (FairScheduler::new(limits), HashMap::new());
        let (mut tasks, mut delayed) = (JoinSet::new(), JoinSet::new());
        loop {
            let ready = tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(ended) = tasks.join_next_with_id() => {
                    let id = ended.map_or_else(|panic| panic.id(), |(id, ())| id);
                    in_hand.remove(&id).map(|message| scheduler.leave(&message)).unwrap_or_default()
                }
                Some(Ok(message)) = delayed.join_next() => Vec::from_iter(scheduler.join(message)),
                message = self.0.recv() => match message {
                    None => break,
                    Some(message) if message.delay.is_zero() => Vec::from_iter(scheduler.join(message)),
                    Some(message) => {
                        delayed.spawn(sleep(message.delay).map(|()| message));
                        continue;
                    }
                },
            };
            for mut message in ready {
                let task =
                    tasks.spawn(handle(consumer.clone(), std::mem::take(&mut message.body), halt.clone()));
                in_hand.insert(task.id(), message);
            }
        }
        while tasks.join_next().await.is_some() {}
    }
}

async fn handle(consumer: Arc<dyn Consumer>, body: String, halt: CancellationToken) {
    if let Err(error) = consumer.consume(&body, &halt).await
        && !halt.is_cancelled()
    {
        tracing::error!(%error, "a message failed; the sweep will send it again");
    }
}
