//! A page's key phrases: from the model if there is one, and otherwise by YAKE.

use std::collections::HashSet;

use fetchonce_shared::model::{Failure, Reason};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use yake_rust::{Config, StopWords, get_n_best};

use super::ModelTask;
use crate::convert::Conversion;
use crate::llm::json_in;
use crate::llm::{ModelSession, Task};
use async_trait::async_trait;
use fetchonce_extract::Reading;
use url::Url;

const FEWEST: usize = 5;
const MOST: usize = 15;
/// YAKE is given a long page in parts of this many tokens, so that its memory stays small.
const PART: usize = 30_000;

pub struct Keywords;

#[async_trait]
impl ModelTask for Keywords {
    async fn answer(
        &self,
        model: Option<ModelSession<'_>>,
        page: Reading,
        _: &Url,
        conversion: Conversion<'_>,
    ) -> Result<String, Failure> {
        match model {
            Some(model) => by_model(model, page, conversion).await,
            None => by_statistics(page, conversion).await,
        }
    }
}

async fn by_model(
    model: ModelSession<'_>,
    page: Reading,
    conversion: Conversion<'_>,
) -> Result<String, Failure> {
    let read = |answer: &str| {
        let answer = json_in(answer)?;
        let phrases = answer
            .get("keywords")
            .unwrap_or(&answer)
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let phrases: Vec<String> = phrases
            .map(|phrase| phrase.trim().to_owned())
            .filter(|phrase| (1..=100).contains(&phrase.len()))
            .collect();
        if phrases.is_empty() { Err("it had no list of phrases".into()) } else { Ok(phrases) }
    };
    let list = json!({"type": "array", "items": {"type": "string"}, "maxItems": MOST});
    let task = Task {
        instructions: format!(
            "List {FEWEST} to {MOST} short key phrases that say what the text is about, best first, in its own language."
        ),
        schema: Some(
            json!({"type": "object", "properties": {"keywords": list}, "required": ["keywords"], "additionalProperties": false}),
        ),
        read: &read,
    };
    let mut phrases = merged(model.ask(&task, &page.markdown).await?);
    if phrases.len() < FEWEST {
        let more = conversion.key_phrases(page).await?;
        phrases = distinct(phrases.into_iter().chain(more)).take(FEWEST).collect();
    }
    Ok(json!(phrases).to_string())
}

async fn by_statistics(page: Reading, conversion: Conversion<'_>) -> Result<String, Failure> {
    let phrases = Some(conversion.key_phrases(page).await?).filter(|phrases| !phrases.is_empty());
    phrases
        .map(|phrases| json!(phrases).to_string())
        .ok_or_else(|| Failure::new(Reason::Empty, "The page has no words to take phrases from."))
}

pub fn ranked(page: &Reading) -> Vec<String> {
    let language = page.language.as_deref().and_then(|tag| tag.get(..2));
    let stop_words =
        language.and_then(StopWords::predefined).or_else(|| StopWords::predefined("en")).unwrap_or_default();
    let text = plain(&page.markdown);
    let config = Config { ngrams: 2, ..Config::default() };
    let best =
        |part| get_n_best(MOST, part, &stop_words, &config).into_iter().map(|found| found.raw).collect();
    merged(crate::llm::pieces::split(&text, PART).into_iter().map(best).collect())
}

/// The prose of `markdown`, with a full stop after each block, so that no phrase spans two.
fn plain(markdown: &str) -> String {
    let (mut text, mut is_prose) = (String::new(), true);
    for event in
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_MATH)
    {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Image { .. }) => is_prose = false,
            Event::End(TagEnd::CodeBlock | TagEnd::Image) => is_prose = true,
            Event::Text(words) | Event::Code(words) if is_prose => text.extend(spaced(&words)),
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::TableCell) => {
                text.push_str(if text.ends_with(['.', '!', '?']) { "\n" } else { ".\n" })
            }
            _ => {}
        }
    }
    text
}

/// Chinese and Japanese have no spaces. Their punctuation and Japanese particles are the nearest thing.
fn spaced(words: &str) -> impl Iterator<Item = char> {
    words
        .chars()
        .flat_map(|letter| match letter {
            '\u{3000}'..='\u{309f}'
            | '\u{ff01}'..='\u{ff0f}'
            | '：'
            | '；'
            | '？'
            | '的'
            | '了'
            | '是'
            | '在'
            | '和' => [Some(','), Some(' ')],
            _ => [Some(letter), None],
        })
        .flatten()
}

/// One ranking from those of a page's pieces, by the sum of reciprocal ranks.
fn merged(rankings: Vec<Vec<String>>) -> Vec<String> {
    let mut scores = std::collections::HashMap::<String, f32>::new();
    for (rank, phrase) in rankings.iter().flat_map(|ranking| distinct(ranking.iter().cloned()).enumerate()) {
        *scores.entry(phrase.to_lowercase()).or_default() += 1.0 / (rank + 5) as f32;
    }
    let mut phrases: Vec<String> = distinct(rankings.into_iter().flatten()).collect();
    phrases.sort_by(|a, b| scores[&b.to_lowercase()].total_cmp(&scores[&a.to_lowercase()]));
    phrases.truncate(MOST);
    phrases
}

fn distinct(phrases: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut seen = HashSet::new();
    phrases.filter(move |phrase| seen.insert(phrase.to_lowercase()))
}
