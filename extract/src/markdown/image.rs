//! Pictures, with the address that a lazy loader would give them.

use super::escape;
use crate::Document;
use crate::dom::Node;

/// The attributes in which lazy loaders keep an address. So does any other that ends in `-src`.
const LAZY_SOURCES: [&str; 5] = ["data-original", "data-lazy", "data-url", "data-lazyload", "data-echo"];
/// Pictures no larger than this, with no description, are icons and trackers.
const LARGEST_ICON: f32 = 32.0;

/// The picture's address as a destination, unless it is not worth showing.
pub fn source(document: &Document, image: Node<'_>) -> Option<String> {
    let sides = || {
        ["width", "height"]
            .into_iter()
            .filter_map(|side| image.attr(side)?.trim_end_matches("px").parse::<f32>().ok())
    };
    let is_described = image.attr("alt").is_some_and(|alt| !alt.trim().is_empty());
    let lazy = || {
        let is_lazy =
            |name: &str| (name.ends_with("-src") && !is_stand_in(name)) || LAZY_SOURCES.contains(&name);
        image.attrs().filter(move |(name, _)| is_lazy(name)).map(|(_, link)| link)
    };
    if sides().any(|side| side <= if is_described { 1.0 } else { LARGEST_ICON }) && lazy().next().is_none() {
        return None;
    }
    let alternatives = image
        .parent()
        .filter(|parent| parent.tag() == "picture")
        .into_iter()
        .flat_map(|picture| picture.elements().take(8));
    let largest = |node| {
        let lazy = Node::attrs(node).filter(|(name, _)| name.ends_with("-srcset")).map(|(_, set)| set);
        lazy.chain(node.attr("srcset")).filter_map(largest_of)
    };
    let links = lazy().chain(largest(image)).chain(image.attr("src")).chain(alternatives.flat_map(largest));
    let mut urls = links
        .filter(|link| !link.trim().is_empty() && !link.starts_with("data:"))
        .filter_map(|link| document.resolve(link));
    urls.find(|url| matches!(url.scheme(), "http" | "https")).map(escape::destination)
}

/// Whether the attribute is for another picture than the one that is meant to show.
fn is_stand_in(attribute: &str) -> bool {
    ["fallback", "placeholder", "error", "hover", "thumb", "blur"]
        .iter()
        .any(|purpose| attribute.contains(purpose))
}

/// The widest candidate of a `srcset`, whose addresses may have commas in them.
fn largest_of(set: &str) -> Option<&str> {
    let (mut rest, mut best) = (set, None::<(&str, f32)>);
    loop {
        rest = rest.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
        if rest.is_empty() {
            return best.map(|(link, _)| link);
        }
        let (link, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let (size, later) =
            if link.ends_with(',') { ("", after) } else { after.split_once(',').unwrap_or((after, "")) };
        let size = size.trim().trim_end_matches(['w', 'x']).parse().unwrap_or(1.0);
        if best.is_none_or(|(_, most)| size > most) {
            best = Some((link.trim_end_matches(','), size));
        }
        rest = later;
    }
}
