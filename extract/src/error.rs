use std::time::Instant;

/// Why an input gave no result. A variant's text is a sentence for the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Timeout,
    TooLarge,
    BotChallenge,
    Empty(&'static str),
    Unsupported(String),
    /// No element matched the selectors of what was to be included.
    NoMatch,
}

/// A thread cannot be stopped from outside, so long loops call this.
pub fn in_time(deadline: Instant) -> Result<(), Error> {
    if Instant::now() < deadline { Ok(()) } else { Err(Error::Timeout) }
}
