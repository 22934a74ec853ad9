//! Who wrote the page: as it declares, or else as its byline says.

use serde_json::{Value, json};

use super::byline;
use super::sources::{Sources, distinct, each, string_of};
use crate::dom::{Node, squeeze};

const TAGS: [&str; 7] =
    ["author", "article:author", "citation_author", "dc.creator", "parsely-author", "sailthru.author", "byl"];
const MARKS: [&str; 7] = ["author", "byline", "username", "creator", "writer", "user-name", "poster-name"];
const LEADS: [&str; 10] = [
    "written by",
    "posted by",
    "published by",
    "article by",
    "words by",
    "post by",
    "story by",
    "by",
    "authors",
    "author",
];
/// What a link to the reader's own account says, and the steps of its address.
const ACCOUNT: [&str; 10] = [
    "sign in",
    "sign up",
    "sign out",
    "log in",
    "log out",
    "login",
    "logout",
    "register",
    "my account",
    "subscribe",
];
const ACCOUNT_PATHS: [&str; 9] =
    ["login", "logout", "signin", "sign_in", "sign-in", "signup", "sign_up", "register", "password"];
const NOT_NAMES: [&str; 12] = [
    "about",
    "view",
    "share",
    "follow",
    "posted",
    "updated",
    "published",
    "read",
    "more",
    "bio",
    "profile",
    "comments",
];

pub fn find(page: &Sources<'_>) -> Vec<Value> {
    let structured = page.values("author").filter_map(|author| {
        let author = page.follow(author);
        let name = string_of(author.get("name").unwrap_or(author)).filter(|name| !is_address(name))?;
        let url = |value: &Value| page.url(&string_of(value)?);
        let profiles: Vec<String> = author.get("sameAs").into_iter().flat_map(each).filter_map(url).collect();
        Some(json!({"name": name, "url": author.get("url").and_then(url), "profiles": profiles}))
    });
    let named = |name: String, url: Option<String>| json!({"name": name, "url": url, "profiles": []});
    let tagged = page.metas(&TAGS).filter(|name| !is_address(name)).map(|name| named(name, None));
    let lists = page.metas(&["authors", "citation_authors"]).filter(|names| !is_address(names));
    let listed = lists.flat_map(|names| names_in(&names)).map(|name| named(name, None));
    let mut declared =
        distinct(structured.chain(tagged).chain(listed), |author| author["name"].to_string().to_lowercase());
    // Publishing systems often declare the site, or an account, where the byline has the person.
    if let Some((name, node)) = shown(page) {
        let is_known = declared
            .iter()
            .filter_map(|author| author["name"].as_str())
            .any(|known| known.to_lowercase().contains(&name.to_lowercase()));
        let link =
            node.descendants().take(8).chain(node.parent()).find_map(|node| page.url(node.attr("href")?));
        declared.extend((!is_known).then(|| named(name, link)));
    }
    declared
}

fn names_in(list: &str) -> Vec<String> {
    // Where semicolons part the names, a comma follows a surname.
    let names = list.split(if list.contains(';') { ';' } else { ',' }).flat_map(|names| names.split(" and "));
    names.map(squeeze).filter(|name| !name.is_empty()).collect()
}

fn is_address(text: &str) -> bool {
    text.contains("://") || text.starts_with(['/', '#'])
}

fn shown<'a>(page: &Sources<'a>) -> Option<(String, Node<'a>)> {
    let mut names = page.byline.iter().enumerate().filter_map(|(at, node)| {
        let Some(text) = node.text() else { return marked(*node) };
        let text = squeeze(&text[..text.floor_char_boundary(300)]);
        // Further down, a line that starts with "by" is just a line.
        let is_near = at < 60 || text.to_lowercase().contains(" by");
        let rest = after_lead(&text).filter(|_| {
            is_near
                && node.parent().is_none_or(|parent| !matches!(parent.tag(), "h1" | "h2" | "h3"))
                && text.len() < 120
                && node.previous_sibling().is_none_or(|before| before.tag() != "a" || text.starts_with("By"))
        })?;
        let next = || page.byline[at + 1..].iter().take(8).find(|next| next.text().is_some());
        let (name, node) = if rest.is_empty() {
            next().map(|next| (squeeze(next.text().unwrap_or_default()), *next))?
        } else {
            (rest.to_owned(), *node)
        };
        as_name(&name)
            .filter(|name| rest.is_empty() || name.starts_with(char::is_uppercase))
            .map(|name| (name, node))
    });
    names.find(|(_, node)| !page.article.is_elsewhere(*node))
}

/// The name in an element whose markup says that it is about the author.
fn marked(element: Node<'_>) -> Option<(String, Node<'_>)> {
    let names = byline::names(element).replace("authori", "").replace("comment-author", "");
    let leads_to_author = element.attr("href").is_some_and(|href| {
        ["/author/", "/authors/", "/members/", "/u/", "/user/", "/users/"]
            .iter()
            .any(|path| href.contains(path))
            && !ACCOUNT_PATHS.iter().any(|step| href.contains(step))
    });
    let is_container = matches!(element.tag(), "html" | "body" | "article" | "main")
        || element.descendants().nth(80).is_some();
    if !(leads_to_author || MARKS.iter().any(|mark| names.contains(mark))) || is_container {
        return None;
    }
    element.walk(|node| !matches!(node.tag(), "svg" | "time" | "style" | "script" | "noscript")).find_map(
        |node| {
            let text = squeeze(node.text()?);
            Some((as_name(after_lead(&text).unwrap_or(&text))?, node))
        },
    )
}

fn after_lead(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(['|', '-', '–', '—', '·', '•', '/', ' ']);
    let starts = |lead: &&&str| text.get(..lead.len()).is_some_and(|start| start.eq_ignore_ascii_case(lead));
    let rests = LEADS.iter().filter(starts).map(|lead| &text[lead.len()..]);
    rests
        .into_iter()
        .find(|rest| rest.is_empty() || rest.starts_with([' ', ':']))
        .map(|rest| rest.trim_start_matches([' ', ':']))
}

fn as_name(text: &str) -> Option<String> {
    let name = [" | ", " · ", " • ", " on ", " in ", " - ", " — ", " – ", " / "]
        .iter()
        .fold(text, |name, end| name.split(end).next().unwrap_or(name));
    let name = name.trim_matches([' ', ',', '|', '•', '·']);
    let words = || name.split(' ');
    let is_name = (2..=80).contains(&name.chars().count())
        && name.starts_with(char::is_alphabetic)
        && !ACCOUNT.iter().any(|words| name.to_lowercase().starts_with(words))
        && words().filter(|word| word.starts_with(char::is_lowercase)).count()
            <= 1 + usize::from(name.contains(" and "))
        && !words().any(|word| {
            word.starts_with(|first: char| first.is_ascii_digit())
                || NOT_NAMES.contains(&word.to_lowercase().trim_end_matches(':'))
        });
    is_name.then(|| name.to_owned())
}
