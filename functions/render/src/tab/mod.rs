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
use fetchonce_shared::model::View;
use fetchonce_shared::model::{Failure, MAX_DEPTH, Media};
use fetchonce_shared::net::egress::SocksProxy;
use fetchonce_shared::net::fetch::MAX_PAGE;
use fetchonce_shared::net::rendering::{Capture, INCLUDED, RenderRequest, Taken};
pub use requests::relay;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use watcher::{Progress, Watcher};

use crate::Resources;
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
    socks: &'a SocksProxy,
    request: &'a RenderRequest,
    progress: watch::Receiver<Progress>,
    deadline: Instant,
}

/// Dropping it closes the tab, with its workers, its storage and its connections.
struct Context {
    browser: Arc<Browser>,
    id: Value,
    page: Option<Session>,
    socks: SocksProxy,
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
    async fn open(browser: Arc<Browser>, socks: SocksProxy) -> Result<Self, Fault> {
        let proxied = json!({"proxyServer": format!("socks5://127.0.0.1:{}", socks.port), "proxyBypassList": "<-loopback>"});
        let id =
            browser.devtools.root().call("Target.createBrowserContext", proxied).await?["browserContextId"]
                .take();
        Ok(Self { browser, id, page: None, socks })
    }
}

pub async fn visit(
    browser: Arc<Browser>,
    resources: &Arc<Resources>,
    request: &Arc<RenderRequest>,
    deadline: Instant,
) -> Result<Capture, Failure> {
    let (root, socks) = (
        browser.devtools.root(),
        resources.fetcher.egress(&request.policy)?.socks().map_err(|_| Failure::internal())?,
    );
    // In a task, so that a visit that is dropped just now still closes the context.
    let mut context =
        tokio::spawn(Context::open(browser, socks)).await.map_err(|_| Failure::internal())??;
    root.send("Browser.setDownloadBehavior", json!({"behavior": "deny", "browserContextId": context.id}));
    let (width, height) = (request.visit.screen.viewport_width.0, request.visit.screen.viewport_height.0);
    let target = json!({"url": "about:blank", "browserContextId": context.id, "width": width, "height": height, "newWindow": true});
    let frame = root.call("Target.createTarget", target).await?["targetId"].take();
    let attached = root.call("Target.attachToTarget", json!({"targetId": frame, "flatten": true})).await?;
    let (page, events) = context.browser.devtools.listen(attached["sessionId"].as_str().unwrap_or_default());
    context.page = Some(page.clone());

    let (watcher, progress) = Watcher::new(page.clone(), frame.clone(), resources.clone(), request.clone());
    let _watching = AbortOnDropHandle::new(tokio::spawn(watcher.run(events)));
    let mut tab =
        Tab { page, frame, socks: &context.socks, request, progress, deadline: deadline - TO_ANSWER };
    tab.open(resources);
    tab.load().await?;
    tab.apply_page_options(resources).await?;

    let mut views = std::collections::BTreeMap::new();
    for view in request.wanted.iter().copied() {
        let taken =
            timeout_at(tab.deadline, tab.take(view)).await.unwrap_or_else(|_| Err(Failure::timeout()));
        views.insert(view, taken.map(Taken));
    }
    let final_url = tab.progress.borrow().url.clone();
    Ok(Capture { final_url, views })
}

impl Tab<'_> {
    fn open(&self, resources: &Resources) {
        let (page, visit) = (&self.page, &self.request.visit);
        page.send("Page.enable", json!({}));
        let watch = call_of(
            include_str!("../scripts/watch.js"),
            &json!({"picturesAreOff": requests::is_text_only(self.request)}),
        );
        page.send("Page.addScriptToEvaluateOnNewDocument", json!({"source": watch}));
        page.send(
            "Network.enable",
            json!({"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 0}),
        );
        page.send("Network.setBypassServiceWorker", json!({"bypass": true}));
        page.send("Fetch.enable", json!({"patterns": requests::patterns(resources, self.request)}));
        if self.request.wanted.contains(&View::Console) {
            page.send("Runtime.enable", json!({}));
        }
        self.resize(visit.screen.viewport_width.0, visit.screen.viewport_height.0);
        self.emulate(Media::Screen);
        page.send("Page.navigate", json!({"url": visit.url}));
    }

    fn resize(&self, width: u32, height: u32) {
        let scale = self.request.visit.screen.device_scale_factor;
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false});
        self.page.send("Emulation.setDeviceMetricsOverride", screen);
    }

    fn emulate(&self, media: Media) {
        let scheme =
            if self.request.visit.screen.dark_mode && media == Media::Screen { "dark" } else { "light" };
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.page.send("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
    }

    async fn apply_page_options(&mut self, resources: &Resources) -> Result<(), Failure> {
        let options = &self.request.visit.page;
        let mut removals = options.removals();
        if options.block_ads {
            removals.extend(resources.ads.slots(self.request.visit.url.as_str()));
        }
        let inclusions = if self.request.wanted.contains(&View::Flattened) {
            self.request.content.inclusions()
        } else {
            Vec::new()
        };
        if !removals.is_empty() || !inclusions.is_empty() {
            let choices = json!({
                "removals": removals,
                "inclusions": inclusions,
                "included": INCLUDED,
                "banners": options.block_cookie_banners,
                "popups": options.block_popups,
            });
            self.run(World::Apart, include_str!("../scripts/apply-page-options.js"), choices).await?;
        }
        Ok(())
    }

    async fn take(&mut self, view: View) -> Result<Bytes, Failure> {
        const HTML: &str = "() => ((document.doctype ? new XMLSerializer().serializeToString(document.doctype) : '') \
            + (document.documentElement?.outerHTML ?? '')).toWellFormed()";
        let text = match view {
            View::Flattened => {
                let options = &self.request.visit.page;
                let choices = json!({
                    "deepest": MAX_DEPTH,
                    "removals": options.removals(),
                    "inclusions": self.request.content.inclusions(),
                    "included": INCLUDED,
                    "recycles": RECYCLES,
                });
                self.run(World::Apart, FLATTEN, choices).await?
            }
            View::Html => self.run(World::Apart, HTML, Value::Null).await?,
            View::Globals => self
                .run(World::Page, include_str!("../scripts/globals.js"), json!(self.request.globals))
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
