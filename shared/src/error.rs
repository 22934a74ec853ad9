/// Why the service itself could not do something. The text is for the log only.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An outage: trying again may work. A write may or may not have been applied.
    #[error("{0}")]
    Unavailable(String),
    /// Something stored cannot be read, or is missing. Trying again will not help.
    #[error("{0}")]
    Damaged(String),
    /// This process is stopping or out of time, and leaves its work to another.
    #[error("{0}")]
    Stopped(&'static str),
}
