//! An organization's open runs and used credits, spread over shards so that its transactions
//! seldom touch the same row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Ledger, Refusal};
use crate::Error;
use crate::accounts::Org;
use crate::backend::{Addition, Key, Write};
use crate::clock::{self, Timestamp};
use crate::ids::{Entropy, OrgId};
use crate::store::Snapshot;

const RUNNING: &str = "running";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Usage {
    /// This month's credits, held ones included.
    pub used: i64,
    pub running: i64,
}

/// Where an organization stands against its limits. `None` is unlimited.
#[derive(Clone, Debug)]
pub struct Allowance {
    pub limit: Option<i64>,
    pub remaining: Option<i64>,
    pub overage: i64,
    pub resets_at: String,
    pub concurrency_limit: Option<i64>,
}

impl Allowance {
    pub fn new(org: &Org, used: i64, now: Timestamp) -> Self {
        Self {
            limit: org.monthly_credits,
            remaining: org.monthly_credits.map(|limit| (limit - used).max(0)),
            overage: org.monthly_credits.map_or(0, |limit| (used - limit).max(0)),
            resets_at: clock::month_end(now),
            concurrency_limit: org.max_concurrent,
        }
    }
}

/// What an open run has taken from the meter, and so where to give it back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Hold {
    month: String,
    slot: usize,
    credits: Vec<(usize, i64)>,
}

impl Hold {
    /// Frees the slot, and all of the credits but those that were `paid`.
    pub fn release(&self, org: &OrgId, mut paid: i64) -> Vec<Write> {
        let refunds = self.credits.iter().filter_map(|(shard, amount)| {
            let kept = paid.min(*amount);
            paid -= kept;
            (kept < *amount).then(|| (*shard, used_in(&self.month), kept - amount, None))
        });
        additions(org, refunds.chain([(self.slot, RUNNING.into(), -1, None)]))
    }
}

/// One reading of every shard.
pub(super) struct Meter {
    at: Timestamp,
    used: Vec<i64>,
    running: Vec<i64>,
}

impl Meter {
    fn keys(org: &Org) -> impl Iterator<Item = Key> {
        (0..usize::from(org.meter_shards)).map(|shard| shard_key(&org.id, shard))
    }

    /// The rows that admission needs. With no limit to check, it needs none.
    pub fn keys_for_limits(org: &Org) -> Vec<Key> {
        let limited = org.monthly_credits.is_some() || org.max_concurrent.is_some();
        if limited { Self::keys(org).collect() } else { Vec::new() }
    }

    pub fn read(org: &Org, rows: &Snapshot) -> Self {
        let counter = used_in(&clock::month(rows.at));
        let (used, running) =
            Self::keys(org).map(|key| (rows.counter(&key, &counter), rows.counter(&key, RUNNING))).unzip();
        Self { at: rows.at, used, running }
    }

    pub fn usage(&self) -> Usage {
        Usage { used: self.used.iter().sum(), running: self.running.iter().sum() }
    }

    /// Plans taking one slot and `price` credits. The writes apply only while both still fit.
    pub fn take(&self, org: &Org, price: i64, entropy: &dyn Entropy) -> Result<(Hold, Vec<Write>), Refusal> {
        let Usage { used, running } = self.usage();
        let credit_limit = org.monthly_credits.filter(|_| !org.allow_overage);
        if let Some(limit) = credit_limit.filter(|limit| used + price > *limit) {
            let resets_at = clock::month_end(self.at);
            return Err(Refusal::Credits { limit, used, needed: price, resets_at });
        }
        if let Some(limit) = org.max_concurrent.filter(|limit| running >= *limit) {
            return Err(Refusal::Concurrency { limit, running });
        }

        let credits = Headroom::new(&self.used, credit_limit);
        let slots = Headroom::new(&self.running, org.max_concurrent);
        let shards = self.used.len();
        // One shard that has room for both keeps the transaction small.
        let free: Vec<usize> = (0..shards).filter(|shard| slots.left(*shard) > 0).collect();
        let ample: Vec<usize> = free.iter().copied().filter(|shard| credits.left(*shard) >= price).collect();
        let choice = if ample.is_empty() { free } else { ample };
        let slot = choice[entropy.below(choice.len() as u64) as usize];

        let mut hold = Hold { month: clock::month(self.at), slot, credits: Vec::new() };
        let mut owed = price;
        for shard in (slot..shards).chain(0..slot) {
            let amount = owed.min(credits.left(shard));
            if amount > 0 {
                hold.credits.push((shard, amount));
                owed -= amount;
            }
        }
        let charges = hold
            .credits
            .iter()
            .map(|(shard, amount)| (*shard, used_in(&hold.month), *amount, credits.ceiling(*shard)));
        let writes = additions(&org.id, charges.chain([(slot, RUNNING.into(), 1, slots.ceiling(slot))]));
        Ok((hold, writes))
    }
}

/// How far each shard of one counter may rise.
struct Headroom<'a> {
    values: &'a [i64],
    ceilings: Option<Vec<i64>>,
}

