use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::backend::Key;
use crate::clock::{DAY, Timestamp};
use crate::ids::{OrgId, ProjectId, digest};
use crate::store::{Record, Versioned};

pub const DEFAULT_METER_SHARDS: u8 = 8;
pub const MAX_METER_SHARDS: u8 = 64;
const ROTATION_WINDOW: Duration = DAY;

/// Owns the allowance and the cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Org {
    pub id: OrgId,
    pub name: String,
    pub admin_emails: Vec<String>,
    pub monthly_credits: Option<i64>,
    pub max_concurrent: Option<i64>,
    pub allow_overage: bool,
    /// Fixed at creation: open runs name the shards that they hold.
    pub meter_shards: u8,
    pub created_at: Timestamp,
}

impl Org {
    pub(super) const LIST: &str = "orgs";

    pub fn key_of(id: &OrgId) -> Key {
        Key::alone(format!("org#{id}"))
    }
}

impl Versioned for Org {}

impl Record for Org {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }

    fn listed(&self) -> Option<Key> {
        Some(Key::new(Self::LIST, self.id.as_str()))
    }
}

/// Owns API keys, tokens and webhook settings. It has no `Debug`, as it holds secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub id: ProjectId,
    pub org: OrgId,
    pub name: String,
    pub default_webhook_url: Option<Url>,
    pub requests_per_minute: Option<i64>,
    pub obey_robots: bool,
    pub signing: Signing,
    pub created_at: Timestamp,
}

impl Project {
    pub fn key_of(id: &ProjectId) -> Key {
        Key::alone(format!("project#{id}"))
    }

    pub(super) fn list_of(org: &OrgId) -> String {
        format!("projects#{org}")
    }
}

impl Versioned for Project {}

impl Record for Project {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }

    fn listed(&self) -> Option<Key> {
        Some(Key::new(Self::list_of(&self.org), self.id.as_str()))
    }
}

/// The secret outlasts turning signing off, so that turning it on again breaks no receiver.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Signing {
    pub enabled: bool,
    pub secret: String,
    pub previous: Option<PreviousSecret>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PreviousSecret {
    pub secret: String,
    pub until: Timestamp,
}

impl Signing {
    /// Does nothing if `secret` is already the current one, so it is safe to repeat.
    pub fn rotate(&mut self, secret: &str, now: Timestamp) {
        if self.secret != secret {
            let secret = std::mem::replace(&mut self.secret, secret.to_owned());
            self.previous = Some(PreviousSecret { secret, until: now + ROTATION_WINDOW });
        }
    }

    pub fn previous_at(&self, now: Timestamp) -> Option<&PreviousSecret> {
        self.previous.as_ref().filter(|previous| now < previous.until)
    }

    /// The secrets that sign a delivery sent at `now`, newest first.
    pub fn secrets_at(&self, now: Timestamp) -> Vec<&str> {
        let previous = self.previous_at(now).map(|previous| previous.secret.as_str());
        [self.secret.as_str()].into_iter().chain(previous).filter(|_| self.enabled).collect()
    }
}

/// What a bearer secret gives access to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Operator,
    Org(OrgId),
    Project(OrgId, ProjectId),
}

/// An API key or admin token, of which only the hash is kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credential {
    /// Made from the secret's hash.
    pub id: String,
    /// The secret's last characters, by which its owner can recognise it.
    pub ends_with: String,
    pub grant: Grant,
    pub created_at: Timestamp,
}

impl Credential {
    pub(super) fn new(secret: &str, grant: Grant, created_at: Timestamp) -> Self {
        let ends_with = secret[secret.len() - 4..].to_owned();
        Self { id: Self::id_of(secret), ends_with, grant, created_at }
    }

    pub(super) fn id_of(secret: &str) -> String {
        format!("key_{}", digest(secret))
    }

    pub(super) fn key_of(id: &str) -> Key {
        Key::alone(format!("credential#{id}"))
    }

    pub(super) fn list_of(project: &ProjectId) -> String {
        format!("keys#{project}")
    }
}

impl Versioned for Credential {}

impl Record for Credential {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }

    fn listed(&self) -> Option<Key> {
        let Grant::Project(_, project) = &self.grant else { return None };
        let sort = format!("{:017}{}", self.created_at.as_microsecond(), self.id);
        Some(Key::new(Credential::list_of(project), sort))
    }
}
