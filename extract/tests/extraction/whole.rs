//! Main content has no holes.

use fetchonce_extract::Input;
use proptest::prelude::*;

use crate::{AFTER, BEFORE, article, markdown_of, page, seeded};

/// Blocks that are short, linked, repeated or oddly named, and no furniture. `@` stands for a word to look for.
const ODD_BLOCKS: [&str; 19] = [
    "<p>@</p>",
    "<div>@</div>",
    "<h3>@</h3><p>Yes.</p>",
    "<p><a href=/rows/7>@</a></p>",
    "<ul><li><a href=/a>@</a><li><a href=/b>Second row</a><li><a href=/c>Third row</a></ul>",
    "<dl><dt><a href=#f><span class=name>@</span></a>()<dd>Prunes.</dl>",
    "<div class=member-signature>static int @()</div>",
    "<pre>@</pre>",
    "<table><tr><th>Kind<th>Price<tr><td><a href=/cox>@</a><td>$4</table>",
    "<figure><img src=/@.jpg><figcaption>Photo: the press</figcaption></figure>",
    "<div class='x7 qQz'><img src=/@.jpg></div>",
    "<blockquote>@</blockquote>",
    "<div class=note><div class=title>Note</div><div>@</div></div>",
    "<div><button aria-expanded=false>@?</button><div hidden><p>Yes.</p></div></div>",
    "<div class=menu><div class=menu-item>Apple pie @</div><div class=menu-item>Pear tart £4</div></div>",
    "<aside><h3>Facts</h3><ul><li>Founded @<li>Forty kinds</ul></aside>",
    "<script>go()</script><p>Fetching @ was her job, every day…</p>",
    "<h2>Related @</h2><ul><li><h3><a href=/a>A tool for pruning pears</a></h3><p>It cuts.</ul><h2>Care</h2>",
    "<p>Всё @ готово</p>",
];
const FRAMES: [&str; 3] = [
    "<title>Rows</title><h1>Rows</h1>@",
    "<title>Rows</title><nav><a href=/>Home</a></nav><main><article><h1>Rows</h1>@</article></main><footer>Imprint</footer>",
    "<title>Rows</title><meta property=og:type content=product><div class=product><h1>Rows</h1><div class=text>@</div></div>",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_but_furniture_goes_from_amid_the_content(
        frame in prop::sample::select(&FRAMES[..]),
        runs in prop::collection::vec((prop::sample::select(&ODD_BLOCKS[..]), 1..12_usize), 1..5),
    ) {
        let prose = |part: usize| (0..3).map(|n| format!("<p>In year {part}{n} little changed. {BEFORE} {AFTER}</p>")).collect::<String>();
        let mut marks = Vec::new();
        let mut body = prose(0);
        for (part, (block, times)) in runs.into_iter().enumerate() {
            for time in 0..times {
                marks.push(format!("m{part}x{time}x"));
                body += &block.replace('@', &marks[marks.len() - 1]);
            }
            body += &prose(part + 1);
        }
        let markdown = markdown_of(&page(frame.replace('@', &body))).unwrap();
        marks.retain(|mark| !markdown.contains(mark));
        prop_assert!(marks.is_empty(), "{marks:?} are not in {markdown}");
    }
}

#[test]
fn furniture_amid_the_content_goes() {
    let teasers: String = (0..4)
        .map(|n| format!("<div><a href=/s/{n}><img src=/{n}.jpg></a><h3><a href=/s/{n}>Gone: ten ways to store pears</a></h3></div>"))
        .collect();
    for furniture in [
        "<div class=social-share><a href=https://a.example.org/share>Gone</a> <a href=mailto:?body=x>Email</a></div>",
        "<div class=ad-slot><p>Advertisement</p><a href=https://a.example.org/c rel=sponsored>Gone</a></div>",
        "<div class=ad-slot><a href=https://a.example.org/c><img src=/Gone.png></a></div>",
        "<form class=newsletter><p>Sign up for our newsletter. Gone</p><input type=email><button>Subscribe</button></form>",
        &format!("<aside class=related><h2>You may also like</h2>{teasers}</aside>"),
    ] {
        let markdown = markdown_of(&page(article(&format!("<p>{AFTER} {BEFORE}</p>{furniture}")))).unwrap();
        assert!(!markdown.contains("Gone") && markdown.ends_with(AFTER), "{markdown}");
    }
}

#[test]
fn the_address_changes_nothing() {
    let posts: String =
        (0..6).map(|n| format!("<div class=comment><b>picker{n}</b><p>{n} {AFTER}</p></div>")).collect();
    let html = format!("<title>Rows</title><div><h1>Rows</h1><p>{BEFORE}</div><div>{posts}</div>");
    let at = |url: &str| markdown_of(&Input::html(url.parse().unwrap(), html.clone()));
    for url in [
        "https://forum.example.com/thread/7",
        "https://docs.example.com/api/x",
        "https://example.com/products/a-b-c",
    ] {
        assert_eq!(at(url), at("https://example.com/"), "{url}");
    }
}
