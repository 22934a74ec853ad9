//! One visit: the page is fetched over HTTP, the browser is given it only for the operations that
//! need that, and a model comes last.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fetchonce_extract::Opened;
use fetchonce_shared::ledger::Run;
use fetchonce_shared::model::{ContentOptions, EXTRA_TIME, Failure, Reason, Render, Take, View, Visit};
use fetchonce_shared::net::fetch::{FetchPolicy, Fetcher, Page};
use fetchonce_shared::net::rendering::{RenderRequest, Renderer};
use fetchonce_shared::results::Output;
use fetchonce_shared::service::Visited;
use fetchonce_shared::settings::Settings;
use futures::future::join_all;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::extraction;
use crate::llm::LanguageModel;
use crate::operations::{Draft, handler};
use crate::page::{Fetched, Rendered};
use crate::pool::Pool;

type Drafts = Vec<Result<Draft, Failure>>;

/// Does a run's work. It is dropped soon after `deadline`, and must stop what it has started by then.
#[async_trait]
pub trait Visitor: Send + Sync {
    async fn visit(&self, run: &Run, deadline: Instant) -> Visited;
}

pub struct WebVisitor {
    fetcher: Arc<Fetcher>,
    renderer: Option<Arc<dyn Renderer>>,
    model: Option<LanguageModel>,
    pool: Pool,
    page_timeout: Duration,
}

/// What is to be taken, in a form that the pool's threads can share.
struct Plan {
    visit: Visit,
    takes: Vec<Take>,
    content: ContentOptions,
    has_browser: bool,
}

enum Drafted {
    /// With the `Content-Type` that makes a browser read the page as we did, if it is HTML.
    Parts(Drafts, Option<String>),
    Forwards(Url),
}

struct Visiting<'a> {
    visitor: &'a WebVisitor,
    plan: Arc<Plan>,
    policy: FetchPolicy,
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
            model: LanguageModel::new(settings)?,
            pool: Pool::new()?,
            page_timeout: settings.page_timeout,
        })
    }
}

#[async_trait]
impl Visitor for WebVisitor {
    async fn visit(&self, run: &Run, deadline: Instant) -> Visited {
        let (work, has_browser) = (&run.work, self.renderer.is_some());
        let plan = Plan {
            visit: work.visit.clone(),
            takes: run.to_do().cloned().collect(),
            content: work.content(),
            has_browser,
        };
        let visiting = Visiting {
            visitor: self,
            plan: Arc::new(plan),
            policy: FetchPolicy {
                org: run.org.clone(),
                obey_robots: run.obey_robots,
                residential: work.visit.residential,
            },
            deadline: deadline - (work.timeout(self.page_timeout) - self.page_timeout),
        };
        let (fetched, mut drafts) = within(visiting.deadline, visiting.fetch()).await?;
        visiting.render_waiting(&fetched, &mut drafts).await;
        let finished =
            drafts.into_iter().enumerate().map(|(index, draft)| visiting.finish(index, draft, &fetched));
        Ok(join_all(finished).await)
    }
}

async fn within<T>(deadline: Instant, task: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout_at(deadline, task).await.map_err(|_| Failure::timeout())?
}

impl Plan {
    fn draft(&self, response: &Page, deadline: std::time::Instant) -> Result<Drafted, Failure> {
        let source = match extraction::open(response, &self.visit.page, &self.content, deadline)? {
            Opened::Forwards(next) => return Ok(Drafted::Forwards(next)),
            Opened::Source(source) => source,
        };
        let (reader, main_reader) = (source.reader(), source.main_reader());
        let page = Fetched {
            response,
            source: &source,
            reader: &reader,
            main_reader: if self.content == ContentOptions::default() { &reader } else { &main_reader },
            has_browser: self.has_browser,
            may_render: self.visit.render != Render::Never,
            must_render: self.visit.option_needing_a_browser().is_some(),
        };
        let drafts = self.takes.iter().map(|take| handler(take).of_fetched(&page)).collect();
        Ok(Drafted::Parts(
            drafts,
            source.is_html().then(|| format!("text/html; charset={}", source.document.encoding.name())),
        ))
    }
}

