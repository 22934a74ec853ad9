//! CSS selectors as options. Whatever is admitted here can be applied later.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Param;
use crate::model::{Field, Invalid};

const MAX_SELECTORS: usize = 100;
const MAX_LENGTH: usize = 1000;
/// The parser and the matcher both recurse on brackets.
const MAX_BRACKETS: usize = 16;
/// What only a browser can match. A longer name comes before one that it starts with.
const LIVE_STATES: &str = "::before ::after :checked :disabled :enabled :defined :focus-within :focus-visible :focus \
    :target :any-link :link :open :modal :popover-open :required :optional :valid :invalid :placeholder-shown";

/// One that can be matched with or without a browser.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Selector(pub String);

/// One that only a browser is given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LiveSelector(pub String);

/// All are matched before any is acted on, so their order makes no difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selectors<T>(pub Vec<T>);

impl Param for Selector {
    fn read(field: Field) -> Result<Self, Invalid> {
        let text = field.text()?.trim();
        if has_deep_combinator(text) {
            return Err(field.refuse("must not have a space, >, + or ~ inside two levels of round brackets"));
        }
        check(&field, text, "a CSS selector that needs no live page").map(|()| Self(text.to_owned()))
    }

    fn schema() -> Value {
        json!({"type": "string", "minLength": 1, "maxLength": MAX_LENGTH, "examples": [".promo"]})
    }
}

impl Param for LiveSelector {
    fn read(field: Field) -> Result<Self, Invalid> {
        let text = field.text()?.trim();
        let still =
            LIVE_STATES.split_whitespace().fold(text.to_owned(), |text, state| text.replace(state, "[s]"));
        check(&field, &still, "a CSS selector").map(|()| Self(text.to_owned()))
    }

    fn schema() -> Value {
        Selector::schema()
    }
}

impl<T> Default for Selectors<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Param + Ord> Param for Selectors<T> {
    fn read(field: Field) -> Result<Self, Invalid> {
        let mut selectors = field.list(MAX_SELECTORS, T::read)?;
        selectors.sort_unstable();
        selectors.dedup();
        Ok(Self(selectors))
    }

    fn schema() -> Value {
        json!({"type": "array", "maxItems": MAX_SELECTORS, "items": T::schema()})
    }
}

fn check(field: &Field, text: &str, wanted: &str) -> Result<(), Invalid> {
    if text.len() > MAX_LENGTH || text.matches('(').count() > MAX_BRACKETS {
        return Err(field.refuse(&format!(
            "must be within {MAX_LENGTH} bytes and {MAX_BRACKETS} pairs of round brackets"
        )));
    }
    scraper::Selector::parse(text)
        .map(drop)
        .map_err(|_| field.refuse(&format!("must be {wanted}, such as .ad or #promo > p")))
}

/// Each level of brackets that searches the tree multiplies the time of one match by its depth.
fn has_deep_combinator(selector: &str) -> bool {
    let mut depth = 0;
    selector.replace(", ", ",").chars().any(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth >= 2 && (character.is_whitespace() || matches!(character, '>' | '+' | '~' | '/' | '\\'))
    })
}
