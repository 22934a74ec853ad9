//! What a caller can ask for, and what can come of it.

mod failure;
mod fields;
mod labels;
mod operation;
mod options;
mod param;
mod schema;
mod selector;

use std::time::Duration;

pub use failure::{Failure, Reason};
pub use fields::{FieldType, Wanted, WantedFields};
pub use labels::Labels;
pub use operation::{Need, Operation, ResultType};
pub use options::*;
pub use param::{Decimal, Param, Text, Whole, described};
pub use selector::{LiveSelector, Selector, Selectors};
use serde::{Deserialize, Serialize};
use url::Url;

/// How deeply a page's elements may nest.
pub const MAX_DEPTH: usize = 4096;
const RESIDENTIAL_CREDITS: i64 = 25;
/// What Lighthouse and a model each get, beyond the page's timeout.
pub const EXTRA_TIME: Duration = Duration::from_mins(2);

/// Everything that decides a result. Equal work is done once.
///
/// Defaults are left out of the stored form, so that a new option changes no earlier hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub operation: Operation,
    pub url: Url,
    /// A scrape's operations, sorted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operations: Vec<Operation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub render: Render,
    #[serde(default, skip_serializing_if = "is_default")]
    pub residential: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub page: PageOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub screenshot: ScreenshotOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pdf: PdfOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit: AuditOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extract: ExtractOptions,
}

impl Work {
    /// `operation` on `url`, with every option at its default.
    pub fn new(operation: Operation, url: Url) -> Self {
        Self {
            operation,
            url,
            operations: Vec::new(),
            render: Render::default(),
            residential: false,
            page: PageOptions::default(),
            screenshot: ScreenshotOptions::default(),
            pdf: PdfOptions::default(),
            audit: AuditOptions::default(),
            extract: ExtractOptions::default(),
        }
    }

    pub fn hash(&self) -> String {
        crate::ids::digest(serde_json::to_vec(self).expect("work has only string keys"))
    }

    /// The single operations that it is made of.
    pub fn singles(&self) -> &[Operation] {
        if self.operation == Operation::Scrape {
            &self.operations
        } else {
            std::slice::from_ref(&self.operation)
        }
    }

    /// The work of one operation, with only the options that bear on it.
    pub fn part(&self, operation: Operation) -> Self {
        let mut part = Self { residential: self.residential, ..Self::new(operation, self.url.clone()) };
        if !operation.always_renders() {
            part.render = self.render;
        }
        if operation != Operation::Lighthouse {
            part.page = self.page.clone();
        }
        if !operation.reads_markdown() {
            part.page.content = Content::default();
            part.page.include_selectors = Selectors::default();
        }
        match operation {
            Operation::Screenshot => part.screenshot = self.screenshot.clone(),
            Operation::Pdf => part.pdf = self.pdf.clone(),
            Operation::Lighthouse => part.audit = self.audit.clone(),
            Operation::Extract => part.extract = self.extract.clone(),
            _ => {}
        }
        part
    }

    /// What one visit for these of its operations costs.
    pub fn price_of(&self, operations: impl Iterator<Item = Operation>) -> i64 {
        let credits: i64 = operations.map(|operation| operation.spec().credits).sum();
        credits + if self.residential && credits > 0 { RESIDENTIAL_CREDITS } else { 0 }
    }

    /// The longest that it may take.
    pub fn timeout(&self, page_timeout: Duration) -> Duration {
        let is_slow = |operation: &Operation| *operation == Operation::Lighthouse || operation.asks_a_model();
        page_timeout + EXTRA_TIME * u32::from(self.singles().iter().any(is_slow))
    }

    /// The option that only a browser can honour, if there is one.
    pub fn option_needing_a_browser(&self) -> Option<&'static str> {
        let uses = [
            (self.render == Render::Always, "render: always"),
            (self.page.wait_for_selector.is_some(), "page_options.wait_for_selector"),
            (self.page.delay.0 > 0, "page_options.delay"),
        ];
        uses.into_iter().find_map(|(used, name)| used.then_some(name))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
