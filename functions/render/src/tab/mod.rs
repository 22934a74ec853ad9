//! One visit, in a context of its own that shares nothing with any other.

mod console;
mod print;
mod ready;
mod requests;
mod screenshot;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fetchonce_shared::egress::Door;
use fetchonce_shared::fetch::MAX_PAGE;
use fetchonce_shared::rendering::{Capture, INCLUDED, Order, Taken, View};
use fetchonce_shared::work::{Failure, MAX_DEPTH, Media};
pub use requests::relay;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use watcher::{Progress, Watcher};

use crate::Surroundings;
use crate::browser::{Browser, Fault, Session, call_of};

/// Left at the end, to give back the views that were taken in time.
const TO_ANSWER: Duration = Duration::from_millis(100);

/// The attribute with which scroll.js marks a list that may hold only the rows in view.
const RECYCLES: &str = "data-fetchonce-recycles";
/// flatten.js, which is given rows.js to call.
const FLATTEN: &str = concat!(
    "(options) => { const collectRows = ",
    include_str!("../scripts/rows.js"),
    "const flatten = ",
    include_str!("../scripts/flatten.js"),
    "return flatten(options, collectRows) }"
);

/// Where a script of ours runs.
#[derive(Clone, Copy, PartialEq)]
enum World {
    /// Among the page's globals.
    Page,
    /// On the same elements, but out of reach of what the page has redefined.
    Apart,
}

struct Tab<'a> {
    page: Session,
    frame: Value,
    door: &'a Door,
    order: &'a Order,
    progress: watch::Receiver<Progress>,
    deadline: Instant,
}

/// Dropping it closes the tab, with its workers, its storage and its connections.
struct Context {
    browser: Arc<Browser>,
    id: Value,
    page: Option<Session>,
    door: Door,
}

impl Drop for Context {
    fn drop(&mut self) {
        self.page.iter().for_each(Session::close);
        self.browser
            .devtools
            .root()
            .send("Target.disposeBrowserContext", json!({"browserContextId": self.id}));
    }
}

impl Context {
    async fn open(browser: Arc<Browser>, door: Door) -> Result<Self, Fault> {
        let proxied = json!({"proxyServer": format!("socks5://127.0.0.1:{}", door.port), "proxyBypassList": "<-loopback>"});
        let id =
            browser.devtools.root().call("Target.createBrowserContext", proxied).await?["browserContextId"]
                .take();
        Ok(Self { browser, id, page: None, door })
    }
}

pub async fn visit(
    browser: Arc<Browser>,
    surroundings: &Arc<Surroundings>,
    order: &Arc<Order>,
    deadline: Instant,
) -> Result<Capture, Failure> {
    let (root, door) = (
        browser.devtools.root(),
        surroundings.fetcher.egress(&order.manners)?.door().map_err(|_| Failure::internal())?,
    );
    // In a task, so that a visit that is dropped just now still closes the context.
    let mut context = tokio::spawn(Context::open(browser, door)).await.map_err(|_| Failure::internal())??;
    root.send("Browser.setDownloadBehavior", json!({"behavior": "deny", "browserContextId": context.id}));
    let (width, height) = (order.work.screenshot.viewport_width.0, order.work.screenshot.viewport_height.0);
    let target = json!({"url": "about:blank", "browserContextId": context.id, "width": width, "height": height, "newWindow": true});
    let frame = root.call("Target.createTarget", target).await?["targetId"].take();
    let attached = root.call("Target.attachToTarget", json!({"targetId": frame, "flatten": true})).await?;
    let (page, events) = context.browser.devtools.listen(attached["sessionId"].as_str().unwrap_or_default());
    context.page = Some(page.clone());

    let (watcher, progress) = Watcher::new(page.clone(), frame.clone(), surroundings.clone(), order.clone());
    let _watching = AbortOnDropHandle::new(tokio::spawn(watcher.run(events)));
    let mut tab = Tab { page, frame, door: &context.door, order, progress, deadline: deadline - TO_ANSWER };
    tab.open(surroundings);
    tab.load().await?;
    tab.tidy(surroundings).await?;

    let mut views = std::collections::BTreeMap::new();
    for view in order.wanted.iter().copied() {
        let taken =
            timeout_at(tab.deadline, tab.take(view)).await.unwrap_or_else(|_| Err(Failure::timeout()));
        views.insert(view, taken.map(Taken));
    }
    let final_url = tab.progress.borrow().url.clone();
    Ok(Capture { final_url, views })
}

