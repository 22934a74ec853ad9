//! Checks for bots, which stand in for the real page.

use crate::Error;
use html5ever::local_name;

use super::dom::Node;
use super::parse::Document;

/// A challenge says little. A page with more text than this may be about one, but is not one.
const MOST_TEXT: usize = 1200;
/// What a challenge asks of its visitor.
const DEMANDS: &str = "verify you are human|verify you are a human|verify that you are human|verifying you are human|\
    verify you're human|confirm you are human|confirm you are a human|prove you are human|prove that you are human|\
    are you a robot|are you a human|you are not a robot|you're not a robot|you are not a bot|you're not a bot|\
    checking your browser|verifying your browser|checking if the site connection is secure|\
    enable javascript and cookies to continue|please enable js and disable any ad blocker|\
    unusual traffic from your|made us think you were a bot|complete the security check|\
    enter the characters you see|press & hold to confirm|press and hold the button to confirm";
const TITLES: &str = "just a moment|attention required|pardon our interruption|robot or human|human verification|\
    bot verification|security check|security checkpoint|one more step|one moment, please|captcha|client challenge|\
    access to this page has been denied|ddos-guard";
/// The scripts and elements of the common bot walls, which their ordinary pages do not have.
const MARKS: &str = "_cf_chl_opt|cf-browser-verification|captcha-delivery.com|px-captcha|_incapsula_resource?cwudnsai|\
    _incapsula_resource?swudnsai|awswafintegration.checkforcerefresh|gokuprops|anubis_challenge|sec-if-cpt-container|\
    /.well-known/sgcaptcha";

pub fn check(document: &Document) -> Result<(), Error> {
    let Some(text) = short_page_text(document.root()) else { return Ok(()) };
    let title =
        document.dom.all(local_name!("title")).next().map_or("", Node::own_text).trim().to_lowercase();
    let title_parts =
        || title.split(['|', '!', '?', '.', '…']).flat_map(|part| part.split(" - ")).map(str::trim);
    let is_marked = |node: Node<'_>| {
        let places = [
            node.attr("id"),
            node.attr("src"),
            node.attr("content"),
            (node.tag() == "script").then(|| node.own_text()),
        ];
        places
            .into_iter()
            .flatten()
            .map(str::to_ascii_lowercase)
            .any(|place| MARKS.split('|').any(|mark| place.contains(mark)))
    };
    // A short page of a real site can carry a form with a check on it.
    let has_content =
        document.root().descendants().any(|node| matches!(node.tag(), "article" | "nav" | "textarea"));
    let says_so = DEMANDS.split('|').any(|demand| text.contains(demand) || title.contains(demand))
        || TITLES.split('|').any(|known| title_parts().any(|part| part == known));
    // A wall has some way to be passed. A page that only speaks of one has not.
    let can_be_passed = document.root().descendants().any(|node| {
        matches!(node.tag(), "script" | "form" | "iframe" | "noscript" | "input")
            || node.attr("http-equiv").is_some()
    });
    let is_bare = !document.root().descendants().any(|node| matches!(node.tag(), "h1" | "main"))
        || title_parts().count() == 1 && TITLES.split('|').any(|known| title.starts_with(known));
    if !has_content
        && ((says_so && (can_be_passed || is_bare || title.starts_with("just a moment")))
            || document.root().descendants().any(is_marked))
    {
        return Err(Error::BotChallenge);
    }
    Ok(())
}

/// All that the page says, in lower case, if that is little.
fn short_page_text(root: Node<'_>) -> Option<String> {
    let mut text = String::new();
    let shown = root.walk(|node| !matches!(node.tag(), "script" | "style" | "svg" | "template" | "noscript"));
    for word in shown.filter_map(Node::text).flat_map(str::split_whitespace) {
        if text.len() + word.len() > MOST_TEXT {
            return None;
        }
        text.extend([word, " "]);
    }
    Some(text.to_lowercase().replace('’', "'"))
}
