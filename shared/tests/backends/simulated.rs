use fetchonce_shared::Backends;
use fetchonce_simulation::{Queued, World, connect};
use tokio::sync::mpsc;

use crate::contract::Subject;

crate::keeps_the_contract!();

async fn subject() -> Subject {
    let ((post, mut arrivals), (forward, received)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let Backends { table, blobs, runs, .. } = connect(&World::steady(), 0, &post);
    tokio::spawn(async move {
        while let Some(Queued::Run(message)) = arrivals.recv().await {
            forward.send(message.body).ok();
        }
    });
    Subject { table, blobs, queue: runs, received }
}
