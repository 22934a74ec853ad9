//! Families of the names that say what an element is for.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::tokens::{self, Name};
use crate::dom::Node;

#[derive(Clone, Copy)]
pub enum Hint {
    NavTag,
    HeaderTag,
    FooterTag,
    AsideTag,
    MainTag,
    ArticleTag,
    Form,
    Figure,
    Quote,
    ItemTag,
    Button,
    SectionTag,
    Question,
    Menu,
    Header,
    Footer,
    Sidebar,
    Comment,
    Post,
    Related,
    Share,
    Advertisement,
    Byline,
    Content,
    Card,
    Product,
    Review,
    Control,
    Biography,
    Details,
    SignUp,
    Note,
}

/// `<nav` is the tag, and `nav` the word.
const NAMES: [(Hint, &str); 32] = [
    (Hint::NavTag, "<nav navigation"),
    (Hint::HeaderTag, "<header"),
    (Hint::FooterTag, "<footer contentinfo"),
    (Hint::AsideTag, "<aside complementary"),
    (Hint::MainTag, "<main"),
    (Hint::ArticleTag, "<article"),
    (Hint::Form, "<form <label <fieldset"),
    (Hint::Figure, "<figure <figcaption figure caption credit"),
    (Hint::Quote, "<blockquote quote"),
    (Hint::ItemTag, "<li"),
    (Hint::Button, "<button button btn cta"),
    (Hint::SectionTag, "<section"),
    (Hint::Question, "<details <summary faq faqs accordion question collapse"),
    (Hint::Menu, "nav navbar menu submenu megamenu breadcrumb breadcrumbs pagination pager toc dropdown"),
    (Hint::Header, "header masthead topbar"),
    (Hint::Footer, "footer copyright legal colophon disclaimer"),
    (Hint::Sidebar, "sidebar aside rail side"),
    (Hint::Comment, "comment comments reply replies disqus respond commentlist"),
    (Hint::Post, "post message thread topic answer"),
    (
        Hint::Related,
        "related recommended recommendations recommendation similar popular trending recent latest upsell crosssell",
    ),
    (Hint::Share, "share sharing social follow"),
    (Hint::Advertisement, "ad ads advert advertisement promo sponsor sponsored"),
    (Hint::Byline, "author byline meta date time <time tags user profile"),
    (Hint::Content, "content body entry prose rich richtext description markdown article story main"),
    (Hint::Card, "card item tile grid teaser carousel slider slide swiper"),
    (Hint::Product, "product products price"),
    (Hint::Review, "review reviews rating testimonial testimonials"),
    (Hint::Control, "filter filters facet facets search login sort cart modal popup drawer overlay"),
    (Hint::Biography, "bio"),
    (Hint::Details, "spec specs specifications details features overview"),
    (Hint::SignUp, "newsletter subscribe signup"),
    (Hint::Note, "footnote footnotes endnote endnotes sidenote admonition"),
];

/// A set of hints.
#[derive(Clone, Copy, Default)]
pub struct Hints(u32);

impl Hints {
    pub const CLUTTER: Self = Self::of(&[
        Hint::NavTag,
        Hint::FooterTag,
        Hint::AsideTag,
        Hint::Menu,
        Hint::Footer,
        Hint::Sidebar,
        Hint::Form,
        Hint::Button,
        Hint::Comment,
        Hint::Related,
        Hint::Share,
        Hint::Advertisement,
        Hint::SignUp,
        Hint::Byline,
        Hint::Control,
    ]);

    pub const fn of(hints: &[Hint]) -> Self {
        match hints {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    pub fn of_name(name: Name) -> Self {
        static BY_NAME: LazyLock<HashMap<Name, Hints, foldhash::fast::FixedState>> = LazyLock::new(|| {
            let family = |(hint, names): (Hint, &'static str)| {
                names.split(' ').map(move |name| (Name::of(name.bytes()), Hints::of(&[hint])))
            };
            NAMES.into_iter().flat_map(family).collect()
        });
        BY_NAME.get(&name).copied().unwrap_or_default()
    }

    pub fn has(self, hint: Hint) -> bool {
        self.0 >> hint as u32 & 1 == 1
    }

    /// How many of `others` it has.
    pub fn shared_with(self, others: Self) -> u32 {
        (self.0 & others.0).count_ones()
    }

    /// One or zero for each family.
    pub fn flags(self) -> [f32; NAMES.len()] {
        std::array::from_fn(|family| (self.0 >> family & 1) as f32)
    }
}

impl std::ops::BitOrAssign for Hints {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// For an element with no text, of which the model knows nothing. Banners and icons that are
/// clutter lead somewhere, where a picture that can be shared is only called so.
pub fn is_clutter(element: Node<'_>) -> bool {
    const NAMES: Hints = Hints::of(&[Hint::Related, Hint::Share, Hint::Advertisement, Hint::SignUp]);
    let mut hints = Hints::default();
    tokens::in_markup(element, |name| hints |= Hints::of_name(name));
    let mut unlinked = element.walk(|node| node.tag() != "a").take(40).filter(|_| element.tag() != "a");
    matches!(element.tag(), "nav" | "footer" | "form")
        || (hints.shared_with(NAMES) > 0 && !unlinked.any(|node| matches!(node.tag(), "img" | "input")))
}
