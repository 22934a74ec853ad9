//! The part of a page's body that may say who wrote it, and when.

use crate::Document;
use crate::dom::Node;

/// How many nodes are looked at, before the headline and after it.
const REACH: (usize, usize) = (40, 1500);
const ELSEWHERE: [&str; 8] =
    ["related", "sidebar", "comment-list", "commentlist", "recent", "popular", "menu", "cookie"];

/// The nodes that follow the headline, and then the few that precede it.
pub fn nodes(document: &Document) -> Vec<Node<'_>> {
    let is_about_page = |node: Node<'_>| {
        let is_wrapper = matches!(node.tag(), "html" | "body" | "main" | "article");
        let is_elsewhere =
            || node.classes().take(3).any(|class| ELSEWHERE.iter().any(|name| class.starts_with(name)));
        is_wrapper
            || !(matches!(
                node.tag(),
                "head" | "script" | "style" | "svg" | "nav" | "select" | "template" | "noscript"
            ) || is_elsewhere())
    };
    let all = || {
        document.root().walk(is_about_page).filter(|node| {
            node.text().map_or_else(|| is_about_page(*node), |text| !text.trim_ascii().is_empty())
        })
    };
    let is_headline = |node: Node<'_>| node.tag() == "h1" && node.short_text().contains(' ');
    let headline = all().position(is_headline).unwrap_or(0);
    let mut nodes: Vec<_> = all().skip(headline.saturating_sub(REACH.0)).take(REACH.0 + REACH.1).collect();
    nodes.rotate_left(headline.min(REACH.0));
    nodes
}

/// An element's class, id and the like, in lower case.
pub fn names(element: Node<'_>) -> String {
    let named = element
        .attrs()
        .filter(|(name, _)| matches!(*name, "class" | "id" | "rel" | "itemprop" | "data-testid"));
    named.flat_map(|(_, value)| [value, " "]).collect::<String>().to_ascii_lowercase()
}
