//! The page's own title, without the site's name.

use html5ever::local_name;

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
    let names_site = |text: &str| {
        let (text, name) = (letters(text), letters(site_name.unwrap_or_default()));
        text == name || (text.len() > 2 && host.contains(text.trim_start_matches("the")))
    };
    let h1s = page.document.dom.all(local_name!("h1")).take(12).filter(|h1| h1.is_attached());
    let headings: Vec<String> = h1s
        .map(|h1| {
            let anchor = h1
                .elements()
                .last()
                .filter(|last| last.tag() == "a")
                .map(Node::short_text)
                .filter(|text| text.chars().count() == 1)
                .unwrap_or_default();
            h1.short_text().trim_end_matches(&anchor).trim_end_matches([' ', '\u{200b}']).to_owned()
        })
        .filter(|text| !text.is_empty())
        .collect();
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
