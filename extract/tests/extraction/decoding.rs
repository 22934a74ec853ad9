//! From bytes to a tree: encodings, and XHTML.

use encoding_rs::{EUC_KR, GBK, KOI8_R, SHIFT_JIS, WINDOWS_1250, WINDOWS_1252};
use fetchonce_extract::Input;

use crate::{AFTER, article, markdown_of, page};

fn converted(content_type: &str, bytes: impl Into<Vec<u8>>) -> String {
    markdown_of(&Input { content_type: content_type.into(), ..page(bytes) }).unwrap()
}

#[test]
fn an_undeclared_encoding_is_detected_in_pages_and_text() {
    for (encoding, words) in [
        (WINDOWS_1252, "The crème brûlée is £4 at the café."),
        (WINDOWS_1250, "W sadzie rośnie czterdzieści odmian jabłek, a każde drzewo przycina się zimą."),
        (KOI8_R, "В саду растут сорок сортов яблок, и каждое дерево обрезают зимой."),
        (SHIFT_JIS, "果樹園には四十種類のりんごがあり、冬に枝を切ります。"),
        (GBK, "果园里有四十种苹果，每棵树都在冬天修剪。"),
        (EUC_KR, "과수원에는 마흔 가지 사과가 있고 겨울마다 가지를 칩니다."),
    ] {
        assert!(converted("text/html", encoding.encode(&article(words)).0).contains(words), "{words}");
        assert_eq!(converted("text/plain", encoding.encode(words).0), words);
    }
}

#[test]
fn a_stray_byte_does_not_change_the_encoding() {
    let bytes = [article("<p>The café opens at nine.").as_bytes(), b"\xa0"].concat();
    assert!(converted("text/html", bytes).contains("café"));
}

#[test]
fn xhtml_has_empty_elements_and_cdata() {
    let xhtml = format!(
        "<?xml version='1.0' encoding='ISO-8859-15'?><html><head><title/><script src='a.js'/></head>\
         <body><p><a id='top'/>4 € a box,<br/><![CDATA[pears & plums]]></p><p>{AFTER}</p></body></html>"
    );
    let markdown = converted("application/xhtml+xml", encoding_rs::ISO_8859_15.encode(&xhtml).0);
    assert!(
        markdown.starts_with("4 € a box,") && markdown.ends_with(&format!("\npears & plums\n\n{AFTER}")),
        "{markdown}"
    );
    assert!(!markdown.contains(",\n\n"), "{markdown}");
}
