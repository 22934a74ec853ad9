//! One visit: the page is fetched over HTTP, the browser is given it only for the operations that
//! need that, and a model comes last.

mod extraction;
mod parts;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fetchonce_shared::fetch::{Fetcher, Manners, Page};
use fetchonce_shared::ledger::{Output, Run, Visited};
use fetchonce_shared::rendering::{Capture, Order, Renderer, View};
use fetchonce_shared::settings::Settings;
use fetchonce_shared::work::{EXTRA_TIME, Failure, Operation, Reason, Work};
use futures::future::join_all;
use parts::{Draft, Drafted};
use tokio::time::{Instant, timeout_at};

use crate::model::{self, Model};
use crate::pool::Pool;
use crate::technologies;

/// Does a run's work. It is dropped soon after `deadline`, and must stop what it has started by then.
#[async_trait]
pub trait Visitor: Send + Sync {
    async fn visit(&self, run: &Run, deadline: Instant) -> Visited;
}

pub struct WebVisitor {
    fetcher: Arc<Fetcher>,
    renderer: Option<Arc<dyn Renderer>>,
    model: Option<Model>,
    pool: Pool,
    page_timeout: Duration,
}

struct Visit<'a> {
    visitor: &'a WebVisitor,
    work: Arc<Work>,
    operations: Arc<[Operation]>,
    manners: Manners,
    /// The end of the page's own time.
    deadline: Instant,
}

impl WebVisitor {
    pub fn new(
        settings: &Settings,
        fetcher: Arc<Fetcher>,
        renderer: Option<Arc<dyn Renderer>>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            fetcher,
            renderer,
            model: Model::new(settings)?,
            pool: Pool::new()?,
            page_timeout: settings.page_timeout,
        })
    }
}

#[async_trait]
impl Visitor for WebVisitor {
    async fn visit(&self, run: &Run, deadline: Instant) -> Visited {
        let visit = Visit {
            visitor: self,
            work: Arc::new(run.work.clone()),
            operations: run.to_do().into(),
            manners: Manners {
                org: run.org.clone(),
                obey_robots: run.obey_robots,
                residential: run.work.residential,
            },
            deadline: deadline - (run.work.timeout(self.page_timeout) - self.page_timeout),
        };
        let (fetched, mut drafts) = within(visit.deadline, visit.fetch()).await?;
        visit.render(&fetched, &mut drafts).await;
        let finished = visit
            .operations
            .iter()
            .zip(drafts)
            .map(|(operation, draft)| async { visit.finish(*operation, draft?, &fetched).await });
        Ok(join_all(finished).await)
    }
}

async fn within<T>(deadline: Instant, task: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout_at(deadline, task).await.map_err(|_| Failure::timeout())?
}

