//! Telling admins of exhausted deliveries, with at most one mail an hour for a project.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::backend::Key;
use crate::clock::Timestamp;
use crate::ids::ProjectId;
use crate::ledger::{Delivery, Ledger};
use crate::store::Lease;
use crate::store::{Record, Store, Versioned};

const QUIET_PERIOD: Duration = Duration::from_hours(1);
/// Also the wait before a mail that could not be sent is tried again.
const MAIL_LEASE: Duration = Duration::from_mins(5);

#[derive(Clone, Serialize, Deserialize)]
struct AlertState {
    project: ProjectId,
    /// The last mail, which speaks for every delivery that was exhausted by then.
    mailed_at: Option<Timestamp>,
    lease: Option<Lease>,
}

impl AlertState {
    fn key_of(project: &ProjectId) -> Key {
        Key::alone(format!("alerts#{project}"))
    }

    fn covers(&self, exhausted_at: Timestamp) -> bool {
        self.mailed_at.is_some_and(|mailed_at| exhausted_at <= mailed_at)
    }

    /// When the next mail may be sent, if that is later than `now`.
    fn quiet_until(&self, now: Timestamp) -> Option<Timestamp> {
        let quiet = self.mailed_at.map(|mailed_at| mailed_at + QUIET_PERIOD).filter(|until| now < *until);
        quiet.max(Lease::held_until(self.lease.as_ref(), now))
    }
}

impl Versioned for AlertState {}

impl Record for AlertState {
    fn key(&self) -> Key {
        Self::key_of(&self.project)
    }
}

/// The right to send a project's next mail.
pub struct AlertTurn {
    nonce: String,
    at: Timestamp,
}

pub struct Alerts {
    store: Store,
    ledger: Arc<Ledger>,
}

impl Alerts {
    pub fn new(store: Store, ledger: Arc<Ledger>) -> Self {
        Self { store, ledger }
    }

    /// Says whether to mail about `delivery` now. If not, either a mail has covered it or it stays
    /// due until the next one may be sent.
    pub async fn turn(&self, delivery: &Delivery) -> Result<Option<AlertTurn>, Error> {
        let Some(exhausted_at) = delivery.alert_owed else { return Ok(None) };
        let (nonce, now) = (self.store.entropy().nonce(), self.store.now());
        let take = |alerts: Option<&AlertState>| {
            if alerts.is_some_and(|alerts| alerts.covers(exhausted_at) || alerts.quiet_until(now).is_some()) {
                return None;
            }
            let lease = Some(Lease { nonce: nonce.clone(), until: now + MAIL_LEASE });
            let mailed_at = alerts.and_then(|alerts| alerts.mailed_at);
            Some(AlertState { project: delivery.project.clone(), mailed_at, lease })
        };
        let alerts = self.store.update(&AlertState::key_of(&delivery.project), take).await?.record;
        match alerts {
            Some(alerts) if Lease::is(alerts.lease.as_ref(), &nonce) => {
                return Ok(Some(AlertTurn { nonce, at: now.max(exhausted_at) }));
            }
            Some(alerts) if !alerts.covers(exhausted_at) => {
                self.ledger.set_alert(delivery, alerts.quiet_until(now).or(Some(now))).await?;
            }
            _ => self.ledger.set_alert(delivery, None).await?,
        }
        Ok(None)
    }

    /// Records that the mail was sent.
    pub async fn record(&self, delivery: &Delivery, turn: AlertTurn) -> Result<(), Error> {
        let record = |alerts: Option<&AlertState>| {
            let alerts = alerts.filter(|alerts| Lease::is(alerts.lease.as_ref(), &turn.nonce))?;
            Some(AlertState { mailed_at: Some(turn.at), lease: None, ..alerts.clone() })
        };
        self.store.update(&AlertState::key_of(&delivery.project), record).await?;
        self.ledger.set_alert(delivery, None).await
    }
}
