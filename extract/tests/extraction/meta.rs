use fetchonce_extract::Input;
use serde_json::{Value, json};

use crate::{page, read};

fn meta(html: &str) -> Value {
    serde_json::from_str(&read(&page(html), |source| source.meta()).unwrap()).unwrap()
}

#[test]
fn the_title_is_the_pages_own() {
    for (html, title) in [
        ("<title>Pruning in winter | Example</title>", "Pruning in winter"),
        (
            "<title>Home</title><meta property=og:title content='Cox &amp;amp; Gala'><h1>Welcome</h1>",
            "Cox & Gala",
        ),
        ("<title>Pruning - a guide - Orchard</title><h1>Pruning - a guide</h1>", "Pruning - a guide"),
        ("<title>Cox | Growers</title><h1>Cox</h1><footer><h3>Growers</h3></footer>", "Cox"),
        ("<h1>Only a heading</h1>", "Only a heading"),
    ] {
        assert_eq!(meta(html)["title"], title, "{html}");
    }
}

#[test]
fn authors_and_dates_from_each_source() {
    let graph = json!({"@graph": [
        {"@type": "Article", "author": {"@id": "#a"}, "datePublished": "2024-03-09"},
        {"@type": "Person", "@id": "#a", "name": "Test Author"},
    ]});
    for html in [
        &format!("<script type=application/ld+json>{graph}</script>"),
        "<meta name=author content='Test Author'><meta property=article:published_time content='Sat, 9 Mar 2024'>",
        "<div itemscope itemtype=https://schema.org/Article><b itemprop=author>Test Author</b><time itemprop=datePublished datetime=2024-03-09></time></div>",
        "<h1>A diary</h1><article><h2><a href=/elsewhere>On pruning</a></h2><p>By Test Author <time datetime=2024-03-09></time></article>",
        "<h1>On pruning</h1><p>By Test Author | March 9th, 2024",
        "<h1>On pruning</h1><p>Written by <a href=/me>Test Author</a> <span>09.03.2024</span>",
    ] {
        let meta = meta(html);
        assert_eq!(
            (&meta["authors"][0]["name"], &meta["published_at"]),
            (&json!("Test Author"), &json!("2024-03-09")),
            "{html}"
        );
    }
    let unsure = meta("<h1>On pruning</h1><p>03/09/2024<p>By the time that it snows, it is too late.");
    assert_eq!((&unsure["authors"], &unsure["published_at"]), (&json!([]), &Value::Null));
}

#[test]
fn links_are_absolute_and_every_key_is_there() {
    let meta = meta(
        "<html lang=en-GB><base href=/b/><meta property=og:image content=c.png><meta property=og:image:width content=800>\
         <link rel='shortcut icon' href=i.ico><link rel=alternate type=application/rss+xml href=/feed><meta name=robots content=noindex>",
    );
    assert_eq!(meta.as_object().unwrap().len(), 27);
    assert_eq!(
        (&meta["image"]["url"], &meta["image"]["width"]),
        (&json!("https://example.com/b/c.png"), &json!(800))
    );
    assert_eq!(
        (&meta["favicon_url"], &meta["feeds"][0]["url"]),
        (&json!("https://example.com/b/i.ico"), &json!("https://example.com/feed"))
    );
    assert_eq!(
        (&meta["language"], &meta["robots"]),
        (&json!("en-GB"), &json!({"index": false, "follow": true}))
    );
}

#[test]
fn what_belongs_to_the_site_or_to_other_pages_is_not_taken() {
    let headline = "Pruning in winter";
    for banner in ["<h1><a href=/>Orchard Diary</a></h1>", "<header><h1>Orchard Diary</h1></header>"] {
        let html = format!("<title>Orchard Diary - {headline}</title>{banner}<div><h2>{headline}</h2></div>");
        assert_eq!(meta(&html)["title"], headline, "{html}");
    }
    let other = "<a href=/pears>How to store pears well</a> <time datetime=2024-03-09></time> <b class=author>Other Author</b>";
    for elsewhere in [
        format!("<aside>{other}</aside>"),
        format!("<ul><li>{other}</ul>"),
        format!(
            "<article itemscope itemtype=https://schema.org/Article><meta itemprop=datePublished content=2024-03-09>{other}</article>"
        ),
        "<header><a href=/users/sign_in>Enter</a> <a class=username href=/me>Log in</a></header>".to_owned(),
    ] {
        let meta = meta(&format!("<article><h1>{headline}</h1><p>Cut above a bud.</article>{elsewhere}"));
        assert_eq!((&meta["authors"], &meta["published_at"]), (&json!([]), &Value::Null), "{elsewhere}");
    }
}

#[test]
fn a_day_in_the_address() {
    for (path, day) in [
        ("2024/03/10/tips", json!("2024-03-10")),
        ("2024-03-10-tips", json!("2024-03-10")),
        ("2024/03/10.php", json!("2024-03-10")),
        ("2024/mar/10/tips", json!("2024-03-10")),
        ("2024/03/10-tips", Value::Null),
        ("2024/03/10.5-tips", Value::Null),
    ] {
        let page = Input::html(format!("https://example.com/{path}").parse().unwrap(), "<h1>Tips</h1>");
        let meta: Value = serde_json::from_str(&read(&page, |source| source.meta()).unwrap()).unwrap();
        assert_eq!(meta["published_at"], day, "{path}");
    }
}
