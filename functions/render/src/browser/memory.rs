//! One limit on the memory of all browsers together. Chromium has none of its own for typed arrays,
//! pictures or the number of its processes, so the largest process is killed when the limit is passed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use fetchonce_shared::system::{MIB, group_of, memory_of, processes};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Browser;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A killed process's tab hears of it well within this time.
const TO_NOTICE: Duration = Duration::from_secs(2);
/// Only then is another killed, so that no tab is blamed for another's size.
const BETWEEN_KILLS: Duration = Duration::from_millis(200);
/// After this a new tab opens all the same, so that large pages cannot keep others out.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(10);

/// Killing one that is smaller would gain little.
const SMALL_PROCESS: u64 = 150 * MIB;

/// Why a process was killed.
#[derive(Clone, Copy, PartialEq)]
pub enum Kill {
    /// It held more than one page may.
    TooLarge,
    /// It was the largest when all together held too much.
    Crowded,
}

/// The last kill in a browser, until a tab that crashed takes it as its own.
#[derive(Default)]
pub struct LastKill(Mutex<Option<(Kill, Instant)>>);

impl LastKill {
    pub fn take(&self) -> Option<Kill> {
        lock(&self.0).take().filter(|(_, at)| at.elapsed() < TO_NOTICE).map(|(kill, _)| kill)
    }

    /// For a browser with one visit, which need not have noticed at once.
    pub fn take_ever(&self) -> Option<Kill> {
        lock(&self.0).take().map(|(kill, _)| kill)
    }
}

pub struct MemoryGuard {
    limit: u64,
    browsers: Mutex<Vec<Weak<Browser>>>,
    held: AtomicU64,
    /// Each visit has a receiver, and memory is watched while there is one.
    visits: watch::Sender<()>,
    watching: tokio::sync::Mutex<()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

impl MemoryGuard {
    pub fn new(limit: u64) -> Arc<Self> {
        let (browsers, held, watching) = Default::default();
        Arc::new(Self { limit, browsers, held, visits: watch::Sender::new(()), watching })
    }

    pub fn add(&self, browser: &Arc<Browser>) {
        lock(&self.browsers).push(Arc::downgrade(browser));
    }

    /// Waits until there is room for another page.
    pub async fn room(&self) {
        let give_up = Instant::now() + LONGEST_WAIT_FOR_ROOM;
        while self.visits.receiver_count() > 0
            && self.held.load(Ordering::Relaxed) > self.limit * 3 / 4
            && Instant::now() < give_up
        {
            sleep(LOOK_EVERY).await;
        }
    }

    /// Keeps to the limit while `visit` runs. One visit at a time does that for them all.
    pub async fn during<T>(self: &Arc<Self>, visit: impl Future<Output = T>) -> T {
        let _counted = self.visits.subscribe();
        let watch = async {
            let _alone = self.watching.lock().await;
            loop {
                let guard = self.clone();
                let killed = tokio::task::spawn_blocking(move || guard.enforce()).await.unwrap_or(false);
                sleep(if killed { BETWEEN_KILLS } else { LOOK_EVERY }).await;
            }
        };
        tokio::select! { visited = visit => visited, never = watch => never }
    }

    /// Whether it killed a process.
    fn enforce(&self) -> bool {
        let browsers: Vec<Arc<Browser>> = {
            let mut known = lock(&self.browsers);
            known.retain(|browser| browser.strong_count() > 0);
            known.iter().filter_map(Weak::upgrade).collect()
        };
        let owner = |pid: u32| {
            let group = group_of(pid)?;
            Some((browsers.iter().find(|browser| browser.group == group)?, pid, memory_of(pid)))
        };
        let sizes: Vec<(&Arc<Browser>, u32, u64)> = processes().into_iter().filter_map(owner).collect();
        let held: u64 = sizes.iter().map(|(.., size)| size).sum();
        self.held.store(held, Ordering::Relaxed);
        let of_page = |(browser, _, size): &(&Arc<Browser>, u32, u64)| match browser.has_one_visit {
            true => {
                sizes.iter().filter(|(other, ..)| other.group == browser.group).map(|(.., size)| size).sum()
            }
            false => *size,
        };
        let too_large = sizes
            .iter()
            .filter(|process| of_page(process) > self.limit * 3 / 4)
            .max_by_key(|(.., size)| size);
        // A page that has a browser of its own is on its second try, so it is the last to go.
        let crowding = || {
            sizes
                .iter()
                .max_by_key(|(browser, _, size)| (!browser.has_one_visit && *size > SMALL_PROCESS, *size))
        };
        let (kill, (browser, pid, size)) = match (too_large, crowding().filter(|_| held > self.limit)) {
            (Some(process), _) => (Kill::TooLarge, process),
            (None, Some(process)) => (Kill::Crowded, process),
            (None, None) => return false,
        };
        tracing::warn!(mib = size / MIB, all_mib = held / MIB, "killed the browser's largest process");
        *lock(&browser.last_kill.0) = Some((kill, Instant::now()));
        #[cfg(unix)]
        super::signal(*pid, nix::sys::signal::SIGKILL);
        true
    }
}
