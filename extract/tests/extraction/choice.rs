//! All of a page, and the parts that selectors match.

use fetchonce_extract::{Content, Error, Input, Source};

use crate::{BEFORE, article, page, read_with};

fn matching(selectors: &[&str]) -> Content {
    Content::Matching(selectors.iter().map(|selector| (*selector).to_owned()).collect())
}

fn chosen(inner: &str, content: Content, removals: &[&str]) -> Result<String, Error> {
    read_with(&page(article(inner)), content, removals, |source| source.reader().markdown())
}

#[test]
fn all_is_what_a_reader_could_see() {
    let inner = "<p hidden>Secret</p><dialog>Closed</dialog><dialog open>Open</dialog><div class=share><img src=/f.png></div>";
    let text = chosen(inner, Content::All, &[]).unwrap();
    for seen in ["[Basket]", BEFORE, "Open", "/f.png", "Imprint"] {
        assert!(text.contains(seen), "{seen} is not in {text}");
    }
    assert!(!text.contains("Secret") && !text.contains("Closed"), "{text}");
}

#[test]
fn a_match_keeps_the_structure_around_it() {
    let table = "<table><tr><th>Kind<th class=t>Tonnes<tr class=r><td>Cox<td class=t>4</table>";
    for (inner, selectors, wanted) in [
        ("<p>A <b class=x>Cox</b>, a <b class=x>Gala</b>.", &[".x", "b"][..], "**Cox**\n\n**Gala**"),
        ("<ol><li>Dig<li class=x>Plant</ol>", &[".x"], "2. Plant"),
        ("<pre>$ <code>a\n  b</code></pre>", &["code"], "```\na\n  b\n```"),
        (table, &[".t"], "| Tonnes |\n| --- |\n| 4 |"),
        (table, &[".r"], "|  |  |\n| --- | --- |\n| Cox | 4 |"),
        ("<div hidden><p id=x>Asked for.<i hidden>Not this.</i></div>", &["#x"], "Asked for."),
        ("<select><option>Cox<option>Gala</select>", &["select"], "Cox Gala"),
        ("<script>go()</script><b>Loading</b>", &["b"], "**Loading**"),
        ("<p>See <img src=/a.png alt=A>", &["img"], "![A](https://example.com/a.png)"),
    ] {
        assert_eq!(chosen(inner, matching(selectors), &[]).as_deref(), Ok(wanted), "{inner}");
    }
}

#[test]
fn matching_nothing_differs_from_matching_what_is_removed() {
    assert_eq!(chosen("", matching(&["#x"]), &[]), Err(Error::NoMatch));
    assert!(matches!(chosen("<p id=x>Gone.", matching(&["#x"]), &["#x"]), Err(Error::Empty(_))));
    let text = Input { content_type: "text/plain".into(), ..page("No elements.") };
    assert_eq!(
        read_with(&text, matching(&["p"]), &[], |source| source.reader().markdown()),
        Err(Error::NoMatch)
    );
}

#[test]
fn a_model_is_given_only_the_data_that_is_left() {
    let html = article(
        "<script type=application/ld+json>1</script><div id=x>Text<script type=application/ld+json>2</script></div>",
    );
    let data = |content, removals: &[&str]| {
        read_with(&page(html.clone()), content, removals, |source: &Source| {
            Ok(source.reader().reading()?.json_ld)
        })
        .unwrap()
    };
    assert_eq!(data(Content::Main, &[]), ["1", "2"]);
    assert_eq!(data(Content::Main, &["#x"]), ["1"]);
    assert_eq!(data(matching(&["#x"]), &[]), ["2"]);
}
