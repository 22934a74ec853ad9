use std::sync::Arc;

use async_trait::async_trait;
use fetchonce_shared::Error;
use fetchonce_shared::backend::Consumer;
use fetchonce_shared::backend::embedded::{ConcurrencyLimits, Database, LocalQueue, OpenError};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::contract::Subject;

crate::keeps_the_contract!();

struct Forward {
    to: mpsc::UnboundedSender<String>,
    /// Lives as long as the test's runtime.
    _folder: TempDir,
}

#[async_trait]
impl Consumer for Forward {
    fn longest(&self) -> std::time::Duration {
        Default::default()
    }

    async fn consume(&self, body: &str, _: &CancellationToken) -> Result<(), Error> {
        self.to.send(body.into()).map_err(|error| Error::Unavailable(error.to_string()))
    }
}

async fn subject() -> Subject {
    let folder = TempDir::new().unwrap();
    let database = Arc::new(Database::open(folder.path()).unwrap());
    let ((queue, receiver), (to, received)) = (LocalQueue::new(), mpsc::unbounded_channel());
    let limits = ConcurrencyLimits { per_target: &[1], per_tenant: 1, in_all: 1 };
    tokio::spawn(receiver.serve(
        Arc::new(Forward { to, _folder: folder }),
        limits,
        Default::default(),
        Default::default(),
    ));
    Subject { table: database.clone(), blobs: database, queue: Arc::new(queue), received }
}

#[test]
fn a_file_from_a_later_version_is_refused() {
    let folder = TempDir::new().unwrap();
    drop(Database::open(folder.path()).unwrap());
    let file = rusqlite::Connection::open(folder.path().join("fetchonce.db")).unwrap();
    file.pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(Database::open(folder.path()), Err(OpenError::Later(99))));
}
