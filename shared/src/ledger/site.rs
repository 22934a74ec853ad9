//! Going easy on a site: an organization keeps the waits that it asks for, and has only so many of its
//! pages under way.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Ledger, Run};
use crate::Error;
use crate::backend::Key;
use crate::clock::{Timestamp, between};
use crate::ids::OrgId;
use crate::net::fetch::SiteWaits;
use crate::store::{Lease, Record, Versioned};

/// How many pages of one host an organization may have under way.
pub const PAGES_OF_A_SITE: u32 = 32;
/// The slots are spread over rows, so that few workers compete for one.
const SHARDS: u32 = 4;
/// The least and the most time before a run that found no slot looks again.
const LOOK_AGAIN: [Duration; 2] = [Duration::from_secs(1), Duration::from_mins(2)];

/// A host has told an organization to wait.
#[derive(Serialize, Deserialize)]
struct SiteWait {
    org: OrgId,
    host: String,
    until: Timestamp,
}

/// Some of the slots for a host's pages. A dead worker's slot is free again when its lease would be.
#[derive(Serialize, Deserialize)]
struct SiteSlots {
    org: OrgId,
    host: String,
    shard: u32,
    held: Vec<Lease>,
}

fn key(org: &OrgId, host: &str, row: impl ToString) -> Key {
    Key::new(format!("site#{org}#{host}"), row.to_string())
}

impl Versioned for SiteWait {}

impl Record for SiteWait {
    fn key(&self) -> Key {
        key(&self.org, &self.host, "wait")
    }

    fn expires(&self) -> Option<Timestamp> {
        Some(self.until)
    }
}

impl Versioned for SiteSlots {}

impl Record for SiteSlots {
    fn key(&self) -> Key {
        key(&self.org, &self.host, self.shard)
    }

    fn expires(&self) -> Option<Timestamp> {
        Some(self.held.iter().map(|slot| slot.until).max().unwrap_or(Timestamp::UNIX_EPOCH))
    }
}

pub enum SiteTurn {
    /// With a slot, unless the queue does the counting.
    Now(Option<SiteSlot>),
    Later(Timestamp),
}

pub struct SiteSlot {
    key: Key,
    nonce: String,
}

impl Ledger {
    /// Whether the run may go to its site now, for a visit of at most `timeout`.
    pub async fn site_turn(&self, run: &Run, timeout: Duration) -> Result<SiteTurn, Error> {
        let (org, host) = (&run.org, run.work.visit.url.authority());
        let first = self.store.entropy().below(SHARDS.into()) as u32;
        let (wait_key, counts) = (key(org, host, "wait"), !self.runs.limits_targets());
        let keys = [Some(wait_key.clone()), counts.then(|| key(org, host, first))];
        let rows = self.store.read(keys.into_iter().flatten().collect()).await?;
        // A run that has waited until then does not wait again for a clock that is behind.
        let wait = rows.seen_if_sound::<SiteWait>(&wait_key)?.record;
        if let Some(wait) = wait.filter(|wait| Some(wait.until) > run.not_before) {
            return Ok(SiteTurn::Later(wait.until));
        }
        if !counts {
            return Ok(SiteTurn::Now(None));
        }
        let mine = Lease { nonce: self.store.entropy().nonce(), until: self.now() + timeout + Lease::MARGIN };
        let mut rows = rows;
        for shard in (first..SHARDS).chain(0..first) {
            if shard == (first + 1) % SHARDS {
                rows = self.store.read((0..SHARDS).map(|shard| key(org, host, shard)).collect()).await?;
            }
            let take = |slots: Option<&SiteSlots>| {
                let mut held = slots.map_or_else(Vec::new, |slots| slots.held.clone());
                held.retain(|slot| self.now() < slot.until);
                let has_room = held.len() < (PAGES_OF_A_SITE / SHARDS) as usize && !held.contains(&mine);
                held.push(mine.clone());
                has_room.then(|| SiteSlots { org: org.clone(), host: host.into(), shard, held })
            };
            let key = key(org, host, shard);
            let left = self.store.update_seen(&key, rows.seen_if_sound(&key)?, take).await?;
            if left.record.is_some_and(|slots| slots.held.contains(&mine)) {
                return Ok(SiteTurn::Now(Some(SiteSlot { key, nonce: mine.nonce })));
            }
        }
        // The waits grow, so that a long backlog does not keep the workers busy with looking.
        let longest = (between(run.created_at, self.now()) / 2).clamp(LOOK_AGAIN[0], LOOK_AGAIN[1]);
        Ok(SiteTurn::Later(self.now() + self.jittered(longest / 2, longest / 2)))
    }

    pub async fn leave_site(&self, SiteSlot { key, nonce }: SiteSlot) {
        let free = |slots: Option<&SiteSlots>| {
            let SiteSlots { org, host, shard, held } = slots?;
            let others: Vec<Lease> = held.iter().filter(|slot| slot.nonce != nonce).cloned().collect();
            (others.len() < held.len()).then(|| SiteSlots {
                org: org.clone(),
                host: host.clone(),
                shard: *shard,
                held: others,
            })
        };
        if let Err(error) = self.store.update(&key, free).await {
            tracing::warn!(%error, "a site's slot was not freed; it will lapse");
        }
    }

    /// Keeps the organization's runs away from `host`. A wait is never shortened.
    pub(super) async fn record_site_wait(
        &self,
        org: &OrgId,
        host: &str,
        until: Timestamp,
    ) -> Result<(), Error> {
        let key = key(org, host, "wait");
        let lengthen = |wait: Option<&SiteWait>| {
            wait.is_none_or(|wait| wait.until < until).then(|| SiteWait {
                org: org.clone(),
                host: host.into(),
                until,
            })
        };
        let seen = self.store.read(vec![key.clone()]).await?.seen_if_sound(&key)?;
        self.store.update_seen(&key, seen, lengthen).await.map(drop)
    }
}

#[async_trait]
impl SiteWaits for Ledger {
    /// If the table cannot say, the page goes ahead.
    async fn wait_left(&self, org: &OrgId, url: &Url) -> Option<Duration> {
        let wait: SiteWait = self.store.get(&key(org, url.authority(), "wait")).await.ok()??;
        Some(between(self.now(), wait.until))
    }
}
