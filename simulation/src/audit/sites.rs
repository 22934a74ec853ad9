//! Patience: a site's waits are kept, a page has three tries, and few pages of a host are under way.

use std::collections::BTreeMap;
use std::time::Duration;

use fetchonce_shared::clock::Timestamp;
use fetchonce_shared::model::Retry;

use super::{Audit, PROMPT, SKEW, require, views};
use crate::world::Invocation;

const LONGEST_WAIT: Duration = Duration::from_mins(15);
const MOST_TRIES: usize = 3;
const MOST_UNDER_WAY: i32 = 32;

#[derive(Default)]
pub struct Sites {
    /// By organization and host: when each wait was recorded, and its end.
    waits: BTreeMap<String, Vec<(Timestamp, Timestamp)>>,
    under_way: BTreeMap<String, i32>,
    /// When each worker's invocation began.
    began: BTreeMap<Invocation, Timestamp>,
    /// What each worker was told, and when.
    setbacks: BTreeMap<Invocation, (Retry, Timestamp)>,
    /// By run: the passing faults after which it was handed back.
    faults: BTreeMap<String, usize>,
}

/// The least that must pass before the next try.
fn wait_of(retry: &Retry) -> Duration {
    match retry {
        Retry::Asked { wait: Some(wait), .. } | Retry::Waiting(wait) | Retry::Shortage(wait) => *wait,
        Retry::Asked { wait: None, .. } | Retry::Fault => Duration::from_secs(1),
    }
}

impl Audit {
    pub fn worker_began(&mut self, by: Invocation, now: Timestamp) {
        self.sites.began.insert(by, now);
    }

    pub fn set_back(&mut self, by: Invocation, retry: &Retry, now: Timestamp) {
        self.sites.setbacks.insert(by, (retry.clone(), now));
    }

    pub fn fetching(&mut self, site: &str, change: i32) {
        let count = self.sites.under_way.entry(site.into()).or_default();
        *count += change;
        // A worker that stalls can outlast its slot.
        require!(
            self,
            *count <= MOST_UNDER_WAY || !self.expects_promptness,
            "{count} pages of {site} were under way"
        );
        if *count == MOST_UNDER_WAY {
            self.saw("site at its limit");
        }
    }

    pub(super) fn site_wait_written(&mut self, wait: views::SiteWait, now: Timestamp) {
        self.sites.waits.entry(format!("{} {}", wait.org, wait.host)).or_default().push((now, wait.until));
    }

    /// For the write with which a worker hands its run back or settles it.
    pub(super) fn lease_ended(&mut self, by: Invocation, id: &str) {
        let Some((retry, at)) = self.sites.setbacks.remove(&by) else { return };
        let (row, wait) = (&self.runs[id].row, wait_of(&retry));
        let is_the_sites = !matches!(retry, Retry::Shortage(_));
        if matches!(retry, Retry::Asked { .. }) {
            let waits = self.sites.waits.get(&row.site()).into_iter().flatten();
            let is_recorded =
                waits.map(|(_, until)| *until).max().is_some_and(|until| until + SKEW >= at + wait);
            require!(
                self,
                is_recorded || wait > LONGEST_WAIT,
                "the wait that {id} was told of was not recorded"
            );
        }
        let faults = self.sites.faults.entry(id.into()).or_default();
        *faults += usize::from(is_the_sites);
        let is_last = *faults == MOST_TRIES
            || matches!(retry, Retry::Asked { again: false, .. })
            || wait > LONGEST_WAIT;
        let has_ended = row.outcome.is_some();
        require!(
            self,
            !is_the_sites || has_ended == is_last,
            "{id} had {faults} passing faults, and ended: {has_ended}"
        );
        let waits = row.not_before.is_some_and(|until| until + SKEW >= at + wait);
        require!(self, has_ended || waits, "{id} is to be tried again too soon");
        self.saw(if has_ended { "last try" } else { "tried again" });
    }

    pub(super) fn check_waits(&mut self, by: Invocation, id: &str, now: Timestamp) {
        let (run, began) = (&self.runs[id], self.sites.began[&by]);
        let waits = self.sites.waits.get(&run.row.site()).into_iter().flatten();
        let site_wait = waits.filter(|(recorded, _)| *recorded < began).map(|(_, until)| *until).max();
        require!(
            self,
            site_wait.is_none_or(|until| until <= now + SKEW),
            "{id} went to a site that had said to wait"
        );
        let own_wait = run.row.not_before;
        require!(self, own_wait.is_none_or(|until| until <= now + SKEW), "{id} was tried again too soon");
        let is_prompt = now < own_wait.unwrap_or(run.opened_at) + PROMPT;
        require!(self, is_prompt || !self.expects_promptness, "{id} waited for the sweep, with no fault");
        if site_wait.is_some_and(|until| until > run.opened_at) {
            self.saw("waited for a site");
        }
    }
}
