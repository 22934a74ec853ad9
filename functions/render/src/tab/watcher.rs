//! Follows a tab's events: answers what needs an answer, and keeps count of how far the page is.

use std::collections::HashMap;
use std::sync::Arc;

use fetchonce_shared::model::address::parse_address;
use fetchonce_shared::model::{Failure, Obstacle};
use fetchonce_shared::net::fetch::Page;
use fetchonce_shared::net::rendering::RenderRequest;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use url::Url;

use super::console;
use super::requests::Requests;
use crate::Resources;
use crate::browser::{Event, Session};

/// The kinds of request that can change what a page shows. A stream or a beacon may never end.
const AWAITED: [&str; 7] = ["Document", "Script", "Stylesheet", "XHR", "Fetch", "Image", "Font"];

pub struct Progress {
    pub url: Url,
    /// When the current document arrived, and whether it has been parsed. `None` while one is on its way.
    pub document: Option<(Instant, bool)>,
    /// When each open request began.
    pub open: HashMap<String, Instant>,
    /// Goes up with every request that begins or ends well, and every new document.
    pub activity: u64,
    pub console: Vec<Value>,
    pub failure: Option<Failure>,
}

pub struct Watcher {
    page: Session,
    frame: Value,
    requests: Requests,
    progress: watch::Sender<Progress>,
    /// The request for the document that is on its way, and its response once that is known.
    arriving: Option<(Value, Value)>,
    /// The document to go on with if that request comes to nothing.
    current: Option<(Instant, bool)>,
}

impl Watcher {
    pub fn new(
        page: Session,
        frame: Value,
        resources: Arc<Resources>,
        request: Arc<RenderRequest>,
    ) -> (Self, watch::Receiver<Progress>) {
        let start = Progress {
            url: request.visit.url.clone(),
            document: None,
            open: HashMap::new(),
            activity: 0,
            console: Vec::new(),
            failure: None,
        };
        let (progress, watched) = watch::channel(start);
        let requests = Requests::new(page.clone(), resources, request);
        (Self { page, frame, requests, progress, arriving: None, current: None }, watched)
    }

    pub async fn run(mut self, mut events: mpsc::UnboundedReceiver<Event>) {
        let mut answers = JoinSet::new();
        loop {
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) if event.method == "Fetch.requestPaused" => {
                        let is_main = event.params["frameId"] == self.frame && event.params["resourceType"] == "Document";
                        answers.spawn(self.requests.answer(event.params, is_main));
                    }
                    Some(event) => self.progress.clone().send_modify(|progress| self.note(&event, progress)),
                    None => return,
                },
                Some(Ok(Err(failure))) = answers.join_next() => self.progress.send_modify(|progress| _ = progress.failure.get_or_insert(failure)),
            }
        }
    }

    fn note(&mut self, Event { method, params }: &Event, progress: &mut Progress) {
        let (request, kind) = (&params["requestId"], params["type"].as_str().unwrap_or_default());
        let (key, is_arriving) = (
            request.as_str().unwrap_or_default(),
            self.arriving.as_ref().is_some_and(|(id, _)| id == request),
        );
        match method.as_str() {
            "Page.javascriptDialogOpening" => {
                self.page.send("Page.handleJavaScriptDialog", json!({"accept": kind == "beforeunload"}))
            }
            "Network.requestWillBeSent" if kind == "Document" && params["frameId"] == self.frame => {
                self.arriving = Some((request.clone(), Value::Null))
            }
            // A worker's own script is asked for here, but ends in the worker.
            "Network.requestWillBeSent" if AWAITED.contains(&kind) && params["loaderId"] != "" => {
                progress.open.insert(key.into(), Instant::now());
            }
            "Network.responseReceived" if is_arriving => {
                self.arriving = Some((request.clone(), params["response"].clone()))
            }
            "Network.loadingFailed" if is_arriving => {
                self.arriving = None;
                // A download, or an answer with no content, leaves the page where it is.
                if params["errorText"] != "net::ERR_ABORTED" || self.current.is_none() {
                    let error = params["errorText"].as_str().unwrap_or_default();
                    progress.failure.get_or_insert(Failure::unreachable(obstacle(error)));
                }
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                progress.activity += u64::from(progress.open.remove(key).is_some())
            }
            "Page.frameNavigated" if params["frame"]["id"] == self.frame => {
                let Some((_, response)) = self.arriving.take() else { return };
                let url = [&params["frame"]["url"], &params["frame"]["urlFragment"]]
                    .map(|part| part.as_str().unwrap_or_default())
                    .concat();
                progress.url = url.parse().unwrap_or_else(|_| progress.url.clone());
                progress.open.clear();
                progress.activity += 1;
                self.current = Some((Instant::now(), false));
                let head = head_of(&response, &progress.url);
                if head.status >= 400 {
                    let failure = if head.has_challenge_header() { head.wall() } else { head.failure() };
                    progress.failure.get_or_insert(failure);
                }
            }
            "Page.navigatedWithinDocument" if params["frameId"] == self.frame => {
                let url = params["url"].as_str().and_then(|url| parse_address(url).ok());
                progress.url = url.unwrap_or_else(|| progress.url.clone());
            }
            "Page.domContentEventFired" => self.current = self.current.map(|(since, _)| (since, true)),
            "Page.frameStoppedLoading" if params["frameId"] == self.frame => {
                self.current = self.current.map(|(since, _)| (since, true))
            }
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" => {
                console::note(method, params, &mut progress.console)
            }
            _ => {}
        }
        progress.document = self.current.filter(|_| self.arriving.is_none());
    }
}

fn head_of(response: &Value, url: &Url) -> Page {
    let headers = response["headers"].as_object().into_iter().flatten();
    let headers =
        headers.map(|(name, value)| (name.to_lowercase(), value.as_str().unwrap_or_default().into()));
    let status = response["status"].as_u64().unwrap_or(200) as u16;
    Page { url: url.clone(), status, headers: headers.collect(), bytes: Default::default() }
}

/// Reads one of Chromium's `net::ERR_` codes.
fn obstacle(error: &str) -> Obstacle {
    let has = |words: &[&str]| words.iter().any(|word| error.contains(word));
    match () {
        () if has(&["CERT"]) => Obstacle::Certificate,
        () if has(&["REDIRECT"]) => Obstacle::Redirects,
        () if has(&["RESET", "CLOSED", "EMPTY_RESPONSE", "INCOMPLETE", "LENGTH_MISMATCH"]) => Obstacle::Cut,
        () if has(&["DECODING", "INVALID"]) => Obstacle::Answer,
        () => Obstacle::Connection,
    }
}
