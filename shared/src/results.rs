//! The bytes of results.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Error;
use crate::backend::{Backends, Blobs};
use crate::clock::{Clock, DAY};
use crate::ids::Entropy;
use crate::model::FileType;

const FOLDER: &str = "results/";
/// A hit on a result's last day in the cache gets a token with a full life of its own.
pub(crate) const RESULT_LIFE: Duration = DAY.saturating_mul(62);

/// What a visit produced for one operation. A screenshot or a PDF is its own bytes.
#[derive(Serialize, Deserialize)]
pub struct Output {
    pub body: Bytes,
    pub final_url: Url,
    pub rendered: bool,
}

/// An [`Output`] that has been stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Success {
    blob: String,
    pub size: usize,
    pub final_url: Url,
    pub rendered: bool,
}

impl Success {
    /// The secret name and the type of a screenshot or a PDF.
    pub fn file(&self) -> Option<(&str, FileType)> {
        let name = self.blob.strip_prefix(FOLDER)?;
        Some((name, file_type(name)?))
    }
}

fn file_type(name: &str) -> Option<FileType> {
    let (stem, ending) = name.split_once('.')?;
    let is_plain = stem.len() < 100 && stem.bytes().all(|byte| byte.is_ascii_alphanumeric());
    ending.parse().ok().filter(|_| is_plain)
}

pub struct Results {
    blobs: Arc<dyn Blobs>,
    clock: Arc<dyn Clock>,
    entropy: Arc<dyn Entropy>,
}

impl Results {
    pub fn new(backends: &Backends) -> Self {
        let Backends { blobs, clock, entropy, .. } = backends.clone();
        Self { blobs, clock, entropy }
    }

    pub async fn put(&self, output: Output, file_type: Option<FileType>) -> Result<Success, Error> {
        let ending = file_type.map_or("txt".into(), |file_type| file_type.to_string());
        // A new secret each time: a worker that has lost its lease overwrites nothing, and nobody
        // can guess a file's link.
        let blob = format!("{}.{ending}", self.entropy.secret(FOLDER));
        let size = output.body.len();
        self.blobs.put(&blob, output.body, self.clock.now() + RESULT_LIFE).await?;
        Ok(Success { blob, size, final_url: output.final_url, rendered: output.rendered })
    }

    pub async fn get(&self, success: &Success) -> Result<Bytes, Error> {
        self.blobs
            .get(&success.blob)
            .await?
            .ok_or_else(|| Error::Damaged("a result's bytes are missing".into()))
    }

    /// The file with this name, if there is one.
    pub async fn file(&self, name: &str) -> Result<Option<(FileType, Bytes)>, Error> {
        let Some(file_type) = file_type(name) else { return Ok(None) };
        Ok(self.blobs.get(&format!("{FOLDER}{name}")).await?.map(|bytes| (file_type, bytes)))
    }
}
