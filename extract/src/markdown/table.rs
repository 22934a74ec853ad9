//! Data tables. Markdown has no spanning cells, so a cell is repeated down, and padded across.

use super::{Renderer, escape};
use crate::content::Role;
use crate::dom::Node;

/// Spans and padding stop at this column, so that a table cannot grow by more than a constant.
const WIDEST_SPANNED: usize = 64;
const LONGEST_REPEATED: usize = 200;

/// Each row's cells as Markdown, and whether the first row is a header.
pub fn rows(renderer: &mut Renderer<'_>, table: Node<'_>) -> (Vec<Vec<String>>, bool) {
    let outline = renderer.outline;
    let shown = move |node: &Node<'_>| outline.role(*node) != Role::Unseen;
    let (mut rows, mut has_header) = (Vec::<Vec<String>>::new(), false);
    for (is_head, group) in groups(table, shown) {
        // For each column: how many more rows a cell from above covers, and its text.
        let mut above = vec![(0, String::new()); WIDEST_SPANNED];
        for row in group.into_iter().filter(shown) {
            let cells = || row.walk(|node| !is_cell(&node)).skip(1).filter(is_cell);
            let texts =
                lay_out(renderer, cells().filter(|cell| shown(cell) || keeps_its_place(*cell)), &mut above);
            if texts.iter().any(|text| !text.is_empty()) {
                has_header |= rows.is_empty() && (is_head || is_header(cells(), &texts));
                rows.push(texts);
            }
        }
    }
    (rows, has_header)
}

pub fn render(renderer: &mut Renderer<'_>, table: Node<'_>) -> String {
    let (mut rows, has_header) = rows(renderer, table);
    let Some(width) = rows.iter().map(Vec::len).max() else { return String::new() };
    if !has_header {
        rows.insert(0, Vec::new());
    }
    rows[0].resize(width, String::new());
    rows.insert(1, vec!["---".into(); width]);
    let line = |mut row: Vec<String>| {
        row.resize(row.len().max(width.min(WIDEST_SPANNED)), String::new());
        let cells: Vec<_> = row.iter().map(|cell| cell.replace('|', "\\|")).collect();
        format!("| {} |", cells.join(" | "))
    };
    rows.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The rows in the order that they show, by group, with whether that is the head.
fn groups<'a>(table: Node<'a>, shown: impl Fn(&Node<'a>) -> bool) -> Vec<(bool, Vec<Node<'a>>)> {
    if table.tag() != "table" {
        let is_row = |node: &Node<'_>| node.attr("role") == Some("row");
        return vec![(false, table.walk(|node| !is_row(&node)).filter(is_row).collect())];
    }
    let mut groups: Vec<_> = table.elements().filter(shown).collect();
    groups.sort_by_key(|group| (group.tag() != "thead", group.tag() == "tfoot"));
    groups
        .into_iter()
        .map(|group| (group.tag() == "thead", group.elements().filter(|row| row.tag() == "tr").collect()))
        .collect()
}

fn is_cell(node: &Node<'_>) -> bool {
    matches!(node.tag(), "td" | "th")
        || matches!(node.attr("role"), Some("cell" | "gridcell" | "columnheader" | "rowheader"))
}

/// A cell that cannot be seen still fills its column, unless it is not displayed at all.
fn keeps_its_place(cell: Node<'_>) -> bool {
    cell.attr("aria-hidden").is_some()
        || cell.attr("style").is_some_and(|style| style.contains("visibility"))
        || cell.classes().any(|class| class.contains("sr-") || class.contains("visually"))
}

/// What a cell with no text stands for, such as a tick that is drawn as an icon.
pub fn sign_in(cell: Node<'_>) -> String {
    let sign = |node: Node<'_>| {
        let label = ["aria-label", "title", "alt"]
            .into_iter()
            .find_map(|name| node.attr(name).filter(|label| !label.trim().is_empty()));
        let file = || node.attr("src").filter(|_| node.tag() == "img")?.rsplit('/').next()?.split('.').next();
        label
            .or_else(|| node.text().filter(|text| !text.trim().is_empty()))
            .or_else(file)
            .filter(|sign| sign.len() <= 24)
            .map(escape::phrase)
    };
    cell.walk(|node| !matches!(node.tag(), "script" | "style")).take(12).find_map(sign).unwrap_or_default()
}

fn lay_out<'a>(
    renderer: &mut Renderer<'_>,
    mut cells: impl Iterator<Item = Node<'a>>,
    above: &mut [(usize, String)],
) -> Vec<String> {
    let mut texts = Vec::new();
    loop {
        if let Some((left @ 1.., text)) = above.get_mut(texts.len()) {
            *left -= 1;
            texts.push(text.clone());
            continue;
        }
        let Some(cell) = cells.next() else {
            if above.iter().skip(texts.len()).all(|(left, _)| *left == 0) {
                return texts;
            }
            texts.push(String::new());
            continue;
        };
        let span = |name| cell.attr(name).and_then(|count| count.trim().parse::<usize>().ok()).unwrap_or(1);
        // A row span of zero reaches to the end of the group.
        let (mut text, down) = (renderer.cell(cell), span("rowspan").wrapping_sub(1));
        for _ in 0..span("colspan").min(WIDEST_SPANNED.saturating_sub(texts.len())).max(1) {
            if let Some(column) = above.get_mut(texts.len()).filter(|_| down > 0) {
                *column = (down, if text.len() <= LONGEST_REPEATED { text.clone() } else { String::new() });
            }
            texts.push(std::mem::take(&mut text));
        }
    }
}

fn is_header<'a>(cells: impl Iterator<Item = Node<'a>>, texts: &[String]) -> bool {
    cells.skip(1).all(|cell| cell.tag() == "th" || cell.attr("role") == Some("columnheader"))
        || texts.iter().all(|text| text.is_empty() || (text.starts_with("**") && text.ends_with("**")))
}
