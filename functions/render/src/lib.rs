//! Visits with Chromium, over the DevTools protocol. It reaches no table, bucket or secret.

mod ads;
mod browser;
mod invocation;
mod lighthouse;
mod tab;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ads::Ads;
use async_trait::async_trait;
use browser::{Browser, Launcher};
use fetchonce_shared::model::View;
use fetchonce_shared::model::{Failure, Reason};
use fetchonce_shared::net::fetch::Fetcher;
use fetchonce_shared::net::rendering::{Capture, RenderRequest, Renderer};
use fetchonce_shared::semaphore::KeyedSemaphore;
use fetchonce_shared::settings::Settings;
pub use invocation::answer;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

/// A browser grows with use, so after this many visits a new one takes over.
const VISITS_FOR_A_BROWSER: u32 = 500;
/// A browser that has been idle may have been frozen with its container, so it is asked first.
const IDLE: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

pub struct Chromium {
    launcher: Option<Launcher>,
    lighthouse: Option<PathBuf>,
    resources: Arc<Resources>,
    current: Mutex<Option<Current>>,
    tabs: Semaphore,
    /// Keeps one organization's burst from filling the queue for the tabs.
    tabs_per_org: KeyedSemaphore,
    /// An audit measures time, so it would measure a second one beside it.
    audits: Semaphore,
}

/// What every visit needs, besides a browser.
struct Resources {
    fetcher: Arc<Fetcher>,
    ads: Ads,
    /// Chromium cannot be told of the operator's own roots, so then we make its HTTPS requests.
    relays_https: bool,
}

struct Current {
    browser: Arc<Browser>,
    visits: u32,
    used_at: Instant,
}

impl Chromium {
    /// Starts no browser until one is needed.
    pub fn new(settings: &Settings, fetcher: Arc<Fetcher>) -> anyhow::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u32;
        let tabs = settings.browser_tabs.map_or(4 * cores, NonZero::get);
        let resources = Resources {
            fetcher,
            ads: Ads::new(settings.ad_list.as_deref())?,
            relays_https: settings.extra_ca.is_some(),
        };
        Ok(Self {
            launcher: settings
                .browser()
                .map(|program| Launcher { program, single_process: settings.browser_single_process }),
            lighthouse: settings.lighthouse(),
            resources: Arc::new(resources),
            current: Mutex::default(),
            tabs: Semaphore::new(tabs as usize),
            tabs_per_org: KeyedSemaphore::new(tabs),
            audits: Semaphore::new(1),
        })
    }

    async fn browser(&self, launcher: &Launcher) -> Result<Arc<Browser>, Failure> {
        // One process cannot close a context and live.
        if launcher.single_process {
            return launcher.launch(&[]).await.map(Arc::new);
        }
        let mut slot = self.current.lock().await;
        let mut current =
            slot.take().filter(|current| current.visits < VISITS_FOR_A_BROWSER && current.browser.is_alive());
        if let Some(idle) = current.as_ref().filter(|current| current.used_at.elapsed() > IDLE)
            && !timeout(LONGEST_SILENCE, idle.browser.answers()).await.unwrap_or(false)
        {
            current = None;
        }
        let (browser, visits) = match current {
            Some(current) => (current.browser, current.visits + 1),
            None => (Arc::new(launcher.launch(&[]).await?), 1),
        };
        *slot = Some(Current { browser: browser.clone(), visits, used_at: Instant::now() });
        Ok(browser)
    }

    async fn serve(&self, request: RenderRequest, deadline: Instant) -> Result<Capture, Failure> {
        let launcher = self.launcher.as_ref().ok_or_else(Failure::no_browser)?;
        if request.wanted == [View::Lighthouse] {
            let missing = || {
                Failure::new(
                    Reason::BrowserUnavailable,
                    "Lighthouse is not installed. Set FETCHONCE_LIGHTHOUSE.",
                )
            };
            let _alone = self.audits.acquire().await;
            return lighthouse::audit(
                self.lighthouse.as_ref().ok_or_else(missing)?,
                launcher,
                &self.resources,
                request,
            )
            .await;
        }
        let _turn = self.tabs_per_org.acquire(request.policy.org.as_str(), 1).await;
        let _tab = self.tabs.acquire().await;
        let (request, browser) = (Arc::new(request), self.browser(launcher).await?);
        match tab::visit(browser.clone(), &self.resources, &request, deadline).await {
            // Another page may have brought the whole browser down.
            Err(_) if !browser.is_alive() => {
                tab::visit(self.browser(launcher).await?, &self.resources, &request, deadline).await
            }
            visited => visited,
        }
    }
}

#[async_trait]
impl Renderer for Chromium {
    async fn render(&self, request: RenderRequest) -> Result<Capture, Failure> {
        let deadline = Instant::now() + request.time_left;
        timeout_at(deadline, self.serve(request, deadline)).await.map_err(|_| Failure::timeout())?
    }
}
