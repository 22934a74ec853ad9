//! Where two elements meet with no space between them. A style sheet that we have not seen may set
//! them apart, or they may be parts of one word.

use crate::dom::Node;

/// How much the markup says that the two are apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seam {
    /// They have names, and stand in running text.
    Styled,
    /// They are all the parts of a box, which has no text of its own.
    Boxed,
    /// The box lays them out side by side.
    LaidOut,
}

impl Seam {
    /// The seam before `child`, which follows another element in `parent`.
    pub fn before(child: Node<'_>, parent: Node<'_>) -> Option<Self> {
        let is_layout = |way: &str| matches!(way.trim_start_matches("d-"), "flex" | "inline-flex" | "grid");
        let display =
            parent.attr("style").and_then(|style| style.split_once("display:")?.1.split(';').next());
        let is_named = |node: Node<'_>| node.attr("class").is_some();
        let is_styled = is_named(child) || matches!(child.tag(), "a" | "time");
        let is_box = matches!(parent.tag(), "div" | "li" | "a" | "button")
            && (is_styled || is_named(parent))
            && parent.children().take(12).filter_map(Node::text).all(|text| text.trim().is_empty());
        match () {
            () if !child.is_element() => None,
            () if parent.classes().chain(display.map(str::trim)).any(is_layout) => Some(Self::LaidOut),
            () if is_box => Some(Self::Boxed),
            // Two runs of one style in a line of text are what an editor or a highlighter leaves.
            () if is_named(child)
                && child
                    .previous_sibling()
                    .is_some_and(|before| before.attr("class") == child.attr("class"))
                && child.tag() == "span"
                && parent.tag() == "p" =>
            {
                None
            }
            () => is_styled.then_some(Self::Styled),
        }
    }

    /// Whether a space goes between `written` and a word that follows it.
    pub fn parts(self, written: &str, next: &str) -> bool {
        let written = written.trim_end_matches('*');
        let (Some(last), Some(first)) = (written.chars().next_back(), next.chars().next()) else {
            return false;
        };
        let near = &written[written.ceil_char_boundary(written.len().saturating_sub(40))..];
        let word = near.rsplit(char::is_whitespace).next().unwrap_or_default();
        // Letters and digits that are animated one by one.
        if word.chars().count() == 1 && next.chars().count() == 1 {
            return false;
        }
        match (last, first) {
            (_, '$' | '€' | '£') => last.is_alphanumeric(),
            ('0'..='9', '0'..='9') => self >= Self::Boxed,
            // A full stop also joins the parts of a name, as in `os.PathLike`.
            ('.', _) => {
                first.is_uppercase()
                    && self >= Self::Boxed
                    && near.lines().last().is_some_and(|line| line.matches(' ').count() > 1)
            }
            (':', _) if word.ends_with("::") => false,
            (':' | '!' | '?' | ')', _) => {
                first.is_uppercase() || (self >= Self::Boxed && last == ':' && first.is_ascii_digit())
            }
            _ if self == Self::LaidOut => last.is_alphanumeric() && first.is_alphanumeric(),
            _ if last.is_lowercase() => first.is_uppercase() || first.is_ascii_digit(),
            _ => last.is_ascii_digit() && first.is_uppercase(),
        }
    }
}
