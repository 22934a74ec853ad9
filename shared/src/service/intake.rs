//! One invocation of a queue's consumer, where the number of invocations is capped.
//!
//! Messages that arrive apart come as batches of one, so a few slow ones would hold every invocation.
//! An invocation that is still waiting therefore takes more messages from the queue itself.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::backend::{Consumer, Inbox, Message, Received};
use crate::ledger::{Ledger, Slot};
use crate::metrics;

/// Left for a consumer to hand back its lease.
const TO_WIND_UP: Duration = Duration::from_secs(5);
const TO_ANSWER: Duration = Duration::from_millis(700);
/// Before the first look at the queue. Quick work is over by then, and costs no call.
const FIRST_PAUSE: Duration = Duration::from_millis(700);
/// Before each further one, which bounds the calls for a backlog that is only put back.
const PAUSE: Duration = Duration::from_millis(200);
/// Shared between tenants as in [`crate::fair`], so one has half at the most.
const MOST_IN_HAND: u32 = 100;
/// For a message whose tenant has its share in hand.
const PUT_BACK_FOR: Duration = Duration::from_secs(5);
const ASK_TO_END_EVERY: Duration = Duration::from_secs(5);

pub struct Intake<'a> {
    pub consumer: &'a dyn Consumer,
    pub inbox: &'a dyn Inbox,
    pub ledger: &'a Ledger,
    /// Tells its queue from the others.
    pub name: &'a str,
}

enum Ended {
    /// With its place in the batch, and whether it failed.
    Given(usize, bool),
    /// With its tenant.
    Taken(String),
    PutBack,
}

impl Intake<'_> {
    /// Works until nothing is in hand, and ends before `deadline`. Gives the places in `batch` of the messages that failed.
    pub async fn run(&self, batch: Vec<String>, deadline: Instant) -> Vec<usize> {
        let (stop, cut_off) = (&CancellationToken::new(), deadline - TO_ANSWER);
        let given = |(at, body): (usize, String)| {
            async move { Ended::Given(at, !self.consume(&body, stop, cut_off).await) }.boxed()
        };
        let mut in_hand: FuturesUnordered<_> = batch.into_iter().enumerate().map(given).collect();
        let mut arrivals = stream::iter([FIRST_PAUSE])
            .chain(stream::repeat(PAUSE))
            .then(|pause| self.receive(pause))
            .boxed()
            .take_until(self.time_to_end(deadline).boxed());
        let (mut held, mut failed) = (HashMap::<String, u32>::new(), Vec::new());
        let mut warning = pin!(sleep_until(deadline - TO_WIND_UP).fuse());
        while !in_hand.is_empty() {
            tokio::select! {
                biased;
                () = &mut warning => stop.cancel(),
                Some(ended) = in_hand.next() => match ended {
                    Ended::Given(at, has_failed) => failed.extend(has_failed.then_some(at)),
                    Ended::Taken(tenant) => *held.entry(tenant).or_default() -= 1,
                    Ended::PutBack => {}
                },
                Some(messages) = arrivals.next() => for message in messages {
                    let free = MOST_IN_HAND - held.values().sum::<u32>();
                    let own = held.entry(message.tenant.clone()).or_default();
                    let has_room = *own < free;
                    *own += u32::from(has_room);
                    in_hand.push(if has_room { self.take(message, stop, cut_off).boxed() } else { self.put_back(message).boxed() });
                },
            }
        }
        let turn_to_end = arrivals.take_result().flatten();
        drop(arrivals);
        let finish = async {
            self.consumer.pause().await;
            if let Some(slot) = turn_to_end {
                self.ledger.free_slot(slot).await;
            }
        };
        timeout_at(cut_off, finish).await.ok();
        failed.sort_unstable();
        failed
    }

    /// Returns when no more messages may be taken. An invocation that is only finishing holds its place
    /// under the cap, so they take turns at that for as long as they can.
    async fn time_to_end(&self, deadline: Instant) -> Option<Slot> {
        let to_finish = self.consumer.longest() + TO_WIND_UP;
        let latest = deadline.checked_sub(to_finish)?;
        let time = latest.saturating_duration_since(Instant::now());
        sleep(time - to_finish.min(time * 2 / 3)).await;
        let turn = async {
            loop {
                if let Ok(Some(slot)) =
                    self.ledger.take_slot(&format!("ending#{}", self.name), 1, to_finish).await
                {
                    return slot;
                }
                sleep(ASK_TO_END_EVERY).await;
            }
        };
        timeout_at(latest, turn).await.ok()
    }

    async fn receive(&self, pause: Duration) -> Vec<Received> {
        sleep(pause).await;
        self.inbox.receive().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "no more messages could be taken");
            Vec::new()
        })
    }

    /// The message is deleted at once. It was only a reminder: if its work fails, the sweep sends another.
    async fn take(&self, message: Received, stop: &CancellationToken, cut_off: Instant) -> Ended {
        tokio::join!(self.delete(&message), self.consume(&message.body, stop, cut_off));
        Ended::Taken(message.tenant)
    }

    /// As a new message, since one that is received five times goes to the dead letters.
    async fn put_back(&self, message: Received) -> Ended {
        let (body, tenant) = (message.body.clone(), message.tenant.clone());
        if self.inbox.send(Message { body, delay: PUT_BACK_FOR, tenant, targets: Vec::new() }).await.is_ok() {
            self.delete(&message).await;
        }
        Ended::PutBack
    }

    async fn delete(&self, message: &Received) {
        if let Err(error) = self.inbox.delete(&message.receipt).await {
            tracing::warn!(%error, "a message was not deleted, and will come again");
        }
    }

    /// False if it failed.
    async fn consume(&self, body: &str, stop: &CancellationToken, cut_off: Instant) -> bool {
        let consumed = AssertUnwindSafe(self.consumer.consume(body, stop)).catch_unwind();
        let error = match timeout_at(cut_off, consumed).await {
            Ok(Ok(Ok(()))) => return true,
            Ok(Ok(Err(error))) => error.to_string(),
            Ok(Err(_)) => "the handler panicked".into(),
            Err(_) => "the invocation ran out of time".into(),
        };
        tracing::error!(error, "a message failed");
        metrics::count("Unavailable", 1);
        false
    }
}
