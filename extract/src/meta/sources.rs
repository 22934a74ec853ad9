//! The places where a page declares things, gathered in one walk over its tree.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde_json::{Map, Value, json};

use super::byline::Article;
use crate::dom::{Node, squeeze};
use crate::parse::Document;

/// Keeps a page of nothing but tags from making a result as big as itself.
const MAX_LIST: usize = 500;
const MAX_TEXT: usize = 4000;
/// Things that describe the site or its furniture, and not this page's subject.
const BACKGROUND: [&str; 12] = [
    "Organization",
    "NewsMediaOrganization",
    "Corporation",
    "WebSite",
    "BreadcrumbList",
    "ListItem",
    "Person",
    "ImageObject",
    "SiteNavigationElement",
    "Comment",
    "WPHeader",
    "WPFooter",
];

pub struct Sources<'a> {
    pub document: &'a Document,
    pub title: Option<String>,
    pub links: Vec<Node<'a>>,
    pub byline: Vec<Node<'a>>,
    pub article: Article<'a>,
    /// `<meta>` tags in order, by lower-case name.
    tags: Vec<(String, &'a str)>,
    /// JSON-LD, and microdata in the same shape. Those most likely to be the subject come first.
    things: Vec<Value>,
    by_id: HashMap<String, usize>,
}

impl<'a> Sources<'a> {
    pub fn gather(document: &'a Document) -> Self {
        let article = Article::of(document);
        let mut page = Self {
            document,
            title: None,
            links: Vec::new(),
            byline: article.byline(),
            article,
            tags: Vec::new(),
            things: Vec::new(),
            by_id: HashMap::new(),
        };
        let mut microdata = Vec::new();
        for node in document.root().descendants().filter(|node| node.is_element()) {
            match node.tag() {
                "meta" => page.add_tag(node),
                "link" => page.links.push(node),
                "title"
                    if page.title.is_none()
                        && node.parent().is_some_and(|parent| matches!(parent.tag(), "head" | "body")) =>
                {
                    page.title = clean(node.own_text());
                }
                "script"
                    if node
                        .attr("type")
                        .is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json")) =>
                {
                    flatten(json_ld(node.own_text()), &mut page.things);
                }
                _ if node.attr("itemscope").is_some()
                    && node.attr("itemprop").is_none_or(|name| name.contains("mainEntity")) =>
                {
                    microdata.push(node);
                }
                _ => {}
            }
        }
        for scope in microdata.into_iter().take(MAX_LIST) {
            let thing = item(scope, 0);
            // A teaser's date and author are not this page's, though its type is one that the page has.
            let is_own = is_a(&thing, &BACKGROUND) || !page.article.is_elsewhere(scope);
            page.things.push(if is_own { thing } else { json!({"@type": thing["@type"]}) });
        }
        page.things.sort_by_cached_key(rank);
        let ids = page
            .things
            .iter()
            .enumerate()
            .filter_map(|(index, thing)| Some((thing.get("@id")?.as_str()?.to_owned(), index)));
        page.by_id = ids.collect();
        page
    }

    fn add_tag(&mut self, meta: Node<'a>) {
        let Some(content) = meta.attr("content") else { return };
        let mut names: Vec<String> = ["property", "name", "http-equiv"]
            .into_iter()
            .filter_map(|key| meta.attr(key))
            .flat_map(str::split_whitespace)
            .map(str::to_lowercase)
            .collect();
        // Outside any item, microdata is used as one more way to name a tag.
        if meta.parent().is_some_and(|parent| parent.tag() == "head") {
            names.extend(meta.attr("itemprop").map(str::to_lowercase));
        }
        names.dedup();
        self.tags.extend(names.into_iter().map(|name| (name, content)));
    }

    /// The first value under the first of `names` that has one.
    pub fn meta(&self, names: &[&str]) -> Option<String> {
        self.metas(names).next()
    }

    pub fn metas(&self, names: &[&str]) -> impl Iterator<Item = String> {
        let named = |name| {
            self.tags.iter().filter(move |(found, _)| found == name).filter_map(|(_, text)| clean(text))
        };
        names.iter().flat_map(named)
    }

    /// An Open Graph detail, such as `og:image:width`, of the first `og:image` and no later one.
    pub fn detail(&self, main: &str, detail: &str) -> Option<String> {
        let (wanted, mut seen) = (format!("{main}:{detail}"), HashSet::new());
        let mut of_first = self.tags.iter().take_while(|(name, text)| {
            if name == main {
                seen.insert(*text);
            }
            seen.len() < 2
        });
        of_first.find(|(name, _)| *name == wanted).and_then(|(_, text)| clean(text))
    }

    /// An absolute `http` or `https` URL.
    pub fn url(&self, link: &str) -> Option<String> {
        let url = self.document.resolve(link).filter(|_| !link.trim().is_empty())?;
        matches!(url.scheme(), "http" | "https").then(|| url.into())
    }

