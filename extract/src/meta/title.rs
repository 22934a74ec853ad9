//! The page's own title, without the site's name.

use html5ever::local_name;

use super::byline::{links_home, names};
use super::sources::Sources;
use crate::dom::Node;

const SEPARATORS: [&str; 9] = [" | ", " - ", " – ", " — ", " · ", " • ", " :: ", " » ", "｜"];

pub fn find(page: &Sources<'_>, site_name: Option<&str>) -> Option<String> {
    let declared: Vec<String> = [
        page.meta(&["og:title", "twitter:title"]),
        page.property("headline"),
        page.title.clone(),
        page.meta(&["dc.title", "title"]),
    ]
    .into_iter()
    .flatten()
    .collect();
    let host = letters(page.document.url.host_str().unwrap_or_default());
    let headings_of = |name| page.document.dom.all(name).take(12).filter(|heading| heading.is_attached());
    let h1s: Vec<Node<'_>> = headings_of(local_name!("h1")).collect();
    // Whether a heading after it has the rest of the title.
    let is_over_title = |h1: Node<'_>| {
        let name = letters(&text_of(h1));
        let rest = page.title.as_deref().map(|title| without_site(title, &|part| letters(part) == name));
        let others =
            h1s.iter().copied().chain(headings_of(local_name!("h2"))).chain(headings_of(local_name!("h3")));
        let mut later =
            others.filter(|other| other.id > h1.id && !is_within(*other, &["footer", "aside", "nav"]));
        rest.filter(|rest| Some(rest) != page.title.as_ref())
            .is_some_and(|rest| later.any(|other| letters(&text_of(other)) == letters(&rest)))
    };
    let is_banner = |h1: &&Node<'_>| {
        let leads_title =
            page.title.as_deref().is_some_and(|title| letters(title).starts_with(&letters(&text_of(**h1))));
        let is_in_header =
            || h1.ancestors().take(4).any(|outer| outer.tag() == "header" || names(outer).contains("head"));
        match links_home(**h1, page.document) {
            true => !leads_title || is_over_title(**h1),
            false => is_in_header() && !is_within(**h1, &["article", "main"]) && is_over_title(**h1),
        }
    };
    let mut site_names: Vec<String> = h1s.iter().filter(is_banner).map(|h1| letters(&text_of(*h1))).collect();
    site_names.push(letters(site_name.unwrap_or_default()));
    let names_site = |text: &str| {
        let text = letters(text);
        site_names.contains(&text) || (text.len() > 2 && host.contains(text.trim_start_matches("the")))
    };
    let headings: Vec<String> = h1s.iter().copied().map(text_of).filter(|text| !text.is_empty()).collect();
    // A heading that the declared title repeats, or nearly, is that title as its author wrote it.
    let agrees = |heading: &&String| {
        !names_site(heading) && declared.iter().any(|title| likeness(heading, title) >= 0.5)
    };
    let own =
        || declared.iter().find(|title| !names_site(title)).map(|title| without_site(title, &names_site));
    headings
        .iter()
        .find(agrees)
        .cloned()
        .or_else(own)
        .or_else(|| declared.iter().chain(&headings).next().cloned())
}

fn is_within(node: Node<'_>, tags: &[&str]) -> bool {
    node.ancestors().any(|outer| tags.contains(&outer.tag()))
}

/// Without the sign of a link to itself.
fn text_of(heading: Node<'_>) -> String {
    let link = heading.elements().last().filter(|last| last.tag() == "a");
    let sign = link.map(Node::short_text).filter(|text| text.chars().count() == 1).unwrap_or_default();
    heading.short_text().trim_end_matches(&sign).trim_end_matches([' ', '\u{200b}']).to_owned()
}

fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The share of the heading's words that the title has.
fn likeness(heading: &str, title: &str) -> f32 {
    let (title, words) =
        (letters(title), heading.split_whitespace().map(letters).filter(|word| !word.is_empty()).take(40));
    let (shared, all) = words.fold((0, 0), |(shared, all), word| {
        (shared + word.len() * usize::from(title.contains(&word)), all + word.len())
    });
    shared as f32 / all.max(1) as f32
}

fn without_site(title: &str, names_site: &dyn Fn(&str) -> bool) -> String {
    let shorter = SEPARATORS.iter().find_map(|separator| {
        let before = title.rsplit_once(separator).filter(|(_, last)| names_site(last)).map(|(rest, _)| rest);
        before.or(title.split_once(separator).filter(|(first, _)| names_site(first)).map(|(_, rest)| rest))
    });
    shorter.unwrap_or(title).trim().to_owned()
}
