//! A page's own time, which does not run while the page waits for its turn at something of ours.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Keeps a stopwatch that stands just short of a limit from being looked at in a tight loop.
const SHORTEST_SLEEP: Duration = Duration::from_millis(20);

pub struct Stopwatch(Mutex<State>);

struct State {
    /// What had been counted at `since`.
    counted: Duration,
    since: Instant,
    pauses: u32,
}

impl State {
    fn elapsed(&self) -> Duration {
        self.counted + if self.pauses == 0 { self.since.elapsed() } else { Duration::ZERO }
    }

    fn set_pauses(&mut self, pauses: impl FnOnce(u32) -> u32) {
        *self = Self { counted: self.elapsed(), since: Instant::now(), pauses: pauses(self.pauses) };
    }
}

struct Pause<'a>(&'a Stopwatch);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.state().set_pauses(|pauses| pauses - 1);
    }
}

impl Stopwatch {
    pub fn start() -> Self {
        Self(Mutex::new(State { counted: Duration::ZERO, since: Instant::now(), pauses: 0 }))
    }

    pub fn elapsed(&self) -> Duration {
        self.state().elapsed()
    }

    pub fn left_of(&self, limit: Duration) -> Duration {
        limit.saturating_sub(self.elapsed())
    }

    /// Counts time that was measured elsewhere.
    pub fn add(&self, time: Duration) {
        self.state().counted += time;
    }

    pub async fn paused<T>(&self, wait: impl Future<Output = T>) -> T {
        self.state().set_pauses(|pauses| pauses + 1);
        let _pause = Pause(self);
        wait.await
    }

    /// Drops `task`, and gives `None`, once the stopwatch has reached `limit`.
    pub async fn within<T>(&self, limit: Duration, task: impl Future<Output = T>) -> Option<T> {
        let reached = async {
            while self.elapsed() < limit {
                sleep(self.left_of(limit).max(SHORTEST_SLEEP)).await;
            }
        };
        tokio::select! {
            biased;
            done = task => Some(done),
            () = reached => None,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_the_time_between_waits_counts() {
        let (watch, began, seconds) = (Stopwatch::start(), Instant::now(), Duration::from_secs);
        let task = async {
            sleep(seconds(2)).await;
            tokio::join!(watch.paused(sleep(seconds(100))), watch.paused(sleep(seconds(50))));
            sleep(seconds(100)).await;
        };
        assert_eq!(watch.within(seconds(5), task).await, None);
        assert_eq!((watch.elapsed(), began.elapsed()), (seconds(5), seconds(105)));
    }
}
