//! Lighthouse, on a browser of its own whose only way out is the egress guard.

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use fetchonce_shared::model::View;
use fetchonce_shared::model::{Device, Failure, Reason};
use fetchonce_shared::net::rendering::{Capture, RenderRequest, Taken};
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use url::Url;

use crate::browser::{Browser, Event, Kill, Launcher, isolated};
use crate::tab::relay;
use crate::{Resources, too_large};

const CATEGORIES: [&str; 4] = ["performance", "accessibility", "best-practices", "seo"];
const METRICS: [&str; 6] = [
    "first-contentful-paint",
    "largest-contentful-paint",
    "total-blocking-time",
    "cumulative-layout-shift",
    "speed-index",
    "interactive",
];
const METRIC_KEYS: [&str; 4] = ["score", "displayValue", "numericValue", "numericUnit"];
const AUDIT_KEYS: [&str; 8] = [
    "id",
    "title",
    "description",
    "score",
    "scoreDisplayMode",
    "displayValue",
    "numericValue",
    "numericUnit",
];

pub async fn audit(
    program: &Path,
    launcher: &Launcher,
    resources: &Arc<Resources>,
    request: &RenderRequest,
) -> Result<Capture, Failure> {
    let egress = resources.fetcher.egress(&request.policy)?;
    // Lighthouse uses the browser's own profile, whose background requests share the page's proxy. So
    // that opens only for hosts that the page has asked for. WebSockets, which we are not told of and
    // which only a page opens, have another.
    let (began, expected) = (Instant::now(), watch::Sender::default());
    let socks = |expected| egress.socks(expected).map_err(|_| Failure::shortage());
    let (requests, sockets) = (socks(Some(expected.subscribe()))?, socks(None)?);
    let proxies = format!(
        "--proxy-server=http=socks5://127.0.0.1:{0};https=socks5://127.0.0.1:{0};socks=socks5://127.0.0.1:{1}",
        requests.port, sockets.port
    );
    // Lighthouse connects by a port. Pages cannot reach it, since the SOCKS proxy refuses loopback.
    let browser = launcher.launch(true, &[proxies, "--remote-debugging-port=0".into()]).await?;
    let mut command = isolated(program, &browser.home);
    // So its memory counts as the browser's, and it ends with it.
    #[cfg(unix)]
    command.process_group(browser.group as i32);
    command.arg(request.visit.url.as_str()).arg(format!("--port={}", port_of(&browser).await));
    command.args([
        "--hostname=127.0.0.1",
        "--output=json",
        "--quiet",
        "--no-enable-error-reporting",
        "--disable-full-page-screenshot",
    ]);
    command.arg(format!("--only-categories={}", CATEGORIES.join(",")));
    command.args((request.audit.device == Device::Desktop).then_some("--preset=desktop"));

    let (root, mut events) = browser.devtools.listen("");
    root.call("Fetch.enable", json!({"patterns": [{"urlPattern": "*"}]})).await?;
    let guarding = async {
        let mut relays = JoinSet::new();
        while let Some(Event { params: paused, .. }) = events.recv().await {
            let Some(url) = paused["request"]["url"].as_str().and_then(|url| Url::parse(url).ok()) else {
                continue;
            };
            // A page's main frame has the id of its target.
            let target = || root.call("Target.getTargetInfo", json!({"targetId": paused["frameId"]}));
            if paused["resourceType"] == "Document"
                && target().await.is_ok_and(|target| target["targetInfo"]["type"] == "page")
            {
                resources.fetcher.permit(&request.policy, &url).await?;
            }
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            expected.send_if_modified(|hosts: &mut HashSet<String>| hosts.insert(host.into()));
            let (root, egress) = (root.clone(), egress.clone());
            match resources.relays_https && url.scheme() == "https" {
                true => drop(relays.spawn(async move { relay(&root, &egress, &paused).await })),
                false => root.send("Fetch.continueRequest", json!({"requestId": paused["requestId"]})),
            }
        }
        Err::<Infallible, _>(Failure::shortage())
    };
    let output = tokio::select! {
        output = command.stdin(Stdio::null()).kill_on_drop(true).output() => output.map_err(|error| broken(&error.to_string())),
        Err(failure) = guarding => Err(failure),
    };
    let output = match browser.last_kill.take_ever() {
        Some(Kill::TooLarge) => return Err(too_large()),
        Some(Kill::Crowded) => return Err(Failure::shortage()),
        None => output?,
    };
    let report: Value = serde_json::from_slice(&output.stdout)
        .map_err(|_| broken(&String::from_utf8_lossy(&output.stderr)))?;
    if let Some(code) = report["runtimeError"]["code"].as_str() {
        let reason = if code == "NO_FCP" { Reason::Empty } else { Reason::Unreachable };
        return Err(Failure::new(reason, format!("Lighthouse could not audit the page ({code}).")));
    }
    let final_url = report["mainDocumentUrl"]
        .as_str()
        .and_then(|url| url.parse().ok())
        .unwrap_or(request.visit.url.clone());
    let digest = Taken(digest(&report, request).to_string().into());
    Ok(Capture { final_url, took: began.elapsed(), views: [(View::Lighthouse, Ok(digest))].into() })
}

/// Chromium writes it to a file, soon after it starts. The visit's deadline ends this wait.
async fn port_of(browser: &Browser) -> u16 {
    loop {
        let written =
            std::fs::read_to_string(browser.home.join("profile/DevToolsActivePort")).unwrap_or_default();
        match written.split_once('\n').and_then(|(port, _)| port.parse().ok()) {
            Some(port) => return port,
            None => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

fn broken(cause: &str) -> Failure {
    tracing::error!(cause = &cause[..cause.floor_char_boundary(1000)], "Lighthouse gave no report");
    Failure::new(
        Reason::BrowserUnavailable,
        "Lighthouse did not run. It needs Node 22 or later; the server's log says more.",
    )
}

fn digest(report: &Value, request: &RenderRequest) -> Value {
    let pick = |from: &Value, keys: &[&str]| {
        from.as_object().map(|_| keys.iter().map(|key| (*key, from[key].clone())).collect::<Value>())
    };
    let (categories, audits) = (&report["categories"], &report["audits"]);
    let mut digest = json!({
        "url": report["finalDisplayedUrl"],
        "fetchTime": report["fetchTime"],
        "device": request.audit.device,
        "categories": CATEGORIES.into_iter().chain(["pwa"]).map(|name| (name, pick(&categories[name], &["score", "title"]))).collect::<Value>(),
        "metrics": METRICS.into_iter().map(|name| (name, pick(&audits[name], &METRIC_KEYS))).collect::<Value>(),
    });
    if request.audit.include_audits {
        let all = audits.as_object().into_iter().flat_map(Map::iter);
        digest["audits"] = all.map(|(name, audit)| (name, pick(audit, &AUDIT_KEYS))).collect();
    }
    digest
}
