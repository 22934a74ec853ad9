//! What each element is to a reader.

use super::hidden::{Marks, Visibility};
use crate::dom::Node;
use crate::media;

/// Classes of code blocks that are not made with `<pre>`.
const CODE_BOXES: [&str; 7] = [
    "cm-content",
    "CodeMirror-code",
    "syntaxhighlighter",
    "crayon-pre",
    "js-file-line-container",
    "ace_text-layer",
    "view-lines",
];
/// The names that highlighters give to line numbers, once dashes and underscores are dropped.
const GUTTERS: [&str; 12] = [
    "linenumber",
    "linenumbers",
    "lineno",
    "linenos",
    "linenodiv",
    "linenum",
    "gutter",
    "lnnumbers",
    "blobnum",
    "crayonnums",
    "linenumbersrows",
    "linenumberswrapper",
];
/// A cell with more text than this, in a table with no header, is a column of the page.
const LONGEST_PLAIN_CELL: usize = 600;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Left out, with all that is inside it.
    #[default]
    Unseen,
    Inline,
    Block,
    Code,
    DataTable,
    Math,
    /// A film or a recording. All that can be given of it is its address.
    Media,
}

pub fn is_block(tag: &str) -> bool {
    matches!(
        tag,
        "p" | "div"
            | "li"
            | "ul"
            | "ol"
            | "h1"
            | "h2"
            | "h3"
            | "h4"
            | "h5"
            | "h6"
            | "section"
            | "article"
            | "main"
            | "header"
            | "footer"
            | "nav"
            | "aside"
            | "blockquote"
            | "figure"
            | "figcaption"
            | "dl"
            | "dt"
            | "dd"
            | "table"
            | "caption"
            | "thead"
            | "tbody"
            | "tfoot"
            | "tr"
            | "td"
            | "th"
            | "details"
            | "summary"
            | "hr"
            | "form"
            | "fieldset"
            | "legend"
            | "address"
            | "center"
            | "hgroup"
            | "menu"
            | "dialog"
            | "search"
            | "body"
            | "html"
            | "pre"
    )
}

/// `in_code` is whether the element is inside a code block. One that `is_asked_for` counts even if it is hidden.
pub fn role_of(element: Node<'_>, visibility: &Visibility<'_>, in_code: bool, is_asked_for: bool) -> Role {
    let tag = element.tag();
    match tag {
        "script" if element.attr("type").is_some_and(|kind| kind.starts_with("math/tex")) => {
            return Role::Math;
        }
        "template" if element.attr("shadowrootmode").or(element.attr("shadowroot")) == Some("open") => {
            return Role::Inline;
        }
        "noscript" | "iframe" if element.elements().next().is_some() => return Role::Inline,
        "iframe" | "video" | "audio" | "embed" if media::source(element).is_some() => {
            let is_shown = is_asked_for || !visibility.hides(element, &Marks::of(element));
            return if is_shown { Role::Media } else { Role::Unseen };
        }
        "select" | "textarea" | "svg" if is_asked_for => return Role::Inline,
        "button" if in_code => return Role::Unseen,
        "head" | "title" | "script" | "style" | "template" | "noscript" | "iframe" | "svg" | "canvas"
        | "video" | "audio" | "object" | "select" | "datalist" | "textarea" | "noembed" | "noframes"
        | "rt" | "rp" | "link" | "meta" | "mjx-assistive-mml" => return Role::Unseen,
        _ => {}
    }
    let marks = Marks::of(element);
    let classes = || marks.class.split_ascii_whitespace();
    // MathJax 2 draws a formula beside the script that has its source.
    if marks.class.starts_with("MathJax") && tag != "mjx-container" && has_tex_script(element) {
        return Role::Unseen;
    }
    if !is_asked_for
        && (visibility.hides(element, &marks)
            || is_gutter(element, &marks, in_code)
            || is_icon(element, &marks))
    {
        return Role::Unseen;
    }
    let is_formula =
        |class| matches!(class, "katex" | "katex-display" | "mwe-math-element" | "MathJax_Display");
    if matches!(tag, "math" | "mjx-container") || classes().any(is_formula) {
        return Role::Math;
    }
    if !in_code && (classes().any(|class| CODE_BOXES.contains(&class)) || is_code(element, &marks)) {
        return Role::Code;
    }
    match tag {
        "table" if !in_code && holds_data(element, &marks, visibility) => Role::DataTable,
        _ if matches!(marks.role, "table" | "grid")
            && !in_code
            && tag != "table"
            && has_aria_rows(element) =>
        {
            Role::DataTable
        }
        _ if is_block(tag) || matches!(marks.role, "row" | "cell" | "gridcell" | "listitem") => Role::Block,
        "span" if !in_code && marks.styles().any(|style| style == ("display", "block")) => Role::Block,
        _ => Role::Inline,
    }
}

