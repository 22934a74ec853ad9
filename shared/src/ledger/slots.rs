//! A few slots in one row, for a limit that holds across machines. A dead holder's slot lapses.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::Error;
use crate::backend::Key;
use crate::clock::Timestamp;
use crate::store::{Lease, Record, Snapshot, Versioned};

#[derive(Serialize, Deserialize)]
struct Slots {
    partition: String,
    sort: String,
    held: Vec<Lease>,
}

impl Slots {
    fn new(key: &Key, held: Vec<Lease>) -> Self {
        Self { partition: key.partition.clone(), sort: key.sort.clone(), held }
    }
}

impl Versioned for Slots {}

impl Record for Slots {
    fn key(&self) -> Key {
        Key::new(&self.partition, &self.sort)
    }

    fn expires(&self) -> Option<Timestamp> {
        Some(self.held.iter().map(|slot| slot.until).max().unwrap_or(Timestamp::UNIX_EPOCH))
    }
}

pub struct Slot {
    key: Key,
    nonce: String,
}

impl Ledger {
    /// One of the `most` slots called `name`, for `time`, if one is free.
    pub async fn take_slot(&self, name: &str, most: u32, time: Duration) -> Result<Option<Slot>, Error> {
        let key = Key::alone(format!("slots#{name}"));
        self.take_slot_in(&self.store.read(vec![key.clone()]).await?, key, most, time).await
    }

    /// `rows` has the one at `key`.
    pub(super) async fn take_slot_in(
        &self,
        rows: &Snapshot,
        key: Key,
        most: u32,
        time: Duration,
    ) -> Result<Option<Slot>, Error> {
        let mine = Lease { nonce: self.store.entropy().nonce(), until: self.now() + time };
        let take = |slots: Option<&Slots>| {
            let mut held = slots.map_or_else(Vec::new, |slots| slots.held.clone());
            held.retain(|slot| self.now() < slot.until || *slot == mine);
            let has_room = held.len() < most as usize && !held.contains(&mine);
            held.push(mine.clone());
            has_room.then(|| Slots::new(&key, held))
        };
        let left = self.store.update_seen(&key, rows.seen_if_sound(&key)?, take).await?.record;
        Ok(left.is_some_and(|slots| slots.held.contains(&mine)).then_some(Slot { key, nonce: mine.nonce }))
    }

    pub async fn free_slot(&self, Slot { key, nonce }: Slot) {
        let free = |slots: Option<&Slots>| {
            let held = &slots?.held;
            let others: Vec<Lease> = held.iter().filter(|slot| slot.nonce != nonce).cloned().collect();
            (others.len() < held.len()).then(|| Slots::new(&key, others))
        };
        if let Err(error) = self.store.update(&key, free).await {
            tracing::warn!(%error, "a slot was not freed; it will lapse");
        }
    }
}
