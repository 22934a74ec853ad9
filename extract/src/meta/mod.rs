//! The `meta` operation: what a page says about itself.

mod authors;
mod byline;
mod dates;
mod links;
mod sources;
mod title;

use serde_json::{Value, json};
use sources::{Sources, string_of};

use super::parse::Document;

/// All 27 keys, with null or an empty list for what the page does not declare.
pub fn describe(document: &Document) -> String {
    let page = Sources::gather(document);
    let site_name = site_name(&page);
    let link = |text: Option<String>| page.url(&text?);
    json!({
        "final_url": document.url,
        "canonical_url": links::first(&page, "canonical").or_else(|| link(page.meta(&["og:url"]))),
        "title": title::find(&page, site_name.as_deref()),
        "description": page
            .meta(&["og:description", "description", "twitter:description", "dc.description"])
            .or_else(|| page.property("description")),
        "site_name": site_name,
        "type": page.meta(&["og:type"]),
        "language": language(&page),
        "locale": page.meta(&["og:locale"]),
        "authors": authors::find(&page),
        "published_at": dates::published(&page),
        "modified_at": dates::modified(&page),
        "image": links::image(&page),
        "video": links::video(&page),
        "favicon_url": links::first(&page, "icon").or_else(|| links::first(&page, "apple-touch-icon")),
        "icons": links::icons(&page),
        "logo_url": links::logo(&page),
        "feeds": links::feeds(&page),
        "keywords": keywords(&page),
        "theme_color": page.meta(&["theme-color"]),
        "generator": page.meta(&["generator"]),
        "manifest_url": links::first(&page, "manifest"),
        "robots": robots(&page),
        "open_graph": declared(&page, "og", &["title", "description", "image", "url", "type", "site_name", "locale"]),
        "twitter": declared(&page, "twitter", &["card", "site", "creator", "title", "description", "image"]),
        "alternates": links::alternates(&page),
        "oembed_url": links::oembed(&page),
        "structured_data_types": page.types(),
    })
    .to_string()
}

fn site_name(page: &Sources<'_>) -> Option<String> {
    let named = |thing: &Value| string_of(page.follow(thing).get("name")?);
    page.meta(&["og:site_name", "application-name"])
        .or_else(|| page.things_of(&["WebSite"]).find_map(named))
        .or_else(|| page.values("publisher").find_map(named))
}

fn language(page: &Sources<'_>) -> Option<String> {
    let html = page.document.root().children().find(|node| node.tag() == "html");
    let declared = html.and_then(|html| html.attr("lang").or(html.attr("xml:lang"))).map(str::trim);
    let language = declared.filter(|tag| !tag.is_empty()).map(str::to_owned);
    let language = language
        .or_else(|| page.meta(&["content-language", "dc.language", "og:locale"]))
        .or_else(|| page.property("inLanguage"))?;
    Some(language.split(',').next()?.trim().replace('_', "-"))
}

fn keywords(page: &Sources<'_>) -> Vec<String> {
    let tags = page.metas(&["keywords", "news_keywords", "article:tag"]);
    let lists = tags.chain(page.values("keywords").filter_map(string_of));
    let words = lists.flat_map(|list| {
        list.split([',', ';', '，', '、']).map(|word| word.trim().to_owned()).collect::<Vec<_>>()
    });
    sources::distinct(words.filter(|word| !word.is_empty()), |word| word.to_lowercase())
}

fn robots(page: &Sources<'_>) -> Value {
    let rules = page.metas(&["robots"]).collect::<Vec<_>>().join(",").to_lowercase();
    let rules: Vec<&str> =
        rules.split([',', ';']).filter(|rule| !rule.contains(':')).flat_map(str::split_whitespace).collect();
    let allows = |ban| !rules.contains(&ban) && !rules.contains(&"none");
    json!({"index": allows("noindex"), "follow": allows("nofollow")})
}

/// A family of tags as the page declares them, but with absolute URLs.
fn declared(page: &Sources<'_>, family: &str, keys: &[&str]) -> Value {
    let value = |key: &str| {
        let text = page.meta(&[&format!("{family}:{key}")])?;
        if matches!(key, "image" | "url") { page.url(&text) } else { Some(text) }
    };
    keys.iter().map(|key| (*key, value(key))).collect()
}
