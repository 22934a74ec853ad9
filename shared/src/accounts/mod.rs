//! Organizations, projects and their credentials.

mod callers;
mod records;

pub use callers::Caller;
use callers::Callers;
pub use records::*;

use crate::Error;
use crate::backend::{Expect, Index, Key, Write};
use crate::clock::Timestamp;
use crate::ids::{OrgId, ProjectId};
use crate::store::{Listing, Record, Store};

pub struct Accounts {
    store: Store,
    callers: Callers,
}

/// A new credential. This is the only time that its secret is known.
pub struct Issued {
    pub credential: Credential,
    pub secret: String,
}

impl Accounts {
    pub fn new(store: Store) -> Self {
        Self { store, callers: Callers::new() }
    }

    pub fn now(&self) -> Timestamp {
        self.store.now()
    }

    /// An organization with no limits, not yet stored.
    pub fn draft_org(&self, name: String) -> Org {
        Org {
            id: OrgId::new(self.now(), self.store.entropy()),
            name,
            admin_emails: Vec::new(),
            monthly_credits: None,
            max_concurrent: None,
            allow_overage: false,
            meter_shards: DEFAULT_METER_SHARDS,
            created_at: self.now(),
        }
    }

    /// A project with default settings, not yet stored.
    pub fn draft_project(&self, org: &OrgId, name: String) -> Project {
        Project {
            id: ProjectId::new(self.now(), self.store.entropy()),
            org: org.clone(),
            name,
            default_webhook_url: None,
            requests_per_minute: None,
            obey_robots: true,
            signing: Signing { enabled: false, secret: self.new_signing_secret(), previous: None },
            created_at: self.now(),
        }
    }

    pub fn new_signing_secret(&self) -> String {
        self.store.entropy().secret("whsec_")
    }

    /// Stores `org` and issues its admin token.
    pub async fn create_org(&self, org: &Org) -> Result<Issued, Error> {
        let put = self.store.put(org, Expect::Absent);
        self.issue_with(Grant::Org(org.id.clone()), vec![put]).await
    }

    /// Stores `project` and issues its first API key.
    pub async fn create_project(&self, project: &Project) -> Result<Issued, Error> {
        let put = self.store.put(project, Expect::Absent);
        self.issue_with(Grant::Project(project.org.clone(), project.id.clone()), vec![put]).await
    }

    pub async fn issue(&self, grant: Grant) -> Result<Issued, Error> {
        self.issue_with(grant, Vec::new()).await
    }

    async fn issue_with(&self, grant: Grant, mut writes: Vec<Write>) -> Result<Issued, Error> {
        let prefix = if matches!(grant, Grant::Project(..)) { "fo_key_" } else { "fo_admin_" };
        let secret = self.store.entropy().secret(prefix);
        let credential = Credential::new(&secret, grant, self.now());
        writes.push(self.store.put(&credential, Expect::Absent));
        self.store.commit(writes).await?;
        Ok(Issued { credential, secret })
    }

    /// What `secret` gives access to, if anything.
    pub async fn grant(&self, secret: &str) -> Result<Option<Grant>, Error> {
        Ok(self.credential(&Credential::id_of(secret)).await?.map(|found| found.grant))
    }

    pub async fn credential(&self, id: &str) -> Result<Option<Credential>, Error> {
        if id.len() != Credential::id_of("").len() {
            return Ok(None);
        }
        self.store.get(&Credential::key_of(id)).await
    }

    pub async fn revoke(&self, credential: &Credential) -> Result<(), Error> {
        let deleted = self.store.commit(vec![Write::Delete(credential.key())]).await;
        self.callers.forget();
        deleted
    }

    pub async fn org(&self, id: &OrgId) -> Result<Option<Org>, Error> {
        self.store.get(&Org::key_of(id)).await
    }

    pub async fn project(&self, id: &ProjectId) -> Result<Option<Project>, Error> {
        self.store.get(&Project::key_of(id)).await
    }

    /// Applies `edit`, which must be safe to repeat, to the latest form of `record`.
    pub async fn edit<R>(&self, record: &R, edit: impl Fn(&mut R)) -> Result<R, Error>
    where
        R: Record + Clone + PartialEq,
    {
        let key: Key = record.key();
        let edited = self.store.update(&key, |current: Option<&R>| {
            let mut next = current?.clone();
            edit(&mut next);
            (Some(&next) != current).then_some(next)
        });
        let edited = edited.await;
        self.callers.forget();
        edited?.record.ok_or_else(|| Error::Damaged(format!("{} is missing", key.partition)))
    }

    pub async fn orgs(&self, cursor: Option<String>) -> Result<Listing<Org>, Error> {
        self.store.page(Index::List, vec![Org::LIST.into()], cursor).await
    }

    pub async fn projects(&self, org: &OrgId, cursor: Option<String>) -> Result<Listing<Project>, Error> {
        self.store.page(Index::List, vec![Project::list_of(org)], cursor).await
    }

    pub async fn keys(
        &self,
        project: &ProjectId,
        cursor: Option<String>,
    ) -> Result<Listing<Credential>, Error> {
        self.store.page(Index::List, vec![Credential::list_of(project)], cursor).await
    }
}
