//! Threads for extraction, apart from those that serve the network.

use std::num::NonZero;

use fetchonce_extract::STACK_SIZE;
use fetchonce_shared::ids::OrgId;
use fetchonce_shared::model::Failure;
use fetchonce_shared::semaphore::KeyedSemaphore;
use tokio::runtime::{Builder, Runtime};

/// A tree takes many times the memory of its page, so pages above this size share a budget.
const LARGE_PAGE: usize = 1024 * 1024;
const LARGE_PAGES_AT_ONCE: u32 = 32 * 1024 * 1024;

pub struct Pool {
    /// Only its blocking threads are used, for the sake of their stacks.
    threads: Option<Runtime>,
    per_org: KeyedSemaphore,
    large_pages: KeyedSemaphore,
}

impl Pool {
    pub fn new() -> std::io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u32;
        let threads =
            Builder::new_current_thread().thread_stack_size(STACK_SIZE).thread_name("extract").build()?;
        Ok(Self {
            threads: Some(threads),
            // More than the cores, so that a few slow pages do not keep quick ones waiting.
            per_org: KeyedSemaphore::new(cores + 2),
            large_pages: KeyedSemaphore::new(LARGE_PAGES_AT_ONCE),
        })
    }

    /// Runs `task` on a page of `size` bytes. If it panics, it alone fails.
    pub async fn run<T: Send + 'static>(
        &self,
        org: &OrgId,
        size: usize,
        task: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let memory = if size > LARGE_PAGE { Some(self.large_pages.acquire("", size).await) } else { None };
        let turn = self.per_org.acquire(org.as_str(), 1).await;
        let running = self.threads.as_ref().expect("only `drop` takes it").spawn_blocking(move || {
            let _held = (memory, turn);
            task()
        });
        running.await.unwrap_or_else(|_| Err(Failure::internal()))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(threads) = self.threads.take() {
            threads.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, RwLock};

    use fetchonce_shared::clock::Timestamp;
    use fetchonce_shared::ids::SystemEntropy;
    use futures::future::join_all;

    use super::*;

    fn org() -> OrgId {
        OrgId::new(Timestamp::now(), &SystemEntropy)
    }

    #[tokio::test]
    async fn a_panic_fails_its_own_job_only() {
        let (pool, org, size) = (Pool::new().unwrap(), org(), 20 * LARGE_PAGE);
        for _ in 0..20 {
            assert_eq!(
                pool.run::<()>(&org, size, || panic!("a parser's bug")).await,
                Err(Failure::internal())
            );
        }
        assert_eq!(pool.run(&org, size, || Ok(7)).await, Ok(7));
    }

    #[tokio::test]
    #[expect(clippy::await_holding_lock, reason = "the lock is what keeps the tasks stuck")]
    async fn one_organizations_stuck_jobs_hold_up_no_other() {
        let (pool, busy, other) = (Pool::new().unwrap(), org(), org());
        let lock = Arc::new(RwLock::new(()));
        let _blocking = lock.write().unwrap();
        let stuck =
            (0..600).map(|_| lock.clone()).map(|lock| pool.run(&busy, 1, move || Ok(lock.read().is_ok())));
        tokio::select! {
            biased;
            _ = join_all(stuck) => panic!("they are stuck"),
            done = pool.run(&other, 1, || Ok(7)) => assert_eq!(done, Ok(7)),
        }
    }
}
