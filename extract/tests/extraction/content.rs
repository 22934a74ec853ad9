use fetchonce_extract::Error;

use crate::{AFTER, BEFORE, article, markdown_of, page, read};

fn links(class: &str, word: &str) -> String {
    let items: String = (0..12).map(|n| format!("<li><a href=/{n}>{word} number {n}</a>")).collect();
    format!("<div class={class}><ul>{items}</ul></div>")
}

#[test]
fn the_furniture_around_an_article_goes() {
    let prose: String =
        (0..6).map(|n| format!("<p>In week {n} the crew moves on. {BEFORE} {AFTER}")).collect();
    let html = format!(
        "<title>Pruning | Orchard</title>{}<div class=post><h1>Pruning</h1><div class=entry-content>{prose}</div></div>{}{}",
        links("menu", "Section"),
        links("related-posts", "Story"),
        links("site-footer", "Policy")
    );
    let markdown = markdown_of(&page(html)).unwrap();
    assert!(markdown.starts_with("# Pruning\n\nIn week 0") && markdown.contains("In week 5"), "{markdown}");
    assert!(!markdown.contains("number"), "{markdown}");
}

#[test]
fn a_long_plain_document_loses_nothing() {
    let sections: String =
        (0..3000).map(|n| format!("<h2>Part {n}</h2><p>{AFTER}<ul><li><a href=/{n}>Row</a></ul>")).collect();
    let markdown = markdown_of(&page(article(&sections))).unwrap();
    assert_eq!(
        [
            markdown.matches("## Part").count(),
            markdown.matches(AFTER).count(),
            markdown.matches("[Row]").count()
        ],
        [3000, 3001, 3000]
    );
}

#[test]
fn nesting_is_refused_past_its_limit_only() {
    let nested = |tag: &str, depth| markdown_of(&page(format!("{}deep", format!("<{tag}>").repeat(depth))));
    for tag in ["div", "blockquote", "b", "ul><li"] {
        assert!(nested(tag, 2000).unwrap().contains("deep"), "{tag}");
        assert_eq!(nested(tag, 100_000), Err(Error::TooLarge), "{tag}");
    }
}

#[test]
fn the_signs_that_scripts_supply_content() {
    let needs =
        |html: String| read(&page(html), |source| Ok(source.reader().sign_of_more().is_some())).unwrap();
    let with_script =
        |inner: &str| article(&format!("<p>{BEFORE}</p>{inner}")) + "<script>window.visits = 1</script>";
    for sign in [
        "<div id=reviews></div>",
        "<p>Loading…",
        "<price-list></price-list>",
        "<div class=skeleton></div>",
        "<table><thead><tr><th>Kind<th>Price<tbody></table>",
        "<iframe src=/more></iframe>",
    ] {
        assert!(needs(with_script(sign)), "{sign}");
    }
    assert!(
        !needs(with_script("")) && !needs(with_script("<iframe src=https://video.example.org/1></iframe>"))
    );
    assert!(!needs("<div id=root></div><p>No script can fill it.".into()));
}
