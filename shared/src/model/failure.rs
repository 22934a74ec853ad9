use serde::{Deserialize, Serialize};
use url::Url;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Timeout,
    NotFound,
    Unreachable,
    TooLarge,
    HttpError,
    BlockedAddress,
    Robots,
    UnsupportedContent,
    BotChallenge,
    Empty,
    SelectorNotFound,
    BrowserUnavailable,
    ModelError,
    Internal,
}

/// Why a page gave no result. It is free, and never cached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: Reason,
    /// The sentence that the caller reads.
    pub error: String,
    pub target_status: Option<u16>,
    pub final_url: Option<Url>,
}

impl Failure {
    pub fn new(reason: Reason, error: impl Into<String>) -> Self {
        Self { reason, error: error.into(), target_status: None, final_url: None }
    }

    // URLpipe's callers match on the next four sentences, so they stay exact.

    pub fn timeout() -> Self {
        Self::new(Reason::Timeout, "The request timed out.")
    }

    pub fn not_found() -> Self {
        Self::new(Reason::NotFound, "The requested page was not found.")
    }

    pub fn unreachable() -> Self {
        Self::new(Reason::Unreachable, "The page could not be loaded.")
    }

    pub fn bot_challenge() -> Self {
        Self::new(Reason::BotChallenge, "The site answered with a check for bots instead of the page.")
    }

    pub fn too_large() -> Self {
        Self::new(Reason::TooLarge, "The page is too big to be processed.")
    }

    pub fn internal() -> Self {
        Self::new(Reason::Internal, "The page could not be processed because of a fault on our side.")
    }

    pub fn no_browser() -> Self {
        let error =
            "The page needs a browser, and the server has none. Install Chromium, or set FETCHONCE_BROWSER.";
        Self::new(Reason::BrowserUnavailable, error)
    }

    /// The failure for a page that answered with an error status.
    pub fn of_status(status: u16) -> Self {
        match status {
            404 | 410 => Self::not_found(),
            _ => Self::new(Reason::HttpError, format!("The page answered with HTTP status {status}.")),
        }
    }

    /// Adds the page that was reached, and its status.
    pub fn at(self, url: &Url, status: u16) -> Self {
        Self { target_status: Some(status), final_url: Some(url.clone()), ..self }
    }
}
