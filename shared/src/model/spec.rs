//! What an operation's module declares.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ContentOptions, Fields, Invalid, Screen};

pub struct Spec {
    pub name: &'static str,
    pub about: &'static str,
    /// Its name as an MCP tool.
    pub tool: &'static str,
    /// Flags for the example in its command's help.
    pub example: &'static str,
    pub credits: i64,
    pub category: Category,
    pub format: Format,
    /// JSON Schema of its result.
    pub schema: fn() -> Value,
    pub needs: &'static [Need],
    /// What it takes from the browser, when the page is rendered.
    pub views: &'static [View],
    /// Whether it gets [`EXTRA_TIME`](super::EXTRA_TIME).
    pub is_slow: bool,
}

/// An operation's own options. They shape its result, and must not change what the page does:
/// that belongs in [`Visit`](super::Visit).
pub trait Options: Sized {
    const READS_MARKDOWN: bool = false;

    /// Takes its keys out of the request.
    fn from_request(parameters: &mut Parameters) -> Result<Self, Invalid>;

    /// Adds its keys to a request's schema.
    fn describe(keys: &mut Map<String, Value>);

    /// Called once every key is known to be spelled right.
    fn check(&self) -> Result<(), Invalid> {
        Ok(())
    }

    fn content(&self) -> Option<&ContentOptions> {
        None
    }

    fn file_type(&self) -> Option<FileType> {
        None
    }
}

impl Options for () {
    fn from_request(_: &mut Parameters) -> Result<Self, Invalid> {
        Ok(())
    }

    fn describe(_: &mut Map<String, Value>) {}
}

/// A request, part way through being read.
pub struct Parameters {
    /// The keys that are left.
    pub body: Fields,
    pub content: ContentOptions,
    /// The visit's. Callers set it among a screenshot's options.
    pub screen: Screen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    Page,
    Ai,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Html,
    Json,
    Image,
    Pdf,
}

impl Format {
    pub fn is_file(self) -> bool {
        matches!(self, Self::Image | Self::Pdf)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FileType {
    Png,
    Jpeg,
    Webp,
    Pdf,
}

impl FileType {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Webp => "image/webp",
            Self::Pdf => "application/pdf",
        }
    }
}

/// What the operator must have set up, beyond plain HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Need {
    Browser,
    Lighthouse,
    Model,
    Proxy,
}

/// One thing that the browser takes from a page, in the order in which they are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    /// HTML with shadow roots and frames written in, for the extractor.
    Flattened,
    Html,
    /// A JSON object of the globals that exist, with their values where those are short.
    Globals,
    Console,
    Pdf,
    Screenshot,
    /// It needs a browser to itself, so it is asked for alone.
    Lighthouse,
}
