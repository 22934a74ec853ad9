//! Limits that apply to each tenant, site or endpoint by itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A semaphore for each name, kept only while someone holds or awaits it.
pub struct KeyedSemaphore {
    permits: u32,
    open: Mutex<(HashMap<String, Weak<Semaphore>>, usize)>,
}

impl KeyedSemaphore {
    pub fn new(permits: u32) -> Self {
        Self { permits, open: Mutex::default() }
    }

    /// Waits, in order of arrival, for `weight` of the permits under `name`. A weight above the
    /// limit takes them all.
    pub async fn acquire(&self, name: &str, weight: usize) -> OwnedSemaphorePermit {
        let weight = u32::try_from(weight).unwrap_or(u32::MAX).min(self.permits);
        self.semaphore(name).acquire_many_owned(weight).await.expect("a semaphore is never closed")
    }

    fn semaphore(&self, name: &str) -> Arc<Semaphore> {
        let (open, prune_at) = &mut *self.open.lock().expect("nothing panics under this lock");
        if let Some(semaphore) = open.get(name).and_then(Weak::upgrade) {
            return semaphore;
        }
        if open.len() >= *prune_at {
            open.retain(|_, semaphore| semaphore.strong_count() > 0);
            *prune_at = (open.len() * 2).max(1024);
        }
        let semaphore = Arc::new(Semaphore::new(self.permits as usize));
        open.insert(name.to_owned(), Arc::downgrade(&semaphore));
        semaphore
    }
}
