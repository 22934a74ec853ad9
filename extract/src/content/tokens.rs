//! Words and the parts of class names, as the numbers of the buckets that they hash to.

use std::sync::LazyLock;

use crate::dom::Node;

pub const BUCKETS: usize = 1 << 17;
pub type Token = u32;

/// Families of names that say what an element is for. `<nav` is the tag, and `nav` the word.
const HINTS: [&str; HINT_COUNT] = [
    "<nav navigation",
    "<header",
    "<footer contentinfo",
    "<aside complementary",
    "<main",
    "<article",
    "<form <label <fieldset",
    "<figure <figcaption caption credit",
    "<blockquote quote",
    "<li",
    "<button button btn cta",
    "<section",
    "<details <summary faq faqs accordion question collapse",
    "nav navbar menu submenu megamenu breadcrumb breadcrumbs pagination pager toc dropdown",
    "header masthead topbar",
    "footer copyright legal colophon disclaimer",
    "sidebar aside rail side",
    "comment comments reply replies disqus respond commentlist",
    "post message thread topic answer",
    "related recommended recommendations recommendation similar popular trending recent latest upsell crosssell",
    "share sharing social follow",
    "ad ads advert advertisement promo sponsor newsletter subscribe signup",
    "author byline meta date time <time tags user profile",
    "content body entry prose rich richtext description markdown article story main",
    "card item tile grid teaser carousel slider slide swiper",
    "product products price",
    "review reviews rating testimonial testimonials",
    "filter filters facet facets search login sort cart modal popup drawer overlay",
    "signature sig bio",
    "spec specs specifications details features overview",
];
pub const HINT_COUNT: usize = 30;
pub const NAVIGATION_HINTS: u32 = 1 | 1 << 2 | 1 << 3 | 1 << 13 | 1 << 15 | 1 << 16;
/// `<main>` and `<article>`.
pub const MAIN_HINTS: u32 = 1 << 4 | 1 << 5;
pub const CLUTTER_HINTS: u32 =
    NAVIGATION_HINTS | 1 << 6 | 1 << 10 | 1 << 17 | 1 << 19 | 1 << 20 | 1 << 21 | 1 << 22 | 1 << 27;

static HINTS_BY_TOKEN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut table = vec![0; BUCKETS];
    for (family, names) in (1..).zip(HINTS) {
        names.split(' ').for_each(|name| table[hash(name.bytes()) as usize] = family);
    }
    table
});

/// The bit of the family that `token` belongs to, if any.
pub fn hint(token: Token) -> u32 {
    (1 << HINTS_BY_TOKEN[token as usize]) >> 1
}

/// FNV-1a, blind to ASCII letter case.
pub fn hash(bytes: impl IntoIterator<Item = u8>) -> Token {
    let full = bytes
        .into_iter()
        .fold(0x811c_9dc5_u32, |sum, byte| (sum ^ u32::from(byte | 0x20)).wrapping_mul(0x0100_0193));
    (full ^ full >> 17) % BUCKETS as u32
}

/// Calls `found` with the element's tag, and each word in the attributes that name it.
pub fn in_markup(element: Node<'_>, mut found: impl FnMut(Token)) {
    const LONGEST_READ: usize = 240;
    found(hash(b"<".iter().copied().chain(element.tag().bytes())));
    if matches!(element.tag(), "html" | "body") {
        return;
    }
    let naming = element.attrs().filter(|(name, _)| {
        matches!(
            *name,
            "class"
                | "id"
                | "role"
                | "itemprop"
                | "aria-label"
                | "data-testid"
                | "data-component"
                | "data-widget_type"
        )
    });
    for value in naming.map(|(_, value)| value).chain(element.tag().contains('-').then(|| element.tag())) {
        let bytes = &value.as_bytes()[..value.len().min(LONGEST_READ)];
        // A word ends at anything but a letter, and before a capital in camelCase.
        let words = bytes.chunk_by(|a, b| {
            a.is_ascii_alphabetic()
                && (b.is_ascii_lowercase() || (a.is_ascii_uppercase() && b.is_ascii_uppercase()))
        });
        words.filter(|word| word.len() > 1).for_each(|word| found(hash(word.iter().copied())));
    }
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

/// A set of tokens.
pub struct TokenSet(Box<[u64; BUCKETS / 64]>);

impl TokenSet {
    pub fn of(tokens: impl Iterator<Item = Token>) -> Self {
        let mut set = Self(Box::new([0; BUCKETS / 64]));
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
}
