//! Limits that apply to each tenant, site or endpoint by itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A value for each name, kept only while someone holds it.
pub struct Keyed<T>(Mutex<(HashMap<String, Weak<T>>, usize)>);

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Keyed<T> {
    pub fn get(&self, name: &str, new: impl FnOnce() -> T) -> Arc<T> {
        let (open, prune_at) = &mut *self.0.lock().expect("nothing panics under this lock");
        if let Some(value) = open.get(name).and_then(Weak::upgrade) {
            return value;
        }
        if open.len() >= *prune_at {
            open.retain(|_, value| value.strong_count() > 0);
            *prune_at = (open.len() * 2).max(1024);
        }
        let value = Arc::new(new());
        open.insert(name.to_owned(), Arc::downgrade(&value));
        value
    }
}

pub struct KeyedSemaphore {
    permits: u32,
    open: Keyed<Semaphore>,
}

impl KeyedSemaphore {
    pub fn new(permits: u32) -> Self {
        Self { permits, open: Keyed::default() }
    }

    /// Waits, in order of arrival, for `weight` of the permits under `name`. A weight above the
    /// limit takes them all.
    pub async fn acquire(&self, name: &str, weight: usize) -> OwnedSemaphorePermit {
        let weight = u32::try_from(weight).unwrap_or(u32::MAX).min(self.permits);
        let semaphore = self.open.get(name, || Semaphore::new(self.permits as usize));
        semaphore.acquire_many_owned(weight).await.expect("a semaphore is never closed")
    }
}