impl Tab<'_> {
    fn open(&self, surroundings: &Surroundings) {
        let (page, work, shot) = (&self.page, &self.order.work, &self.order.work.screenshot);
        page.send("Page.enable", json!({}));
        let watch = call_of(
            include_str!("../scripts/watch.js"),
            &json!({"picturesAreOff": requests::is_text_only(self.order)}),
        );
        page.send("Page.addScriptToEvaluateOnNewDocument", json!({"source": watch}));
        page.send(
            "Network.enable",
            json!({"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 0}),
        );
        page.send("Network.setBypassServiceWorker", json!({"bypass": true}));
        page.send("Fetch.enable", json!({"patterns": requests::patterns(surroundings, self.order)}));
        if self.order.wanted.contains(&View::Console) {
            page.send("Runtime.enable", json!({}));
        }
        self.resize(shot.viewport_width.0, shot.viewport_height.0);
        self.emulate(Media::Screen);
        page.send("Page.navigate", json!({"url": work.url}));
    }

    fn resize(&self, width: u32, height: u32) {
        let scale = self.order.work.screenshot.device_scale_factor;
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false});
        self.page.send("Emulation.setDeviceMetricsOverride", screen);
    }

    fn emulate(&self, media: Media) {
        let scheme =
            if self.order.work.screenshot.dark_mode && media == Media::Screen { "dark" } else { "light" };
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.page.send("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
    }

    async fn tidy(&mut self, surroundings: &Surroundings) -> Result<(), Failure> {
        let options = &self.order.work.page;
        let mut removals = options.removals();
        if options.block_ads {
            removals.extend(surroundings.ads.slots(self.order.work.url.as_str()));
        }
        let inclusions =
            if self.order.wanted.contains(&View::Flattened) { options.inclusions() } else { Vec::new() };
        if !removals.is_empty() || !inclusions.is_empty() {
            let choices = json!({
                "removals": removals,
                "inclusions": inclusions,
                "included": INCLUDED,
                "banners": options.block_cookie_banners,
                "popups": options.block_popups,
            });
            self.run(World::Apart, include_str!("../scripts/tidy.js"), choices).await?;
        }
        Ok(())
    }

    async fn take(&mut self, view: View) -> Result<Bytes, Failure> {
        const HTML: &str = "() => ((document.doctype ? new XMLSerializer().serializeToString(document.doctype) : '') \
            + (document.documentElement?.outerHTML ?? '')).toWellFormed()";
        let text = match view {
            View::Flattened => {
                let options = &self.order.work.page;
                let choices = json!({
                    "deepest": MAX_DEPTH,
                    "removals": options.removals(),
                    "inclusions": options.inclusions(),
                    "included": INCLUDED,
                    "recycles": RECYCLES,
                });
                self.run(World::Apart, FLATTEN, choices).await?
            }
            View::Html => self.run(World::Apart, HTML, Value::Null).await?,
            View::Globals => self
                .run(World::Page, include_str!("../scripts/globals.js"), json!(self.order.globals))
                .await?
                .to_string()
                .into(),
            View::Console => json!(self.progress.borrow().console).to_string().into(),
            View::Screenshot => return self.screenshot().await,
            View::Pdf => return self.print().await,
            View::Lighthouse => return Err(Failure::internal()),
        };
        match text {
            Value::String(text) if text.len() <= MAX_PAGE => Ok(text.into()),
            _ => Err(Failure::too_large()),
        }
    }
}

/// The file in a command's answer.
fn file_in(answer: &Value) -> Result<Bytes, Failure> {
    let bytes = data_encoding::BASE64
        .decode(answer["data"].as_str().unwrap_or_default().as_bytes())
        .unwrap_or_default();
    if bytes.is_empty() { Err(Failure::too_large()) } else { Ok(bytes.into()) }
}
