//! The operations that a language model does: `summarize`, `extract` and `keywords`.

mod client;
mod conform;
mod extract;
mod keywords;
mod pieces;
mod summarize;

pub use client::Model;
use fetchonce_shared::work::{ExtractOptions, Failure, Operation, Reason};
use tokio::time::Instant;
use url::Url;

use fetchonce_extract::Reading;

pub async fn answer(
    model: Option<&Model>,
    operation: Operation,
    options: &ExtractOptions,
    page: Reading,
    url: &Url,
    deadline: Instant,
) -> Result<String, Failure> {
    match (operation, model.map(|model| model.until(deadline))) {
        (Operation::Keywords, None) => tokio::task::spawn_blocking(move || keywords::by_statistics(&page))
            .await
            .map_err(|_| Failure::internal())?,
        (_, None) => Err(Failure::new(Reason::ModelError, "No model is set up. Set FETCHONCE_MODEL.")),
        (Operation::Keywords, Some(model)) => keywords::by_model(model, page).await,
        (Operation::Summarize, Some(model)) => summarize::summarize(model, page.markdown).await,
        (_, Some(model)) => extract::extract(model, options, page, url).await,
    }
}
