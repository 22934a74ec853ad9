use std::time::Instant;

/// Why an input gave no result. A variant's text is a sentence for the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Timeout,
    TooLarge,
    BotChallenge,
    /// The page says only that it was not found.
    NotFound,
    Empty(&'static str),
    Unsupported(String),
    /// No element matched the selectors of what was to be included.
    NoMatch,
}

impl Error {
    pub const STILL_LOADING: Self = Self::Empty("The page has no content but what it is still to load.");
}

/// Long loops call this, so that a caller need not kill the process.
pub fn in_time(deadline: Instant) -> Result<(), Error> {
    if Instant::now() < deadline { Ok(()) } else { Err(Error::Timeout) }
}
