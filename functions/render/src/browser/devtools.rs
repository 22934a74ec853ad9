//! The DevTools protocol over a pipe. Unlike a port, no other process can connect to a pipe, and it
//! closes when we die; the client crates speak only WebSocket.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fetchonce_shared::model::{Failure, Reason};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};

#[derive(Debug)]
pub enum Fault {
    /// The tab or the browser is gone.
    Closed,
    /// The command was refused, or its script threw.
    Refused(String),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Closed => Self::shortage(),
            Fault::Refused(cause) => {
                tracing::warn!(
                    cause = &cause[..cause.floor_char_boundary(300)],
                    "the browser refused a command"
                );
                Self::new(Reason::Internal, "The browser could not process this page.")
            }
        }
    }
}

pub struct Event {
    pub method: String,
    pub params: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    id: u64,
    session_id: String,
    method: String,
    params: Value,
    result: Value,
    error: Option<Value>,
}

#[derive(Default)]
struct Dispatcher {
    last_id: u64,
    /// By session. The browser's own is the empty one.
    lines: HashMap<String, Line>,
}

#[derive(Default)]
struct Line {
    calls: HashMap<u64, oneshot::Sender<Result<Value, Fault>>>,
    events: Option<mpsc::UnboundedSender<Event>>,
}

#[derive(Clone)]
pub struct DevTools {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    board: Arc<Mutex<Dispatcher>>,
}

#[derive(Clone)]
pub struct Session {
    devtools: DevTools,
    id: String,
}

fn lock(board: &Mutex<Dispatcher>) -> MutexGuard<'_, Dispatcher> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

impl DevTools {
    pub fn new(mut to_browser: ChildStdin, from_browser: ChildStdout) -> Self {
        let (outgoing, mut to_send) = mpsc::unbounded_channel::<Vec<u8>>();
        tokio::spawn(async move {
            while let Some(message) = to_send.recv().await
                && to_browser.write_all(&message).await.is_ok()
            {}
        });
        let board =
            Arc::new(Mutex::new(Dispatcher { last_id: 0, lines: [(String::new(), Line::default())].into() }));
        tokio::spawn(route(from_browser, board.clone()));
        Self { outgoing, board }
    }

    pub fn is_open(&self) -> bool {
        lock(&self.board).lines.contains_key("")
    }

    pub fn root(&self) -> Session {
        Session { devtools: self.clone(), id: String::new() }
    }

    /// Opens the session with this id, and gives its events.
    pub fn listen(&self, id: &str) -> (Session, mpsc::UnboundedReceiver<Event>) {
        let (events, received) = mpsc::unbounded_channel();
        let mut board = lock(&self.board);
        if !board.lines.is_empty() {
            board.lines.entry(id.to_owned()).or_default().events = Some(events);
        }
        (Session { devtools: self.clone(), id: id.to_owned() }, received)
    }
}

async fn route(from_browser: ChildStdout, board: Arc<Mutex<Dispatcher>>) {
    let mut messages = BufReader::with_capacity(1 << 16, from_browser).split(0);
    while let Ok(Some(bytes)) = messages.next_segment().await {
        let Some(message) = parse(&bytes) else { continue };
        let lines = &mut lock(&board).lines;
        match message.method.as_str() {
            "Inspector.targetCrashed" => drop(lines.remove(&message.session_id)),
            "Target.detachedFromTarget" => {
                drop(message.params["sessionId"].as_str().and_then(|id| lines.remove(id)))
            }
            "" => {
                if let Some(caller) =
                    lines.get_mut(&message.session_id).and_then(|line| line.calls.remove(&message.id))
                {
                    caller
                        .send(
                            message
                                .error
                                .map_or(Ok(message.result), |error| Err(Fault::Refused(error.to_string()))),
                        )
                        .ok();
                }
            }
            _ => {
                if let Some(events) = lines.get(&message.session_id).and_then(|line| line.events.as_ref()) {
                    events.send(Event { method: message.method, params: message.params }).ok();
                }
            }
        }
    }
    lock(&board).lines.clear();
}

/// A page's strings can hold half of a surrogate pair, which JSON parsers refuse.
fn parse(bytes: &[u8]) -> Option<Message> {
    serde_json::from_slice(bytes).ok().or_else(|| {
        let text = String::from_utf8_lossy(bytes).replace("\\\\", "\\u005c");
        let mended =
            "89abcdef".chars().fold(text, |text, digit| text.replace(&format!("\\ud{digit}"), "\\u25"));
        serde_json::from_str(&mended).ok()
    })
}

pub fn call_of(function: &str, argument: &Value) -> String {
    format!("({})({argument})", function.trim_end().trim_end_matches(';'))
}

impl Session {
    /// Sends the command at once, so that several can be on their way before any is awaited.
    pub fn call(&self, method: &str, params: Value) -> impl Future<Output = Result<Value, Fault>> + use<> {
        let (caller, answer) = oneshot::channel();
        let id = {
            let board = &mut *lock(&self.devtools.board);
            board.last_id += 1;
            board.lines.get_mut(&self.id).map(|line| line.calls.insert(board.last_id, caller));
            board.last_id
        };
        let mut message = json!({"id": id, "method": method});
        message["params"] = params;
        if !self.id.is_empty() {
            message["sessionId"] = self.id.as_str().into();
        }
        self.devtools.outgoing.send((message.to_string() + "\0").into_bytes()).ok();
        async { answer.await.unwrap_or(Err(Fault::Closed)) }
    }

    /// For a command whose answer changes nothing.
    pub fn send(&self, method: &str, params: Value) {
        drop(self.call(method, params));
    }

    /// Calls a function, given as its source, in the page's own context unless another is named.
    pub async fn run(
        &self,
        function: &str,
        argument: &Value,
        context: Option<Value>,
    ) -> Result<Value, Fault> {
        let mut call =
            json!({"expression": call_of(function, argument), "awaitPromise": true, "returnByValue": true});
        if let Some(context) = context {
            call["contextId"] = context;
        }
        let mut answer = self.call("Runtime.evaluate", call).await?;
        match answer.get("exceptionDetails") {
            Some(thrown) => Err(Fault::Refused(thrown["exception"]["description"].to_string())),
            None => Ok(answer["result"]["value"].take()),
        }
    }

    pub fn close(&self) {
        lock(&self.devtools.board).lines.remove(&self.id);
    }
}