fn has_aria_rows(table: Node<'_>) -> bool {
    let roles = || table.descendants().take(100).filter_map(|node| node.attr("role"));
    roles().any(|role| role == "row")
        && roles().filter(|role| role.ends_with("cell") || role.ends_with("header")).count() > 1
}

fn has_tex_script(drawn: Node<'_>) -> bool {
    let later = std::iter::successors(drawn.next_element(), |node| node.next_element());
    later.take(2).any(|node| node.tag() == "script")
}

/// A word that an icon font draws as a picture.
fn is_icon(element: Node<'_>, marks: &Marks<'_>) -> bool {
    matches!(element.tag(), "i" | "span")
        && ["material-icons", "material-symbols"].iter().any(|font| marks.class.contains(font))
}

fn is_gutter(element: Node<'_>, marks: &Marks<'_>, in_code: bool) -> bool {
    if !in_code && !matches!(element.tag(), "td" | "pre") && !marks.class.contains("line") {
        return false;
    }
    let is_named = |class: &str| {
        let bare = class.replace(['-', '_'], "").to_ascii_lowercase();
        GUTTERS.iter().any(|name| bare.ends_with(name))
            || (in_code && matches!(class, "ln" | "lnt" | "select-none"))
    };
    // Hugo's gutter has no name of its own, only the numbers in it do.
    let inner = element.descendants().take(if element.tag() == "td" { 6 } else { 1 });
    let is_marked = marks.styles().any(|(name, value)| name.ends_with("user-select") && value == "none")
        || inner.flat_map(Node::classes).any(|class| is_named(class) || class == "lnt");
    let letters = || {
        element
            .descendants()
            .take(2000)
            .filter_map(Node::text)
            .flat_map(str::chars)
            .filter(|letter| !letter.is_whitespace())
    };
    is_marked
        && letters().next().is_none_or(|first| first.is_ascii_digit())
        && letters().all(|letter| letter.is_ascii_digit() || matches!(letter, '.' | ':'))
}

fn is_code(element: Node<'_>, marks: &Marks<'_>) -> bool {
    match element.tag() {
        "pre" | "xmp" | "listing" => true,
        // Several lines in a `<code>` that stands alone.
        "code" => {
            let is_alone = |parent: Node<'_>| {
                let mut others =
                    parent.children().filter(|child| child.id != element.id).filter_map(Node::text);
                is_block(parent.tag())
                    && parent.children().nth(8).is_none()
                    && others.all(|text| text.trim().is_empty())
            };
            let breaks = |node: Node<'_>| {
                matches!(node.tag(), "br" | "div")
                    || node.text().is_some_and(|text| text.trim_start().contains('\n'))
            };
            element.parent().is_some_and(is_alone) && element.descendants().take(200).any(breaks)
        }
        // What an editor leaves when code is copied from it.
        "div" => {
            let has =
                |property, value| marks.styles().any(|style| style.0 == property && style.1.contains(value));
            has("white-space", "pre") && has("font-family", "monospace")
        }
        _ => false,
    }
}

fn holds_data(table: Node<'_>, marks: &Marks<'_>, visibility: &Visibility<'_>) -> bool {
    if matches!(marks.role, "presentation" | "none") {
        return false;
    }
    let (mut rows, mut widest, mut has_header, mut has_page_parts) = (0, 0, false, false);
    for node in table.walk(|node| node.tag() != "table").skip(1) {
        match node.tag() {
            "h1" => return false,
            // Under header cells of its own, a small table in a cell is that cell's value.
            "table" if !has_header || visibility.text_length(node) > LONGEST_PLAIN_CELL => return false,
            "tr" => {
                let cells = node.elements().filter(|cell| !is_gutter(*cell, &Marks::of(*cell), false));
                (rows, widest) = (rows + 1, widest.max(cells.count()));
            }
            "th" | "thead" | "caption" => has_header = true,
            "td" => has_page_parts |= visibility.text_length(node) > LONGEST_PLAIN_CELL,
            "h2" | "pre" | "form" | "article" | "nav" | "blockquote" => has_page_parts = true,
            _ => {}
        }
    }
    widest > 1 && (has_header || (rows > 1 && !has_page_parts))
}
