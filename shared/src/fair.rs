//! Slots that tenants share. A tenant takes one only while more are free than it holds, so however
//! long the busy ones keep theirs, some are left for a newcomer.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::oneshot;

/// `T` is what waits for a slot.
pub struct FairShare<T> {
    free: u32,
    arrivals: u64,
    tenants: HashMap<String, Tenant<T>>,
}

struct Tenant<T> {
    held: u32,
    /// Each with its number in the order of arrival.
    waiting: VecDeque<(u64, T)>,
}

impl<T> FairShare<T> {
    pub fn new(slots: u32) -> Self {
        Self { free: slots, arrivals: 0, tenants: HashMap::new() }
    }

    /// Gives `waiter` back if it has a slot now, and keeps it otherwise.
    pub fn join(&mut self, tenant: String, waiter: T) -> Option<T> {
        let tenant = self.tenants.entry(tenant).or_insert(Tenant { held: 0, waiting: VecDeque::new() });
        if tenant.held < self.free {
            (tenant.held, self.free) = (tenant.held + 1, self.free - 1);
            return Some(waiter);
        }
        self.arrivals += 1;
        tenant.waiting.push_back((self.arrivals, waiter));
        None
    }

    /// Frees one of the tenant's slots, and gives the waiter that takes it, if one may.
    pub fn leave(&mut self, name: &str) -> Option<T> {
        let tenant = self.tenants.get_mut(name)?;
        (tenant.held, self.free) = (tenant.held - 1, self.free + 1);
        if tenant.held == 0 && tenant.waiting.is_empty() {
            self.tenants.remove(name);
        }
        // A tenant that has just had a turn goes behind the others that hold as little.
        let waiting = self.tenants.iter_mut().filter_map(|(other, tenant)| {
            Some(((tenant.held, other == name, tenant.waiting.front()?.0), tenant))
        });
        let (_, next) = waiting.min_by_key(|(rank, _)| *rank).filter(|(_, next)| next.held < self.free)?;
        (next.held, self.free) = (next.held + 1, self.free - 1);
        next.waiting.pop_front().map(|(_, waiter)| waiter)
    }
}

type Waiter = (String, oneshot::Sender<FairPermit>);

#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<FairShare<Waiter>>>);

pub struct FairPermit {
    semaphore: FairSemaphore,
    tenant: String,
}

impl FairSemaphore {
    pub fn new(slots: u32) -> Self {
        Self(Arc::new(Mutex::new(FairShare::new(slots))))
    }

    pub async fn acquire(&self, tenant: &str) -> FairPermit {
        let (sender, permit) = oneshot::channel();
        let admitted = self.share().join(tenant.to_owned(), (tenant.to_owned(), sender));
        self.grant(admitted);
        permit.await.expect("a waiter is kept until it has its permit")
    }

    /// If the waiter has gone, its permit is dropped and so passes on.
    fn grant(&self, waiter: Option<Waiter>) {
        if let Some((tenant, sender)) = waiter {
            sender.send(FairPermit { semaphore: self.clone(), tenant }).ok();
        }
    }

    fn share(&self) -> MutexGuard<'_, FairShare<Waiter>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Drop for FairPermit {
    fn drop(&mut self) {
        let next = self.semaphore.share().leave(&self.tenant);
        self.semaphore.grant(next);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn busy_tenants_leave_room_for_a_newcomer() {
        let mut share = FairShare::new(512);
        let taken =
            ["a", "b", "c", "d", "e"].map(|name| (0..128).filter_map(|n| share.join(name.into(), n)).count());
        assert_eq!(taken, [128, 128, 128, 64, 32]);
    }

    #[test]
    fn one_slot_goes_round_the_tenants() {
        let mut share = FairShare::new(1);
        let mut order = Vec::from_iter("aaab".chars().filter_map(|name| share.join(name.into(), name)));
        while let Some(next) = share.leave(&order[order.len() - 1].to_string()) {
            order.push(next);
        }
        assert_eq!(String::from_iter(order), "abaa");
    }

    #[test]
    fn a_waiter_that_gives_up_keeps_no_slot() {
        let semaphore = FairSemaphore::new(1);
        let held = semaphore.acquire("a").now_or_never().unwrap();
        assert!(semaphore.acquire("b").now_or_never().is_none());
        drop(held);
        assert!(semaphore.acquire("c").now_or_never().is_some());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn everyone_gets_a_turn_and_nothing_is_left(slots in 1..9u32, names in "[a-d]{0,40}", pick in 0..7usize) {
            let mut share = FairShare::new(slots);
            let mut running = Vec::from_iter(names.chars().filter_map(|name| share.join(name.into(), name)));
            let mut ended = 0;
            while !running.is_empty() {
                prop_assert!(running.len() <= slots as usize);
                let name = running.remove(pick % running.len());
                running.extend(share.leave(&name.to_string()));
                ended += 1;
            }
            prop_assert_eq!((ended, share.free, share.tenants.len()), (names.len(), slots, 0));
        }
    }
}
