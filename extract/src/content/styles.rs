//! The classes and ids that a page's own `<style>` elements plainly hide.

use std::collections::HashSet;

use html5ever::local_name;
use memchr::memmem::Finder;

use crate::dom::Dom;

/// Selectors such as `.note` and `#note` that hide their elements, and that no rule shows again.
pub fn hiding_selectors(dom: &Dom) -> HashSet<&str> {
    let (mut hidden, mut showing) = (HashSet::new(), Vec::new());
    let display = Finder::new("display");
    let sheets = dom
        .all(local_name!("style"))
        .filter(|style| style.attr("media").is_none_or(|media| matches!(media, "all" | "screen")));
    for css in sheets
        .filter(|style| style.parent().is_some_and(|parent| parent.tag() != "noscript"))
        .map(|style| style.own_text())
    {
        let (mut depth, mut start, mut selectors) = (0_usize, 0, "");
        for brace in memchr::memchr2_iter(b'{', b'}', css.as_bytes()) {
            let before = &css[std::mem::replace(&mut start, brace + 1)..brace];
            if css.as_bytes()[brace] == b'{' {
                (depth, selectors) = (depth + 1, before);
                continue;
            }
            if let Some(value) =
                display.find(before.as_bytes()).and_then(|at| before[at + 7..].trim_start().strip_prefix(':'))
            {
                if !value.trim_start().starts_with("none") {
                    showing.push(selectors);
                } else if depth == 1 {
                    let selectors = selectors.rsplit("*/").next().unwrap_or_default();
                    hidden.extend(
                        selectors
                            .split(',')
                            .map(str::trim)
                            .filter(|selector| names(selector).eq([*selector])),
                    );
                }
            }
            (depth, selectors) = (depth.saturating_sub(1), "");
        }
    }
    if !hidden.is_empty() {
        showing.into_iter().flat_map(names).for_each(|name| _ = hidden.remove(name));
    }
    hidden
}

/// Each `.class` and `#id` in `selectors`.
fn names(selectors: &str) -> impl Iterator<Item = &str> {
    selectors.match_indices(['.', '#']).map(|(start, _)| {
        let length = selectors[start + 1..].find(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
        &selectors[start..length.map_or(selectors.len(), |length| start + 1 + length)]
    })
}
