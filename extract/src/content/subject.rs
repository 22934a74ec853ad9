//! What a page says that it is. Comments are clutter under an article, and the content of a thread.

use html5ever::local_name;

use super::tokens::{self, TokenSet};
use crate::Document;

const KINDS: usize = 7;
/// For each kind of page: the words that its address has, and its names in structured data.
const SIGNS: [(&str, &str); KINDS] = [
    ("blog blogs news article articles post posts story", "Article BlogPosting Recipe"),
    (
        "forum forums thread threads topic topics questions discussion community discuss comments viewtopic showthread",
        "DiscussionForumPosting QAPage",
    ),
    ("product products item dp", "Product"),
    ("collections collection category categories shop browse catalog", "CollectionPage ItemList"),
    ("docs documentation reference api manual guide wiki tutorial", "TechArticle"),
    ("service services solutions", "Service LocalBusiness"),
    ("faq help support", "FAQPage"),
];

pub struct Subject {
    pub title: TokenSet,
    pub description: TokenSet,
    /// The phrases in its description and its structured data.
    pub declared: TokenSet,
    pub features: Vec<f32>,
}

impl Subject {
    pub fn of(document: &Document) -> Self {
        let dom = &document.dom;
        let meta = |name: &str| {
            let mut metas = dom.all(local_name!("meta"));
            metas.find(|meta| meta.attr("property").or(meta.attr("name")) == Some(name))?.attr("content")
        };
        let title = dom.all(local_name!("title")).next().map_or("", |title| title.own_text());
        let description = meta("description").or_else(|| meta("og:description")).unwrap_or_default();
        let path = document.url.path().trim_matches('/');
        let subdomain = document.url.host_str().and_then(|host| host.rsplit('.').nth(2)).unwrap_or_default();
        let parts = || path.split(['/', '.']).chain([subdomain]);

        let scripts = || {
            dom.all(local_name!("script")).filter(|script| script.attr("type") == Some("application/ld+json"))
        };
        let typed = scripts().flat_map(|script| script.own_text().split("\"@type\"").skip(1));
        let mut types: Vec<&str> = typed.filter_map(|rest| rest.split('"').nth(1)).take(200).collect();
        types.extend(dom.attribute_values(local_name!("itemtype")).take(200));

        let og_type = meta("og:type").unwrap_or_default();
        let mut features = vec![
            path.split_terminator('/').count() as f32,
            path.rsplit('/').next().unwrap_or_default().split(['-', '_']).count() as f32,
            ["article", "product", "website"]
                .iter()
                .position(|kind| og_type.contains(kind))
                .map_or(3.0, |at| at as f32),
            f32::from(meta("article:published_time").is_some()),
        ];
        for (words, names) in SIGNS {
            features.push(f32::from(
                words.split(' ').any(|word| parts().any(|part| part.eq_ignore_ascii_case(word))),
            ));
            features
                .push(f32::from(names.split(' ').any(|name| types.iter().any(|kind| kind.ends_with(name)))));
        }
        let data = scripts()
            .flat_map(|script| script.own_text().split('"'))
            .filter(|text| text.len() > 30 && !text.starts_with("http"));
        let declared = TokenSet::of(
            [description]
                .into_iter()
                .chain(data)
                .flat_map(|text| tokens::phrases(tokens::in_text(text)))
                .take(8000),
        );
        let words = |text| TokenSet::of(tokens::in_text(text));
        Self { title: words(title), description: words(description), declared, features }
    }
}
