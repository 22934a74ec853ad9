//! The other resources that a page names: pictures, icons, feeds and translations.

use serde_json::{Value, json};

use super::sources::{Sources, clean, distinct, each, string_of};
use crate::dom::Node;

const ICONS: [&str; 4] = ["icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon"];
const FEEDS: [&str; 4] =
    ["application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml"];

/// Each `<link>` with one of these relations, and its address.
fn related<'a>(page: &Sources<'a>, relations: &[&str]) -> impl Iterator<Item = (Node<'a>, String)> {
    page.links.iter().filter_map(move |link| {
        let mut own = link.attr("rel")?.split_whitespace();
        let wanted = own.any(|word| relations.iter().any(|relation| word.eq_ignore_ascii_case(relation)));
        Some((*link, page.url(link.attr("href").filter(|_| wanted)?)?))
    })
}

fn attribute(link: Node<'_>, name: &str) -> Option<String> {
    link.attr(name).and_then(clean)
}

fn media_type(link: Node<'_>) -> String {
    attribute(link, "type").unwrap_or_default().to_lowercase()
}

pub fn first(page: &Sources<'_>, relation: &str) -> Option<String> {
    related(page, &[relation]).next().map(|(_, url)| url)
}

pub fn icons(page: &Sources<'_>) -> Vec<Value> {
    let icon = |(link, url)| {
        let rel = attribute(link, "rel").map(|rel| rel.to_lowercase());
        json!({"url": url, "rel": rel, "sizes": attribute(link, "sizes"), "type": attribute(link, "type")})
    };
    distinct(related(page, &ICONS).map(icon), Value::to_string)
}

pub fn feeds(page: &Sources<'_>) -> Vec<Value> {
    let feeds =
        related(page, &["alternate", "feed"]).filter(|(link, _)| FEEDS.contains(&media_type(*link).as_str()));
    let feed = |(link, url)| json!({"url": url, "type": media_type(link), "title": attribute(link, "title")});
    distinct(feeds.map(feed), |feed| feed["url"].to_string())
}

pub fn alternates(page: &Sources<'_>) -> Vec<Value> {
    let translation = |(link, url)| Some(json!({"hreflang": attribute(link, "hreflang")?, "url": url}));
    distinct(related(page, &["alternate"]).filter_map(translation), Value::to_string)
}

pub fn oembed(page: &Sources<'_>) -> Option<String> {
    let of_type =
        |ending| related(page, &["alternate"]).find(|(link, _)| media_type(*link).ends_with(ending));
    of_type("json+oembed").or_else(|| of_type("xml+oembed")).map(|(_, url)| url)
}

fn pixels(text: Option<String>) -> Option<u32> {
    text?.trim_end_matches("px").trim().parse().ok()
}

/// A schema.org image, which is a URL or an object that has one.
fn structured_image(page: &Sources<'_>, value: &Value) -> Option<Value> {
    let image = page.follow(each(value).next()?);
    let text =
        |key| image.get(key).and_then(|value| string_of(value).or(value.as_u64().map(|n| n.to_string())));
    let url = page.url(&string_of(image).or_else(|| text("url")).or_else(|| text("contentUrl"))?)?;
    let (width, height) = (pixels(text("width")), pixels(text("height")));
    Some(json!({"url": url, "width": width, "height": height, "alt": text("caption"), "type": null}))
}

pub fn image(page: &Sources<'_>) -> Option<Value> {
    let tagged = |main: &str, names: &[&str]| {
        let url = page.metas(names).find_map(|link| page.url(&link))?;
        let detail = |name| page.detail(main, name);
        let (width, height) = (pixels(detail("width")), pixels(detail("height")));
        Some(
            json!({"url": url, "width": width, "height": height, "alt": detail("alt"), "type": detail("type")}),
        )
    };
    tagged("og:image", &["og:image", "og:image:url", "og:image:secure_url"])
        .or_else(|| tagged("twitter:image", &["twitter:image", "twitter:image:src"]))
        .or_else(|| {
            page.values("image")
                .chain(page.values("thumbnailUrl"))
                .find_map(|value| structured_image(page, value))
        })
        .or_else(|| {
            structured_image(page, &first(page, "image_src").or_else(|| page.meta(&["image"]))?.into())
        })
}

pub fn video(page: &Sources<'_>) -> Option<Value> {
    let tagged = |main: &str, names: &[&str]| {
        let url = page.metas(names).find_map(|link| page.url(&link))?;
        let detail = |name| page.detail(main, name);
        Some(
            json!({"url": url, "type": detail("type"), "width": pixels(detail("width")), "height": pixels(detail("height"))}),
        )
    };
    let structured = |video: &Value| {
        let url = page.url(&string_of(video.get("contentUrl").or(video.get("embedUrl"))?)?)?;
        Some(json!({"url": url, "type": null, "width": null, "height": null}))
    };
    tagged("og:video", &["og:video", "og:video:url", "og:video:secure_url"])
        .or_else(|| tagged("twitter:player", &["twitter:player"]))
        .or_else(|| page.things_of(&["VideoObject"]).chain(page.values("video")).find_map(structured))
}

pub fn logo(page: &Sources<'_>) -> Option<String> {
    let publishers = page.values("publisher").map(|publisher| page.follow(publisher));
    let mut owners = publishers.chain(page.things_of(&[
        "Organization",
        "NewsMediaOrganization",
        "Corporation",
        "LocalBusiness",
        "OnlineStore",
    ]));
    let logo = owners.find_map(|owner| structured_image(page, owner.get("logo")?));
    logo.and_then(|logo| string_of(&logo["url"])).or_else(|| page.url(&page.meta(&["og:logo", "logo"])?))
}
