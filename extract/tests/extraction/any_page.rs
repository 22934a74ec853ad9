//! `PROPTEST_CASES=1000000` turns these into a fuzzer.

use fetchonce_extract::{Error, Input};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser};

use crate::{article, converted, markdown_of, page, read, seeded};

const TAGS: &str = "p|div|a|b|i|s|sup|code|pre|ul|ol|li|dl|dt|table|tr|td|th|caption|h1|h2|blockquote|br|hr|img|picture|source|math|\
    mfrac|mi|msup|svg|script|style|template|noscript|iframe|select|details|summary|button|q|main|body|html|meta|base|title|time|input|x-y|figure|video|dialog|aside|mmultiscripts|mprescripts|mfenced|mover";
const ATTRIBUTES: &str = "( (href|src|srcset|id|class|style|colspan|rowspan|start|value|hidden|alt|srcdoc|type|content|itemprop|itemscope|\
    datetime|name|reversed|separators|http-equiv)='(#a|a|line|katex|author|math|math/tex|application/ld\\+json|refresh|0;url=.|display:none|-?[0-9]{1,12}|.{0,12})'){0,3}";

fn soup() -> impl Strategy<Value = String> {
    let pieces = prop_oneof![
        3 => proptest::string::string_regex(&format!("<({TAGS}){ATTRIBUTES}>")).unwrap(),
        2 => proptest::string::string_regex(&format!("</({TAGS})>")).unwrap(),
        2 => "[a-z1 \n*_`$\\\\(){}.:#é林]{0,12}|By [A-Zİ].{0,9}|[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{1,4}|.{0,8}",
    ];
    prop::collection::vec(pieces, 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_html_gives_a_result_or_a_clear_failure(html in soup()) {
        let all = read(&page(html), |source| Ok((source.reader().sign_of_more().is_some(), source.meta(), source.reader().markdown())));
        match all.and_then(|(_, _, markdown)| markdown) {
            Ok(markdown) => prop_assert!(!markdown.trim().is_empty()),
            Err(reason) => prop_assert!(matches!(reason, Error::Empty(_) | Error::Unsupported(_)), "{reason:?}"),
        }
    }

    #[test]
    fn a_markdown_reader_gets_the_text_back(pieces in prop::collection::vec(("|b|i|s|a href=/x|span", "[ -~é林：]{1,5}"), 1..8)) {
        let element = |(tag, text): &(String, String)| {
            let (text, name) = (text.replace('&', "&amp;").replace('<', "&lt;"), tag.split(' ').next().unwrap());
            if tag.is_empty() { text } else { format!("<{tag}>{text}</{name}>") }
        };
        let markdown = converted(&format!("<p>{}</p>", pieces.iter().map(element).collect::<String>()));
        let events = Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES);
        let got: String = events.filter_map(|event| if let Event::Text(text) = event { Some(text.into_string()) } else { None }).collect();
        let sent: String = pieces.iter().map(|(_, text)| text.as_str()).collect();
        prop_assert_eq!(got.replace(' ', ""), sent.replace(' ', ""), "{}", markdown);
    }

    #[test]
    fn encodings_and_line_ends_change_nothing(text in "[a-zé€ \n]{0,40}") {
        let html = article(&format!("<p>{text}</p><pre>{text}</pre>"));
        let typed = |content_type: &str, bytes: Vec<u8>| Input { content_type: content_type.into(), ..page(bytes) };
        let latin = |html: &str| encoding_rs::WINDOWS_1252.encode(html).0.into_owned();
        for variant in [
            page(html.replace('\n', "\r\n")),
            page(html.replace('\n', "\r")),
            typed("text/html; charset=koi8-r", format!("\u{feff}{html}").into()),
            typed("text/html", format!("\u{feff}{html}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
            typed("TEXT/HTML; Charset=\"Latin1\"", latin(&html)),
            typed("text/html", latin(&html.replace("<title>", "<meta charset=windows-1252><title>"))),
        ] {
            prop_assert_eq!(markdown_of(&variant), markdown_of(&page(html.clone())));
        }
    }
}
