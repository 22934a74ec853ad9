//! The part of a page's body that may say who wrote it, and when.

use std::collections::HashSet;

use html5ever::local_name;

use crate::Document;
use crate::dom::{Node, NodeId};

/// How many nodes are looked at, before the headline and after it.
const BEFORE: usize = 40;
const AFTER: usize = 1500;
const ELSEWHERE: [&str; 9] =
    ["related", "sidebar", "comment-list", "commentlist", "recent", "recommend", "popular", "menu", "cookie"];

/// Tells the page's own article from what stands around it.
pub struct Article<'a> {
    document: &'a Document,
    headline: Option<Node<'a>>,
    /// The headline, and the elements around it.
    holders: HashSet<NodeId>,
    /// Whether the page has just one `<article>`.
    is_alone: bool,
}

impl<'a> Article<'a> {
    pub fn of(document: &'a Document) -> Self {
        let headings = |name| document.dom.all(name).take(12).filter(|heading| heading.is_attached());
        let is_headline = |heading: &Node<'_>| {
            heading.short_text().contains(' ')
                && !links_home(*heading, document)
                && heading
                    .ancestors()
                    .all(|outer| !matches!(outer.tag(), "nav" | "aside" | "template" | "noscript"))
        };
        let is_alone = document.dom.all(local_name!("article")).count() == 1;
        let in_article =
            |heading: &Node<'_>| is_alone && heading.ancestors().any(|outer| outer.tag() == "article");
        let headline = headings(local_name!("h1"))
            .find(is_headline)
            .or_else(|| headings(local_name!("h2")).filter(in_article).find(is_headline));
        let holders = headline
            .iter()
            .flat_map(|headline| headline.ancestors().chain([*headline]))
            .map(|node| node.id)
            .collect();
        Self { document, headline, holders, is_alone }
    }

    /// The nodes that follow the headline, and then the few that precede it.
    pub fn byline(&self) -> Vec<Node<'a>> {
        let is_read = |node: Node<'_>| {
            !matches!(
                node.tag(),
                "head" | "script" | "style" | "svg" | "nav" | "select" | "template" | "noscript"
            )
        };
        let all = || self.document.root().walk(is_read).filter(|node| is_read(*node));
        let is_blank = |node: &Node<'_>| node.text().is_some_and(|text| text.trim_ascii().is_empty());
        let filled = || all().filter(|node| !is_blank(node));
        let headline =
            self.headline.and_then(|headline| filled().position(|node| node.id == headline.id)).unwrap_or(0);
        let mut nodes: Vec<_> = filled().skip(headline.saturating_sub(BEFORE)).take(BEFORE + AFTER).collect();
        nodes.rotate_left(headline.min(BEFORE));
        nodes
    }

    /// Whether the node is in something that is about the site, or about other pages.
    pub fn is_elsewhere(&self, node: Node<'_>) -> bool {
        const FURTHEST: usize = 20;
        let around = std::iter::once(node).chain(node.ancestors()).take(FURTHEST);
        around.take_while(|outer| !self.holders.contains(&outer.id)).any(|outer| self.stands_apart(outer))
    }

    fn stands_apart(&self, element: Node<'_>) -> bool {
        let is_named =
            || element.classes().take(3).any(|class| ELSEWHERE.iter().any(|name| class.starts_with(name)));
        let is_in_article = || element.ancestors().any(|outer| matches!(outer.tag(), "article" | "main"));
        match element.tag() {
            "" | "html" | "body" | "main" => false,
            "aside" if self.headline.is_some() && !is_in_article() => true,
            "article" => !self.is_alone && self.is_teaser(element),
            "div" if self.is_alone && element.descendants().take(8).any(|inner| inner.tag() == "article") => {
                is_named()
            }
            "aside" | "li" | "div" | "a" => is_named() || self.is_teaser(element),
            _ => is_named(),
        }
    }

    /// Whether it is small, and has the title of another page as a link.
    fn is_teaser(&self, element: Node<'_>) -> bool {
        const LARGEST: usize = 60;
        let is_title = |link: Node<'_>| {
            let target = link.attr("href").filter(|target| link.tag() == "a" && !target.starts_with('#'));
            target.is_some_and(|target| {
                let is_heading = |node: Node<'_>| matches!(node.tag(), "h2" | "h3" | "h4" | "h5");
                let is_titled =
                    link.parent().is_some_and(is_heading) || link.descendants().take(12).any(is_heading);
                let text = link.short_text();
                let words =
                    text.split(' ').filter(|word| !word.contains(|sign: char| sign.is_ascii_digit())).count();
                let least_words = if is_titled || element.tag() == "aside" { 2 } else { 5 };
                (is_titled || element.tag() != "div")
                    && words >= least_words
                    && !(target.contains("author") || names(element).contains("author"))
                    && self.document.resolve(target).is_some_and(|url| {
                        url.path().trim_end_matches('/') != self.document.url.path().trim_end_matches('/')
                    })
            })
        };
        self.headline.is_some()
            && element.descendants().nth(LARGEST).is_none()
            && element.descendants().any(is_title)
    }
}

/// Whether a heading is a link to the front page, as the site's name is.
pub fn links_home(heading: Node<'_>, document: &Document) -> bool {
    let links = heading.descendants().take(6).chain(heading.ancestors().take(2));
    let mut targets = links
        .filter_map(|link| link.attr("href"))
        .filter(|target| !target.is_empty() && !target.starts_with('#'));
    targets.any(|target| {
        document
            .resolve(target)
            .is_some_and(|url| matches!(url.path(), "/" | "/index.html") && url.query().is_none())
    })
}

/// An element's class, id and the like, in lower case.
pub fn names(element: Node<'_>) -> String {
    let named = element
        .attrs()
        .filter(|(name, _)| matches!(*name, "class" | "id" | "rel" | "itemprop" | "data-testid"));
    named.flat_map(|(_, value)| [value, " "]).collect::<String>().to_ascii_lowercase()
}