impl Visiting<'_> {
    /// Every response on the way to the page, and what each operation can make of it with no browser.
    async fn fetch(&self) -> Result<(Vec<Page>, Drafts), Failure> {
        let mut session = self.visitor.fetcher.session(&self.policy);
        let mut page = session.fetch(self.plan.visit.url.clone()).await?;
        loop {
            let (plan, copy, deadline) = (self.plan.clone(), page.clone(), self.deadline.into_std());
            let draft = move || plan.draft(&copy, deadline);
            let located = |failure: Failure| failure.at(&page.url, page.status);
            match self.visitor.pool.run(&self.policy.org, page.bytes.len(), draft).await.map_err(located)? {
                Drafted::Forwards(next) => page = session.forward(&page, next).await?,
                Drafted::Parts(drafts, content_type) => {
                    let drafts = drafts.into_iter().map(|draft| draft.map_err(located)).collect();
                    if let Some(content_type) = content_type {
                        page.headers.retain(|(name, _)| name != "content-type");
                        page.headers.push(("content-type".into(), content_type));
                    }
                    return Ok((
                        std::mem::take(&mut session.hops).into_iter().chain([page]).collect(),
                        drafts,
                    ));
                }
            }
        }
    }

    /// Replaces the drafts that wait for a tab with what the browser makes of them.
    async fn render_waiting(&self, fetched: &[Page], drafts: &mut Drafts) {
        let waiting: Vec<usize> =
            (0..drafts.len()).filter(|index| matches!(drafts[*index], Ok(Draft::NeedsTab(_)))).collect();
        if waiting.is_empty() {
            return;
        }
        let rendered = within(self.deadline, self.render(fetched, waiting.clone(), self.deadline)).await;
        let rendered =
            rendered.unwrap_or_else(|failure| waiting.iter().map(|_| Err(failure.clone())).collect());
        for (index, made) in waiting.into_iter().zip(rendered) {
            let was_emptied = made.as_ref().is_err_and(|failure| failure.reason == Reason::Empty);
            if let Ok(Draft::NeedsTab(Some(reserve))) = std::mem::replace(&mut drafts[index], made)
                && was_emptied
            {
                drafts[index] = Ok(Draft::Done(reserve));
            }
        }
    }

    /// One visit by the browser, for the takes at `indexes`.
    async fn render(
        &self,
        fetched: &[Page],
        indexes: Vec<usize>,
        deadline: Instant,
    ) -> Result<Drafts, Failure> {
        let renderer = self.visitor.renderer.as_ref().ok_or_else(Failure::no_browser)?;
        let capture = renderer.render(self.request(fetched, &indexes, deadline)).await?;
        let size = capture
            .views
            .get(&View::Flattened)
            .and_then(|view| view.as_ref().ok())
            .map_or(0, |view| view.0.len());
        let (plan, response) = (self.plan.clone(), fetched[fetched.len() - 1].clone());
        let draft = move || {
            let located = |failure: Failure| failure.at(&capture.final_url, response.status);
            Ok(Rendered::with(&response, &capture, &plan.content, deadline.into_std(), |page| {
                indexes
                    .iter()
                    .map(|index| handler(&plan.takes[*index]).of_rendered(page).map_err(located))
                    .collect()
            }))
        };
        self.visitor.pool.run(&self.policy.org, size, draft).await
    }

    fn request(&self, fetched: &[Page], indexes: &[usize], deadline: Instant) -> RenderRequest {
        // A redirect matters to the browser only for the cookies that it sets.
        let first =
            fetched.iter().position(|hop| hop.header("set-cookie").is_some()).unwrap_or(fetched.len() - 1);
        let (wanted, screenshot, pdf, audit, globals) = Default::default();
        let mut request = RenderRequest {
            visit: Visit { url: fetched[first].url.clone(), ..self.plan.visit.clone() },
            policy: self.policy.clone(),
            fetched: fetched[first..].to_vec(),
            content: self.plan.content.clone(),
            time_left: deadline.saturating_duration_since(Instant::now()),
            wanted,
            screenshot,
            pdf,
            audit,
            globals,
        };
        for take in indexes.iter().map(|index| &self.plan.takes[*index]) {
            request.wanted.extend(take.operation().spec().views);
            handler(take).configure(&mut request);
        }
        request.wanted.sort_unstable();
        request.wanted.dedup();
        request
    }

    /// The slow steps, which run side by side and have time of their own.
    async fn finish(
        &self,
        index: usize,
        draft: Result<Draft, Failure>,
        fetched: &[Page],
    ) -> Result<Output, Failure> {
        let deadline = self.deadline + EXTRA_TIME;
        let mut draft = draft?;
        if matches!(draft, Draft::NeedsOwnBrowser) {
            draft = within(deadline, self.render(fetched, vec![index], deadline)).await?.swap_remove(0)?;
        }
        match draft {
            Draft::Done(output) => Ok(output),
            Draft::NeedsModel(task, reading, output) => {
                let model = self.visitor.model.as_ref().map(|model| model.until(deadline));
                let answer = within(deadline, task.answer(model, reading, &output.final_url)).await?;
                Ok(Output { body: answer.into(), ..output })
            }
            Draft::NeedsTab(_) | Draft::NeedsOwnBrowser => Err(Failure::internal()),
        }
    }
}
