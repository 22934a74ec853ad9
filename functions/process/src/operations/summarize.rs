use fetchonce_shared::model::{Failure, Reason};

use super::{ModelTask, required};
use crate::convert::Conversion;
use crate::llm::{ModelSession, Task};
use async_trait::async_trait;
use fetchonce_extract::Reading;
use url::Url;

const INSTRUCTIONS: &str = "Summarize the text in Markdown, in the text's own language: one short paragraph, and then its main \
    points as a list. Use at most 250 words, and only what the text says. Answer with the summary alone.";

pub struct Summarize;

#[async_trait]
impl ModelTask for Summarize {
    async fn answer(
        &self,
        model: Option<ModelSession<'_>>,
        page: Reading,
        _: &Url,
        _: Conversion<'_>,
    ) -> Result<String, Failure> {
        summarize(required(model)?, page.markdown).await
    }
}

/// A long page is summarized in pieces, and then so are their summaries, until one is left.
async fn summarize(model: ModelSession<'_>, mut text: String) -> Result<String, Failure> {
    let read =
        |answer: &str| if answer.is_empty() { Err("it was empty".into()) } else { Ok(answer.to_owned()) };
    let task = Task { instructions: INSTRUCTIONS.into(), schema: None, read: &read };
    loop {
        let summaries = model.ask(&task, &text).await?;
        let joined = summaries.join("\n\n");
        if summaries.len() == 1 {
            return Ok(joined);
        }
        if joined.len() >= text.len() {
            return Err(Failure::new(
                Reason::ModelError,
                "The model's summaries were no shorter than the text.",
            ));
        }
        text = joined;
    }
}
