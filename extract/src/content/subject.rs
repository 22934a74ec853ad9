//! What a page says that it is. Comments are clutter under an article, and the content of a thread.
//! Its address is never asked: the same page must give the same content wherever it is served.

use html5ever::local_name;

use super::tokens::{self, TokenSet};
use crate::Document;

/// For each kind of page, its names in structured data.
const TYPES: [&str; 7] = [
    "Article BlogPosting Recipe",
    "DiscussionForumPosting QAPage",
    "Product ProductGroup",
    "CollectionPage ItemList",
    "TechArticle",
    "Service LocalBusiness",
    "FAQPage",
];

pub struct Subject {
    pub title: TokenSet,
    pub description: TokenSet,
    /// The phrases in its description and its structured data.
    pub declared: TokenSet,
    /// The words of its title, and the names of its types, its meta tags and its body's classes.
    pub labels: TokenSet,
    pub features: Vec<f32>,
}

impl Subject {
    pub fn of(document: &Document) -> Self {
        let dom = &document.dom;
        let metas: Vec<(&str, &str)> = dom
            .all(local_name!("meta"))
            .filter_map(|meta| Some((meta.attr("property").or(meta.attr("name"))?, meta.attr("content")?)))
            .collect();
        let meta = |name: &str| metas.iter().find(|(key, _)| *key == name).map(|(_, content)| *content);
        let title = dom.all(local_name!("title")).next().map_or("", |title| title.own_text());
        let description = meta("description").or_else(|| meta("og:description")).unwrap_or_default();

        let json_ld: Vec<&str> = document.json_ld().map(|script| script.own_text()).collect();
        let typed = json_ld.iter().flat_map(|json| json.split("\"@type\"").skip(1));
        let mut types: Vec<&str> = typed.filter_map(|rest| rest.split('"').nth(1)).take(200).collect();
        types.extend(dom.attribute_values(local_name!("itemtype")).take(200));

        let og_type = meta("og:type").unwrap_or_default();
        let og_kind = ["article", "product", "website"].iter().position(|kind| og_type.contains(kind));
        let mut features =
            vec![og_kind.unwrap_or(3) as f32, f32::from(meta("article:published_time").is_some())];
        let is_typed = |name: &str| types.iter().any(|kind| kind.ends_with(name));
        features.extend(TYPES.map(|names| f32::from(names.split(' ').any(is_typed))));

        let strings = json_ld.iter().flat_map(|json| json.split('"'));
        let sentences = strings.filter(|text| text.len() > 30 && !text.starts_with("http"));
        let phrases = [description]
            .into_iter()
            .chain(sentences)
            .flat_map(|text| tokens::phrases(tokens::in_text(text)));

        let body_classes =
            dom.all(local_name!("body")).filter_map(|body| body.attr("class")).flat_map(tokens::in_name);
        let names = metas.iter().map(|(name, _)| *name).chain(types.iter().copied()).chain([og_type]);
        let labels =
            names.map(|name| tokens::hash(name.bytes())).chain(body_classes).chain(tokens::in_text(title));
        Self {
            title: TokenSet::of(tokens::in_text(title)),
            description: TokenSet::of(tokens::in_text(description)),
            declared: TokenSet::of(phrases.take(8000)),
            labels: TokenSet::of(labels),
            features,
        }
    }
}
