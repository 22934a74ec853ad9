use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ContentOptions, Need, Operation, Render, Take, Visit};

const RESIDENTIAL_CREDITS: i64 = 25;
/// What Lighthouse and a model each get, beyond the page's timeout.
pub const EXTRA_TIME: Duration = Duration::from_mins(2);

/// Everything that decides a result. Equal work is done once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub operation: Operation,
    pub visit: Visit,
    /// Sorted. Only a scrape has more than one.
    pub takes: Vec<Take>,
}

impl Work {
    /// Resets what cannot bear on any of `takes`, so that requests that must give the same result
    /// are the same work. Whatever is not named here stays in the hash.
    pub fn new(operation: Operation, mut visit: Visit, mut takes: Vec<Take>) -> Self {
        takes.sort_unstable_by_key(Take::operation);
        if takes.iter().all(|take| take.operation().always_renders()) {
            visit.render = Render::Auto;
        }
        if takes.iter().all(|take| take.operation().loads_alone()) {
            (visit.page, visit.screen) = Default::default();
        }
        Self { operation, visit, takes }
    }

    pub fn hash(&self) -> String {
        crate::ids::digest(serde_json::to_vec(self).expect("work has only string keys"))
    }

    /// The single operations that it is made of.
    pub fn singles(&self) -> impl Iterator<Item = Operation> {
        self.takes.iter().map(Take::operation)
    }

    /// For a scrape, the work that would give each of its parts alone.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        let takes = self.takes.iter().filter(|_| self.operation == Operation::Scrape);
        takes.map(|take| Self::new(take.operation(), self.visit.clone(), vec![take.clone()]))
    }

    /// Those of its takes that read Markdown all have the same.
    pub fn content(&self) -> ContentOptions {
        self.takes.iter().find_map(Take::content).cloned().unwrap_or_default()
    }

    /// What one visit for these of its operations costs.
    pub fn price_of(&self, operations: impl Iterator<Item = Operation>) -> i64 {
        let credits: i64 = operations.map(|operation| operation.spec().credits).sum();
        credits + if self.visit.residential && credits > 0 { RESIDENTIAL_CREDITS } else { 0 }
    }

    /// The longest that it may take.
    pub fn timeout(&self, page_timeout: Duration) -> Duration {
        page_timeout + EXTRA_TIME * u32::from(self.singles().any(|single| single.spec().is_slow))
    }

    /// Each thing that it needs, with the operation or option that needs it.
    pub fn needs(&self) -> impl Iterator<Item = (&'static str, Need)> {
        let of = |single: Operation| single.spec().needs.iter().map(move |need| (single.name(), *need));
        let of_options = [
            self.visit.option_needing_a_browser().map(|option| (option, Need::Browser)),
            self.visit.residential.then_some(("residential", Need::Proxy)),
        ];
        self.singles().flat_map(of).chain(of_options.into_iter().flatten())
    }
}