    /// The values of a property of the page's subject, likeliest first.
    pub fn values(&self, property: &str) -> impl Iterator<Item = &Value> {
        self.subjects().filter_map(move |thing| thing.get(property)).flat_map(each)
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Value> {
        self.things.iter().filter(|thing| !is_a(thing, &BACKGROUND))
    }

    pub fn property(&self, property: &str) -> Option<String> {
        self.values(property).find_map(string_of)
    }

    pub fn things_of(&self, kinds: &[&str]) -> impl Iterator<Item = &Value> {
        self.things.iter().filter(move |thing| is_a(thing, kinds))
    }

    /// The thing that `value` refers to by `@id`, or else `value` itself.
    pub fn follow<'v>(&'v self, value: &'v Value) -> &'v Value {
        let id = value.get("@id").unwrap_or(value).as_str().filter(|_| value.get("name").is_none());
        id.and_then(|id| self.by_id.get(id)).map_or(value, |index| &self.things[*index])
    }

    pub fn types(&self) -> Vec<String> {
        distinct(self.things.iter().flat_map(types_of).map(str::to_owned), String::clone)
    }
}

fn json_ld(text: &str) -> Value {
    // Templates leave raw line breaks in strings, and wrappers around the whole.
    let text = text.replace(['\n', '\r', '\t'], " ");
    let text = text.split_once("<![CDATA[").map_or(text.as_str(), |(_, inner)| inner);
    let start = text.find(['{', '[']).unwrap_or(0);
    serde_json::Deserializer::from_str(&text[start..])
        .into_iter()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default()
}

fn flatten(value: Value, things: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, things)),
        Value::Object(mut thing) => {
            let graph = thing.shift_remove("@graph");
            let subject = thing.get("mainEntity").filter(|subject| subject.is_object()).cloned();
            things.push(thing.into());
            graph.into_iter().chain(subject).for_each(|inner| flatten(inner, things));
        }
        _ => {}
    }
}

/// A microdata item in the shape of JSON-LD.
fn item(scope: Node<'_>, depth: usize) -> Value {
    let kinds = scope.attr("itemtype").unwrap_or_default().split_whitespace();
    let mut item = Map::from_iter([("@type".to_owned(), kinds.collect())]);
    for node in scope.walk(|node| node.attr("itemscope").is_none()).skip(1) {
        let is_item = node.attr("itemscope").is_some();
        for name in node.attr("itemprop").unwrap_or_default().split_whitespace().take(4) {
            // The first value will do, and the page's whole text is of no use here.
            if item.len() < 64 && !item.contains_key(name) && !matches!(name, "articleBody" | "text") {
                let value =
                    if is_item && depth < 2 { self::item(node, depth + 1) } else { item_value(node).into() };
                item.insert(name.to_owned(), value);
            }
        }
    }
    item.into()
}

fn item_value(node: Node<'_>) -> String {
    let link = || {
        node.attr("src").or(node
            .attr("href")
            .filter(|_| matches!(node.attr("itemprop"), Some("url" | "sameAs" | "image" | "logo"))))
    };
    node.attr("content")
        .or(node.attr("datetime"))
        .or_else(link)
        .map_or_else(|| node.short_text(), str::to_owned)
}

fn rank(thing: &Value) -> u8 {
    let has = |ending: &str| types_of(thing).any(|kind| kind.ends_with(ending));
    match () {
        () if has("Article") || has("Posting") || has("Recipe") || has("Question") || has("Report") => 0,
        () if has("Product") || has("ProductGroup") => 1,
        () if has("Page") => 2,
        () => 3,
    }
}

fn types_of(thing: &Value) -> impl Iterator<Item = &str> {
    let kinds = thing.get("@type").into_iter().flat_map(each).filter_map(Value::as_str);
    kinds
        .filter_map(|kind| kind.trim_end_matches('/').rsplit(['/', ':', '#']).next())
        .filter(|kind| !kind.is_empty())
}

pub fn is_a(thing: &Value, kinds: &[&str]) -> bool {
    types_of(thing).any(|kind| kinds.contains(&kind))
}

/// Any property may hold one value or a list.
pub fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

pub fn string_of(value: &Value) -> Option<String> {
    let first = each(value).next()?;
    clean(first.get("@value").unwrap_or(first).as_str()?)
}

/// Text on one line. Publishing systems often escape entities twice, or inside JSON.
pub fn clean(text: &str) -> Option<String> {
    let text = &text[..text.floor_char_boundary(MAX_TEXT)];
    // The rules for attributes leave `&copy=1` in a URL alone.
    Some(squeeze(&htmlize::unescape_attribute(text))).filter(|text| !text.is_empty())
}

/// The first item for each key, in order.
pub fn distinct<T, K: Eq + Hash>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(key(item))).take(MAX_LIST).collect()
}
