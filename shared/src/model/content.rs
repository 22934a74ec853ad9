//! The options of every operation that gives or reads the page's Markdown.

use serde_json::{Map, Value};

use super::param::{choice, options, properties};
use super::{Invalid, Options, Param, Parameters, Selector, Selectors};

choice!(Content { Main = "main", All = "all" });

options!(ContentOptions {
    /// What the Markdown has: the main content, or all that a reader could see.
    content: Content = Content::Main,
    /// Make the Markdown of the elements that match, and of nothing else.
    include_selectors: Selectors<Selector> = Selectors::default(),
});

impl ContentOptions {
    /// The keys that are set.
    pub(super) fn keys(&self) -> Vec<&'static str> {
        let keys = [
            ("content", self.content != Content::Main),
            ("include_selectors", !self.include_selectors.0.is_empty()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect()
    }

    pub fn inclusions(&self) -> Vec<String> {
        self.include_selectors.0.iter().map(|selector| selector.0.clone()).collect()
    }
}

impl Options for ContentOptions {
    const READS_MARKDOWN: bool = true;

    fn from_request(parameters: &mut Parameters) -> Result<Self, Invalid> {
        Ok(parameters.content.clone())
    }

    fn describe(keys: &mut Map<String, Value>) {
        if let Some(page) = keys["page_options"]["properties"].as_object_mut() {
            page.extend(properties(Self::schema()));
        }
    }

    fn content(&self) -> Option<&ContentOptions> {
        Some(self)
    }
}
