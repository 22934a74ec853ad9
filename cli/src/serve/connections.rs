//! The server's connections. One that is silent or slow is closed, and can never keep a caller out.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use futures::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// For a request's head, for its body, for the next request, and for a caller to read on.
const PATIENCE: Duration = Duration::from_secs(30);
const TO_MAKE_ROOM: Duration = Duration::from_millis(10);

/// Since when a connection has had no request in hand, if it has none.
struct Idle(Mutex<Option<Instant>>);

impl Idle {
    fn set(&self, since: Option<Instant>) {
        *self.0.lock().expect("nothing panics under this lock") = since;
    }

    fn since(&self) -> Option<Instant> {
        *self.0.lock().expect("nothing panics under this lock")
    }
}

/// Serves until `stop` is cancelled, and then until the requests in hand are answered.
pub async fn serve(listener: TcpListener, app: Router, stop: CancellationToken) {
    let (mut tasks, mut open) = (JoinSet::new(), HashMap::<Id, (Arc<Idle>, AbortHandle)>::new());
    let most = most_connections();
    loop {
        let accepted = tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(ended) = tasks.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        let is_short = accepted.as_ref().is_err_and(|error| fetchonce_shared::system::is_shortage(error));
        if let Ok((stream, _)) = accepted {
            let idle = Arc::new(Idle(Mutex::new(Some(Instant::now()))));
            let task = tasks.spawn(converse(stream, app.clone(), idle.clone(), stop.clone()));
            open.insert(task.id(), (idle, task));
        }
        if is_short || open.len() > most {
            sleep(TO_MAKE_ROOM).await;
            close_longest_idle(&open);
        }
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

/// Half of the descriptors, so that pages, webhooks and the database have the rest.
fn most_connections() -> usize {
    #[cfg(unix)]
    return rlimit::Resource::NOFILE.get_soft().map_or(512, |limit| (limit / 2) as usize);
    #[cfg(not(unix))]
    usize::MAX
}

/// An eighth of them at a time, so that a flood does not cost a search for each newcomer.
fn close_longest_idle(open: &HashMap<Id, (Arc<Idle>, AbortHandle)>) {
    let mut idle: Vec<_> = open.values().filter_map(|(idle, task)| Some((idle.since()?, task))).collect();
    idle.sort_unstable_by_key(|(since, _)| *since);
    idle.iter().take(idle.len().div_ceil(8)).for_each(|(_, task)| task.abort());
}

async fn converse(stream: TcpStream, app: Router, idle: Arc<Idle>, stop: CancellationToken) {
    stream.set_nodelay(true).ok();
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(PATIENCE));
    let answer = service_fn(|request: Request<Incoming>| {
        let (app, idle) = (app.clone(), idle.clone());
        idle.set(None);
        async move {
            let response = app.oneshot(request.map(in_time)).await;
            idle.set(Some(Instant::now()));
            response
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .serve_connection(TokioIo::new(Box::pin(stream)), answer)
    );
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

/// The same body, which fails if it has not all come in time.
fn in_time(body: Incoming) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    let deadline = Instant::now() + PATIENCE;
    Body::from_stream(stream::try_unfold(Body::new(body).into_data_stream(), move |mut chunks| async move {
        let chunk = timeout_at(deadline, chunks.next()).await?.transpose().map_err(io::Error::other)?;
        io::Result::Ok(chunk.map(|chunk| (chunk, chunks)))
    }))
}
