//! Embedded films and recordings.

use crate::dom::Node;

/// Words in the address of a frame that holds a player.
const PLAYERS: [&str; 5] = ["embed", "video", "player", "media", "watch"];

/// Where the film or recording in this element is, if it has one that is more than a backdrop.
pub fn source(element: Node<'_>) -> Option<&str> {
    let address_in = |node| {
        let addresses =
            ["data-src", "data-lazy-src", "src"].into_iter().filter_map(|name| Node::attr(node, name));
        addresses.map(str::trim).find(|address| !address.is_empty() && !address.starts_with("about:"))
    };
    let has = |name| element.attr(name).is_some();
    if matches!(element.tag(), "video" | "audio") {
        let is_backdrop =
            has("autoplay") && has("loop") && !has("controls") && element.attr("aria-hidden") == Some("true");
        let sources = element.elements().filter(|child| child.tag() == "source");
        return std::iter::once(element).chain(sources).find_map(address_in).filter(|_| !is_backdrop);
    }
    let is_tiny = ["width", "height"].iter().any(|side| matches!(element.attr(side), Some("0" | "1")));
    let is_player = |address: &&str| {
        let place = address.split('?').next().unwrap_or_default();
        (has("allowfullscreen") && has("title"))
            || element.attr("allow").is_some_and(|features| features.contains("picture-in-picture"))
            || place.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| PLAYERS.contains(&word))
    };
    address_in(element).filter(|address| !is_tiny && is_player(address))
}
