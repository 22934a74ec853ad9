//! Knowing when a page is ready: its requests have ended, its near timers have run, and a frame has
//! passed in which nothing changed. A page that shows almost nothing is given longer.

use std::time::Duration;

use fetchonce_shared::model::{Failure, Reason};
use fetchonce_shared::model::{ScreenshotOptions, View};
use fetchonce_shared::net::rendering::RenderRequest;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::watcher::Progress;
use super::{RECYCLES, Tab, World};
use crate::browser::Fault;

/// How long one request is waited for: on a page that has content, and on one that has none.
const PATIENCE: [Duration; 2] = [Duration::from_secs(8), Duration::from_secs(15)];
/// Timers that are due this soon after the page was parsed are waited for, likewise.
const TIMERS: [Duration; 2] = [Duration::from_millis(1000), Duration::from_secs(5)];
/// A page that never rests is taken as it is after this long, likewise.
const RESTLESS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(20)];
const SELECTOR_WAIT: Duration = Duration::from_secs(10);
/// Sockets, workers and intervals give no sign of being done, so an empty page is looked at this often.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

impl Tab<'_> {
    pub(super) async fn load(&mut self) -> Result<(), Failure> {
        let RenderRequest { visit, wanted, screenshot, .. } = self.request;
        self.parsed().await?;
        if let Some(selector) = &visit.page.wait_for_selector {
            let wait = json!({"selector": selector, "ms": SELECTOR_WAIT.as_millis()});
            if self.run(World::Page, include_str!("../scripts/wait-for.js"), wait).await? != true {
                return Err(Failure::new(
                    Reason::SelectorNotFound,
                    "No element matched page_options.wait_for_selector within 10 s.",
                ));
            }
        }
        self.settle(TIMERS).await?;
        let is_whole =
            wanted.contains(&View::Screenshot) && (screenshot.full_page || screenshot.selector.is_some());
        let has_pictures = is_whole || wanted.contains(&View::Pdf);
        if has_pictures || wanted.contains(&View::Flattened) {
            // A screenshot that is cut short must not cut short what else is taken.
            let is_alone = !wanted.contains(&View::Pdf) && !wanted.contains(&View::Flattened);
            let height = if is_alone {
                screenshot.full_page_max_height
            } else {
                ScreenshotOptions::default().full_page_max_height
            };
            let reach = json!({
                "height": height,
                "lazyKinds": if has_pictures { "*" } else { "iframe" },
                "recycles": wanted.contains(&View::Flattened).then_some(RECYCLES),
            });
            if self.run(World::Page, include_str!("../scripts/scroll.js"), reach).await? == true {
                self.settle([TIMERS[0] / 4; 2]).await?;
            }
        }
        sleep(Duration::from_millis(visit.page.delay.0.into())).await;
        self.parsed().await
    }

    /// Runs a function in the page, and again in the next page if this one leaves meanwhile.
    pub(super) async fn run(
        &mut self,
        world: World,
        function: &str,
        argument: Value,
    ) -> Result<Value, Failure> {
        let mut tries = 0;
        loop {
            let (page, mut progress) = (self.page.clone(), self.progress.clone());
            let running = async {
                let apart = (world == World::Apart).then(|| {
                    page.call(
                        "Page.createIsolatedWorld",
                        json!({"frameId": self.frame, "worldName": "fetchonce"}),
                    )
                });
                let context = match apart {
                    Some(made) => Some(made.await?["executionContextId"].take()),
                    None => None,
                };
                page.run(function, &argument, context).await
            };
            let answer = tokio::select! {
                answer = running => answer,
                _ = progress.wait_for(|progress| progress.failure.is_some()) => Err(Fault::Closed),
            };
            tries += 1;
            match answer {
                Err(Fault::Refused(cause))
                    if tries < 25 && (cause.contains("navigated") || cause.contains("context")) =>
                {
                    self.parsed().await?
                }
                answer => return self.failed().and(answer.map_err(Failure::from)),
            }
        }
    }

    fn failed(&self) -> Result<(), Failure> {
        self.progress.borrow().failure.clone().map_or(Ok(()), Err)
    }

    /// Waits until the time that `until` gives, which may change with each event. `None` is never.
    async fn wait(&mut self, until: impl Fn(&Progress) -> Option<Instant>) -> Result<(), Failure> {
        loop {
            let end = until(&self.progress.borrow_and_update());
            self.failed()?;
            if end.is_some_and(|end| end <= Instant::now()) {
                return Ok(());
            }
            tokio::select! {
                () = sleep_until(end.unwrap_or_else(|| Instant::now() + RESTLESS[1])) => {}
                changed = self.progress.changed() => changed.map_err(|_| Fault::Closed)?,
            }
        }
    }

    /// Waits for the document to be parsed. A script that never arrives would block that for ever,
    /// so its connection is cut, and again if the browser then asks once more.
    async fn parsed(&mut self) -> Result<(), Failure> {
        let mut patience = PATIENCE[0].min(self.watch.left_of(self.limit()) / 3);
        loop {
            let began = Instant::now();
            self.wait(|progress| {
                progress
                    .document
                    .map(|(since, is_parsed)| if is_parsed { since } else { since.max(began) + patience })
            })
            .await?;
            if self.progress.borrow().document.is_some_and(|(_, is_parsed)| is_parsed) {
                return Ok(());
            }
            self.socks.hang_up();
            patience = patience.min(PATIENCE[0] / 4);
        }
    }

    async fn settle(&mut self, timers: [Duration; 2]) -> Result<(), Failure> {
        let (began, mut wanting) = (Instant::now(), false);
        let most = self.watch.left_of(self.limit()) / 2;
        loop {
            let (patience, give_up) =
                (PATIENCE[usize::from(wanting)], began + RESTLESS[usize::from(wanting)].min(most));
            let quiet_at = move |progress: &Progress| {
                progress.open.values().max().map_or(began, |newest| *newest + patience).min(give_up)
            };
            self.wait(|progress| Some(quiet_at(progress))).await?;
            self.parsed().await?;
            let before = self.progress.borrow().activity;
            let [near, far] =
                timers.map(|horizon| (began + horizon).saturating_duration_since(Instant::now()).as_millis());
            let state = self
                .run(
                    World::Page,
                    "(times) => window[Symbol.for('fetchonce')]?.settle(times)",
                    json!({"near": near, "far": far}),
                )
                .await?;
            let was_wanting = std::mem::replace(&mut wanting, state["wanting"] == true);
            let (is_quiet, has_open) = {
                let progress = self.progress.borrow();
                (
                    progress.activity == before
                        && progress.document.is_some()
                        && quiet_at(&progress) <= Instant::now(),
                    !progress.open.is_empty(),
                )
            };
            if wanting && !was_wanting && has_open {
                continue;
            }
            if Instant::now() >= give_up || (is_quiet && !(wanting && state["unseenWork"] == true && far > 0))
            {
                return Ok(());
            }
            if is_quiet {
                sleep(LOOK_AGAIN).await;
            }
        }
    }
}