impl<'a> Headroom<'a> {
    fn new(values: &'a [i64], limit: Option<i64>) -> Self {
        Self { values, ceilings: limit.map(|limit| ceilings(values, limit)) }
    }

    fn ceiling(&self, shard: usize) -> Option<i64> {
        self.ceilings.as_ref().map(|ceilings| ceilings[shard])
    }

    fn left(&self, shard: usize) -> i64 {
        self.ceiling(shard).map_or(i64::MAX, |ceiling| ceiling - self.values[shard])
    }
}

/// Pours what is left of `limit` into the lowest shards first, ties to the lowest index.
///
/// Rivals with different readings then never raise a shard past the same fair share, so they
/// cannot pass the limit together; and a changed limit needs no write.
fn ceilings(values: &[i64], limit: i64) -> Vec<i64> {
    let mut highest_first = values.to_vec();
    highest_first.sort_unstable_by(|a, b| b.cmp(a));
    let (mut water, mut under) = (limit, values.len() as i64);
    for value in highest_first {
        if value <= water.div_euclid(under) {
            break;
        }
        (water, under) = (water - value, under - 1);
    }
    if under == 0 {
        return values.to_vec();
    }
    let (level, mut spare) = (water / under, water % under);
    let fill = |value: &i64| {
        if *value > level {
            return *value;
        }
        spare -= 1;
        level + i64::from(spare >= 0)
    };
    values.iter().map(fill).collect()
}

fn shard_key(org: &OrgId, shard: usize) -> Key {
    Key::alone(format!("meter#{org}#{shard}"))
}

fn used_in(month: &str) -> String {
    format!("used:{month}")
}

/// Groups changes by shard, as a transaction may name a row only once.
fn additions(org: &OrgId, changes: impl Iterator<Item = (usize, String, i64, Option<i64>)>) -> Vec<Write> {
    let mut by_shard = BTreeMap::<usize, Vec<Addition>>::new();
    for (shard, counter, amount, ceiling) in changes {
        by_shard.entry(shard).or_default().push(Addition { counter, amount, ceiling });
    }
    let write = |(shard, additions)| Write::Add { key: shard_key(org, shard), additions, expires: None };
    by_shard.into_iter().map(write).collect()
}

impl Ledger {
    pub async fn usage(&self, org: &Org) -> Result<Usage, Error> {
        Ok(Meter::read(org, &self.store.read(Meter::keys(org).collect()).await?).usage())
    }

    pub async fn allowance(&self, org: &Org) -> Result<Allowance, Error> {
        let used = if org.monthly_credits.is_some() { self.usage(org).await?.used } else { 0 };
        Ok(Allowance::new(org, used, self.now()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ids::SystemEntropy;

    fn org(credits: i64, slots: i64, shards: usize) -> Org {
        Org {
            id: OrgId::new(Timestamp::UNIX_EPOCH, &SystemEntropy),
            name: String::new(),
            admin_emails: Vec::new(),
            monthly_credits: Some(credits),
            max_concurrent: Some(slots),
            allow_overage: false,
            meter_shards: shards as u8,
            created_at: Timestamp::UNIX_EPOCH,
        }
    }

    struct Always(u8);

    impl Entropy for Always {
        fn fill(&self, bytes: &mut [u8]) {
            bytes.fill(self.0);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn exactly_what_is_left_is_shared_out(values in prop::collection::vec(0..40_i64, 1..9), limit in 0..300_i64) {
            let ceilings = ceilings(&values, limit);
            prop_assert_eq!(ceilings.iter().sum::<i64>(), limit.max(values.iter().sum()));
            prop_assert!(ceilings.iter().zip(&values).all(|(ceiling, value)| ceiling >= value));
        }

        #[test]
        fn any_price_that_fits_is_taken_whole_and_within_the_ceilings(
            shards in prop::collection::vec((0..30_i64, 0..3_i64), 1..9),
            (credits, slots, price, choice) in (0..200_i64, 0..16_i64, 1..30_i64, any::<u8>()),
        ) {
            let (used, running) = shards.iter().copied().unzip();
            let meter = Meter { at: Timestamp::UNIX_EPOCH, used, running };
            let taken = meter.take(&org(credits, slots, shards.len()), price, &Always(choice));
            prop_assert_eq!(taken.is_ok(), meter.usage().used + price <= credits && meter.usage().running < slots);
            if let Ok((hold, _)) = taken {
                let most = ceilings(&meter.used, credits);
                prop_assert_eq!(hold.credits.iter().map(|(_, amount)| amount).sum::<i64>(), price);
                prop_assert!(hold.credits.iter().all(|(shard, amount)| meter.used[*shard] + amount <= most[*shard]));
                prop_assert!(meter.running[hold.slot] < ceilings(&meter.running, slots)[hold.slot]);
            }
        }

        #[test]
        fn it_matches_pouring_one_at_a_time(values in prop::collection::vec(0..40_i64, 1..9), limit in 0..300_i64) {
            let mut poured = values.clone();
            while poured.iter().sum::<i64>() < limit {
                *poured.iter_mut().min().unwrap() += 1;
            }
            prop_assert_eq!(ceilings(&values, limit), poured);
        }
    }
}
