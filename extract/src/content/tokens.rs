//! Words and the parts of class names, as the numbers of the buckets that they hash to.

use crate::dom::Node;

pub const BUCKETS: usize = 1 << 17;
pub type Token = u32;
/// Words that count even when they are run together with another, as in `topnav` and `pagefooter`.
const PARTS: [&[u8]; 7] = [b"nav", b"menu", b"header", b"footer", b"sidebar", b"content", b"title"];

/// A word's whole hash. Many words share a token, which does for weights but not for knowing a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

impl Name {
    /// FNV-1a, blind to ASCII letter case.
    pub fn of(bytes: impl IntoIterator<Item = u8>) -> Self {
        let mix = |sum: u32, byte: u8| (sum ^ u32::from(byte | 0x20)).wrapping_mul(0x0100_0193);
        Self(bytes.into_iter().fold(0x811c_9dc5, mix))
    }

    pub fn token(self) -> Token {
        (self.0 ^ self.0 >> 17) % BUCKETS as u32
    }
}

pub fn hash(bytes: impl IntoIterator<Item = u8>) -> Token {
    Name::of(bytes).token()
}

/// Another token for the same word, for where it means something else.
pub fn variant(token: Token) -> Token {
    token ^ 0x1_5a5a
}

/// Calls `found` with the element's tag, and each word in the attributes that name it.
pub fn in_markup(element: Node<'_>, mut found: impl FnMut(Name)) {
    found(Name::of(b"<".iter().copied().chain(element.tag().bytes())));
    if matches!(element.tag(), "html" | "body") {
        return;
    }
    let naming = element.attrs().filter(|(name, _)| match *name {
        "id" => !is_named_for_its_text(element),
        "class" | "role" | "itemprop" | "aria-label" | "data-testid" | "data-component"
        | "data-widget_type" => true,
        _ => false,
    });
    for name in naming.map(|(_, value)| value).chain(element.tag().contains('-').then(|| element.tag())) {
        for word in words_of(name) {
            found(Name::of(word.iter().copied()));
            let is_part = |part: &&[u8]| {
                word.len() > part.len() + 2 && (word.starts_with(part) || word.ends_with(part))
            };
            PARTS.into_iter().filter(is_part).for_each(|part| found(Name::of(part.iter().copied())));
        }
    }
}

/// Generators make ids from headings and terms, so a section on sharing or on comments is no share bar or thread.
fn is_named_for_its_text(element: Node<'_>) -> bool {
    let is_heading = |node: &Node<'_>| matches!(node.tag().as_bytes(), [b'h', b'1'..=b'6']);
    let has_same_words = |heading: Node<'_>| {
        let text = heading.short_text();
        in_name(element.attr("id").unwrap_or_default()).eq(in_name(&text))
    };
    let is_section = element.tag() == "section" || element.has_class("section");
    is_heading(&element)
        || element.tag() == "dt"
        || (is_section && element.elements().take(3).find(is_heading).is_some_and(has_same_words))
}

/// The words of a class, an id or an address.
pub fn in_name(name: &str) -> impl Iterator<Item = Token> {
    words_of(name).map(|word| hash(word.iter().copied()))
}

fn words_of(name: &str) -> impl Iterator<Item = &[u8]> {
    const LONGEST_READ: usize = 240;
    let bytes = &name.as_bytes()[..name.len().min(LONGEST_READ)];
    // Letters after a digit are a hash, as in `css-1ad9f`.
    let is_hash =
        |run: &&[u8]| run.array_windows().any(|[a, b]| a.is_ascii_digit() && b.is_ascii_alphabetic());
    let runs = bytes.split(|byte| !byte.is_ascii_alphanumeric()).filter(move |run| !is_hash(run));
    // A word ends at a digit, and before a capital in camelCase.
    let continues = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && (b.is_ascii_lowercase() || (a.is_ascii_uppercase() && b.is_ascii_uppercase()))
    };
    let words = runs.flat_map(move |run| run.chunk_by(continues));
    words.filter(|word| word.len() > 1)
}

/// A hash of the tag and the first words of the class. Later words often differ between the items of one list.
pub fn shape_of(element: Node<'_>) -> u32 {
    let words = in_name(element.attr("class").unwrap_or_default()).take(3);
    words.fold(hash(element.tag().bytes()), |shape, word| shape.wrapping_mul(31) ^ word)
}

/// The words of `text`. Every number is the same word.
pub fn in_text(text: &str) -> impl Iterator<Item = Token> {
    let words = text.as_bytes().split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(|word| if word[0].is_ascii_digit() { hash([b'0']) } else { hash(word.iter().copied()) })
}

/// Each run of three words, as one token.
pub fn phrases(words: impl Iterator<Item = Token>) -> impl Iterator<Item = Token> {
    let mix = |(first, second): &mut (Token, Token), third: Token| {
        let phrase = (first.wrapping_mul(0x9e37_79b1) >> 9 ^ second.wrapping_mul(0x85eb_ca6b) >> 11 ^ third)
            % BUCKETS as u32;
        (*first, *second) = (*second, third);
        Some(phrase)
    };
    words.scan((0, 0), mix).skip(2)
}

/// The sum of the tokens' weights, scaled so that many weak ones do not outweigh a few strong ones.
pub fn weigh(tokens: impl Iterator<Item = Token>, weights: &[f32]) -> f32 {
    let (sum, count) =
        tokens.fold((0.0, 0.0_f32), |(sum, count), token| (sum + weights[token as usize], count + 1.0));
    sum / count.max(1.0).sqrt()
}

/// A set of tokens.
#[derive(Clone)]
pub struct TokenSet(Box<[u64; BUCKETS / 64]>);

impl Default for TokenSet {
    fn default() -> Self {
        Self(Box::new([0; BUCKETS / 64]))
    }
}

impl TokenSet {
    pub fn of(tokens: impl Iterator<Item = Token>) -> Self {
        let mut set = Self::default();
        tokens.for_each(|token| _ = set.insert(token));
        set
    }

    pub fn contains(&self, token: Token) -> bool {
        self.0[token as usize / 64] >> (token % 64) & 1 == 1
    }

    /// Whether it was new.
    pub fn insert(&mut self, token: Token) -> bool {
        let is_new = !self.contains(token);
        self.0[token as usize / 64] |= 1 << (token % 64);
        is_new
    }

    pub fn remove(&mut self, token: Token) {
        self.0[token as usize / 64] &= !(1 << (token % 64));
    }

    pub fn iter(&self) -> impl Iterator<Item = Token> {
        (0..).zip(self.0.iter()).flat_map(|(word, bits): (Token, &u64)| {
            let remaining = std::iter::successors(Some(*bits), |bits| Some(bits & bits.wrapping_sub(1)));
            remaining.take_while(|bits| *bits != 0).map(move |bits| word * 64 + bits.trailing_zeros())
        })
    }
}
