//! What `process` asks of `render`, and what it gets back. On AWS both travel as JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::fetch::{Manners, Page};
use crate::work::{Failure, Work};

/// Lambda's limit on a request or a reply, less room for what is around it.
pub const LARGEST_PAYLOAD: usize = 5_500_000;

/// In [`View::Flattened`], the attribute of each element that `include_selectors` matched in the live page.
pub const INCLUDED: &str = "data-fetchonce-included";

#[async_trait]
pub trait Renderer: Send + Sync {
    async fn render(&self, order: Order) -> Result<Capture, Failure>;
}

/// One visit by the browser.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// Its options apply. Its address is where the browser starts.
    pub work: Work,
    pub manners: Manners,
    /// What has been fetched already, in order. The browser is given these and does not ask again.
    pub fetched: Vec<Page>,
    pub wanted: Vec<View>,
    /// Paths into `window`, such as `jQuery.fn.jquery`, for [`View::Globals`].
    pub globals: Vec<String>,
    pub time_left: Duration,
}

/// One thing to take from a page, in the order in which they are taken.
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
    /// It needs a browser to itself, so it is ordered alone.
    Lighthouse,
}

#[derive(Serialize, Deserialize)]
pub struct Capture {
    pub final_url: Url,
    pub views: BTreeMap<View, Result<Taken, Failure>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Taken(#[serde(with = "base64")] pub Bytes);

/// The `render` function's event. Whatever is too large for a payload goes through a presigned link.
#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub order: Order,
    pub upload_url: Url,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Done(Result<Capture, Failure>),
    /// The [`Capture`] is at the upload address.
    Uploaded,
}

pub(crate) mod base64 {
    use bytes::Bytes;
    use data_encoding::BASE64;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        BASE64
            .decode(String::deserialize(deserializer)?.as_bytes())
            .map(Bytes::from)
            .map_err(serde::de::Error::custom)
    }
}
