//! `<meta http-equiv="refresh">` as a redirect.

use html5ever::local_name;
use url::{Position, Url};

use super::parse::Document;

/// Where the page forwards to at once.
pub fn target(document: &Document) -> Option<Url> {
    let mut metas = document.dom.all(local_name!("meta"));
    let refresh = metas.find(|meta| {
        meta.attr("http-equiv").is_some_and(|name| name.trim().eq_ignore_ascii_case("refresh"))
            && meta.ancestors().all(|ancestor| !matches!(ancestor.tag(), "template" | "noscript" | "iframe"))
    })?;
    let target = document.resolve(immediate_link(refresh.attr("content")?)?)?;
    // A browser that is sent to an app's own scheme stays on the page.
    (matches!(target.scheme(), "http" | "https")
        && target[..Position::AfterQuery] != document.url[..Position::AfterQuery])
        .then_some(target)
}

/// The link in `0; url='…'`, whose `url=` and quotes are optional.
fn immediate_link(content: &str) -> Option<&str> {
    let (delay, rest) = content.trim().split_once([';', ',', ' '])?;
    if !(0.0..1.0).contains(&delay.parse::<f32>().ok()?) {
        return None;
    }
    let rest = rest.trim_start_matches([';', ',', ' ', '\t', '\n']);
    let link = match rest.split_once('=') {
        Some((name, link)) if name.trim().eq_ignore_ascii_case("url") => link.trim_start(),
        _ => rest,
    };
    match link.chars().next()? {
        quote @ ('\'' | '"') => link[1..].split(quote).next(),
        _ => Some(link),
    }
}
