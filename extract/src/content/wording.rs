//! What a block's own text is like.

use super::subject::Subject;
use super::sums::share;
use super::tokens::{self, Token, TokenSet};

/// The start of a block tells as much as the whole.
const LONGEST_READ: usize = 400;

#[derive(Clone, Copy, Default)]
pub struct Wording {
    /// The word model's verdict.
    pub weight: f32,
    /// The verdict on the links and spans in it.
    pub inline_weight: f32,
    /// Shares of its words that are in the page's title, and in its description.
    pub in_title: f32,
    pub in_description: f32,
    /// Shares of its phrases that the page declares, and that an earlier block has.
    pub declared: f32,
    pub repeated: f32,
    pub words: u8,
    pub digits: u8,
    pub capitals: u8,
    pub stops: u8,
    pub commas: u8,
    pub prices: u8,
    pub ending: Ending,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Word,
    Colon,
    FullStop,
    Question,
    Ellipsis,
    Other,
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_READ)]
}

pub fn words(text: &str) -> impl Iterator<Item = Token> {
    tokens::in_text(start_of(text))
}

impl Wording {
    /// `seen` is the phrases of the blocks before it, and gains its own.
    pub fn of(text: &str, weights: &[f32], subject: &Subject, seen: &mut TokenSet) -> Self {
        let mut wording = Self { ending: Ending::of(text), ..Self::default() };
        let (mut phrases, mut declared, mut repeated) = (0.0, 0.0, 0.0);
        let counted = words(text).inspect(|&word| {
            wording.words = wording.words.saturating_add(1);
            wording.weight += weights[word as usize];
            wording.in_title += f32::from(subject.title.contains(word));
            wording.in_description += f32::from(subject.description.contains(word));
        });
        for phrase in tokens::phrases(counted) {
            phrases += 1.0;
            declared += f32::from(subject.declared.contains(phrase));
            repeated += f32::from(!seen.insert(phrase));
        }
        wording.declared = share(declared, phrases);
        wording.repeated = share(repeated, phrases);
        let count = f32::from(wording.words);
        wording.weight = share(wording.weight, count.sqrt());
        wording.in_title = share(wording.in_title, count);
        wording.in_description = share(wording.in_description, count);
        for letter in start_of(text).chars() {
            let tally = match letter {
                'a'..='z' | ' ' => continue,
                '0'..='9' => &mut wording.digits,
                'A'..='Z' => &mut wording.capitals,
                '.' | '!' | '?' | '。' | '।' | '؟' => &mut wording.stops,
                ',' | ';' | '，' | '、' | '،' => &mut wording.commas,
                '$' | '€' | '£' | '¥' | '₹' => &mut wording.prices,
                _ => continue,
            };
            *tally = tally.saturating_add(1);
        }
        wording
    }
}

impl Ending {
    fn of(text: &str) -> Self {
        match text.trim_end_matches(['"', '”', '’', ')', ']', '」']).chars().next_back() {
            _ if text.ends_with("...") => Self::Ellipsis,
            Some(last) if last.is_alphanumeric() => Self::Word,
            Some(':' | '：') => Self::Colon,
            Some('.' | '!' | '。' | '！' | '।') => Self::FullStop,
            Some('?' | '？' | '؟') => Self::Question,
            Some('…') => Self::Ellipsis,
            _ => Self::Other,
        }
    }
}
