//! From an API key to its project and organization, through a short-lived cache.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use quick_cache::sync::Cache;

use super::{Accounts, Credential, Grant, Org, Project};
use crate::Error;
use crate::clock::Timestamp;
use crate::ids::{OrgId, ProjectId};

/// Keeps a change made by another process in force within five seconds.
const CACHE_LIFE: Duration = Duration::from_secs(4);

/// Whoever holds a project's API key.
pub struct Caller {
    pub org: Org,
    pub project: Project,
}

#[derive(Clone)]
struct Cached {
    caller: Arc<Caller>,
    /// Calendar time, which is sure to go on while Lambda has the process frozen.
    asked_at: Timestamp,
    generation: u64,
}

pub(super) struct Callers {
    cache: Cache<String, Cached>,
    generation: AtomicU64,
}

impl Callers {
    pub(super) fn new() -> Self {
        Self { cache: Cache::new(4096), generation: AtomicU64::new(0) }
    }

    /// Voids every entry, those whose lookup is still under way included.
    pub(super) fn forget(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
    }
}

impl Accounts {
    pub async fn caller(&self, api_key: &str) -> Result<Option<Arc<Caller>>, Error> {
        let id = Credential::id_of(api_key);
        let asked_at = self.now();
        let generation = self.callers.generation.load(Ordering::SeqCst);
        if let Some(cached) = self.callers.cache.get(&id)
            && cached.generation == generation
            && (cached.asked_at..cached.asked_at + CACHE_LIFE).contains(&asked_at)
        {
            return Ok(Some(cached.caller));
        }
        let Some(Grant::Project(org, project)) = self.grant(api_key).await? else {
            return Ok(None);
        };
        let caller = Arc::new(self.current(&org, &project).await?);
        self.callers.cache.insert(id, Cached { caller: caller.clone(), asked_at, generation });
        Ok(Some(caller))
    }

    /// A project and its organization as they are now, never from the cache.
    pub async fn current(&self, org: &OrgId, project: &ProjectId) -> Result<Caller, Error> {
        let (org, project) = (Org::key_of(org), Project::key_of(project));
        let rows = self.store.read(vec![org.clone(), project.clone()]).await?;
        Ok(Caller { org: rows.require(&org)?, project: rows.require(&project)? })
    }
}