impl Visit<'_> {
    /// Every response on the way to the page, and what each operation can make of it with no browser.
    async fn fetch(&self) -> Result<(Vec<Page>, Vec<Result<Draft, Failure>>), Failure> {
        let mut trip = self.visitor.fetcher.trip(&self.manners);
        let mut page = trip.fetch(self.work.url.clone()).await?;
        loop {
            let (work, operations, copy, deadline) =
                (self.work.clone(), self.operations.clone(), page.clone(), self.deadline.into_std());
            let has_browser = self.visitor.renderer.is_some();
            let draft = move || parts::from_response(&copy, &work, &operations, has_browser, deadline);
            let located = |failure: Failure| failure.at(&page.url, page.status);
            match self.visitor.pool.run(&self.manners.org, page.bytes.len(), draft).await.map_err(located)? {
                Drafted::Forwards(next) => page = trip.forward(&page, next).await?,
                Drafted::Parts(drafts, content_type) => {
                    let drafts = drafts.into_iter().map(|draft| draft.map_err(located)).collect();
                    if let Some(content_type) = content_type {
                        page.headers.retain(|(name, _)| name != "content-type");
                        page.headers.push(("content-type".into(), content_type));
                    }
                    return Ok((std::mem::take(&mut trip.hops).into_iter().chain([page]).collect(), drafts));
                }
            }
        }
    }

    /// Replaces the drafts that wait for a tab with what the browser makes of them.
    async fn render(&self, fetched: &[Page], drafts: &mut [Result<Draft, Failure>]) {
        let is_waiting = |draft: &Result<Draft, Failure>| matches!(draft, Ok(Draft::Pending(_)));
        let waiting: Vec<_> = self
            .operations
            .iter()
            .copied()
            .zip(&*drafts)
            .filter(|(_, draft)| is_waiting(draft))
            .map(|(operation, _)| operation)
            .collect();
        let Some(page) = fetched.last().filter(|_| !waiting.is_empty()).cloned() else { return };
        let mut wanted: Vec<View> =
            waiting.iter().flat_map(|operation| parts::views(*operation)).copied().collect();
        wanted.sort_unstable();
        wanted.dedup();
        let rendered = within(self.deadline, async {
            let capture = self.order(fetched, wanted, self.deadline).await?;
            let size = capture
                .views
                .get(&View::Flattened)
                .and_then(|view| view.as_ref().ok())
                .map_or(0, |view| view.0.len());
            let (waiting, deadline) = (waiting.clone(), self.deadline.into_std());
            let work = self.work.clone();
            self.visitor
                .pool
                .run(&self.manners.org, size, move || {
                    Ok(parts::from_capture(&page, &capture, &work.page, &waiting, deadline))
                })
                .await
        });
        let rendered =
            rendered.await.unwrap_or_else(|failure| waiting.iter().map(|_| Err(failure.clone())).collect());
        for (draft, made) in drafts.iter_mut().filter(|draft| is_waiting(draft)).zip(rendered) {
            let was_emptied = made.as_ref().is_err_and(|failure| failure.reason == Reason::Empty);
            if let Ok(Draft::Pending(Some(reserve))) = std::mem::replace(draft, made)
                && was_emptied
            {
                *draft = Ok(Draft::Done(reserve));
            }
        }
    }

    async fn order(
        &self,
        fetched: &[Page],
        wanted: Vec<View>,
        deadline: Instant,
    ) -> Result<Capture, Failure> {
        // A redirect matters to the browser only for the cookies that it sets.
        let first =
            fetched.iter().position(|hop| hop.header("set-cookie").is_some()).unwrap_or(fetched.len() - 1);
        let order = Order {
            work: Work { url: fetched[first].url.clone(), ..Work::clone(&self.work) },
            manners: self.manners.clone(),
            fetched: fetched[first..].to_vec(),
            globals: if wanted.contains(&View::Globals) { technologies::globals() } else { Vec::new() },
            wanted,
            time_left: deadline.saturating_duration_since(Instant::now()),
        };
        self.visitor.renderer.as_ref().ok_or_else(Failure::no_browser)?.render(order).await
    }

    /// The slow steps, which run side by side and have time of their own.
    async fn finish(&self, operation: Operation, draft: Draft, fetched: &[Page]) -> Result<Output, Failure> {
        let deadline = self.deadline + EXTRA_TIME;
        match draft {
            Draft::Done(output) => Ok(output),
            Draft::Read(reading, output) => {
                let asked = model::answer(
                    self.visitor.model.as_ref(),
                    operation,
                    &self.work.extract,
                    reading,
                    &output.final_url,
                    deadline,
                );
                Ok(Output { body: within(deadline, asked).await?.into(), ..output })
            }
            Draft::ToAudit => {
                let mut capture =
                    within(deadline, self.order(fetched, vec![View::Lighthouse], deadline)).await?;
                let report =
                    capture.views.remove(&View::Lighthouse).unwrap_or_else(|| Err(Failure::internal()))?;
                Ok(Output { body: report.0, final_url: capture.final_url, rendered: true })
            }
            Draft::Pending(_) => Err(Failure::internal()),
        }
    }
}
