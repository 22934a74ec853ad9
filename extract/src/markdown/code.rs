//! Code blocks, out of the markup that highlighters make.

use crate::content::{Outline, Role, is_block};
use crate::dom::Node;

const LANGUAGE_PREFIXES: [&str; 6] =
    ["language-", "lang-", "highlight-source-", "highlight-text-", "highlight-", "lang:"];
/// Classes beside which a bare class names the language.
const HIGHLIGHTERS: [&str; 5] = ["sourceCode", "hljs", "brush:", "syntaxhighlighter", "prettyprint"];
const NO_LANGUAGE: &str = "none default plain plaintext text txt undefined auto nohighlight notranslate highlight code \
    rouge container wrapper linenums prettyprinted nogutter";

/// The code as it is shown.
pub fn text(outline: &Outline<'_>, block: Node<'_>) -> String {
    let mut reader = Reader { outline, code: String::new(), owes_line: false };
    block.children().for_each(|child| reader.read(child));
    let code = reader.code.replace('\u{a0}', " ").replace(['\u{200b}', '\u{feff}', '\r'], "");
    let blank_start = code[..code.len() - code.trim_start().len()].rfind('\n').map_or(0, |at| at + 1);
    code[blank_start..].trim_end().to_owned()
}

struct Reader<'a> {
    outline: &'a Outline<'a>,
    code: String,
    /// An element that is one line has ended, and no line break has followed yet.
    owes_line: bool,
}

impl Reader<'_> {
    fn read(&mut self, node: Node<'_>) {
        match (node.text(), node.tag()) {
            _ if self.outline.role(node) == Role::Unseen => {}
            // The white space between rows is the page's, not the code's.
            (Some(text), _) if text.trim().is_empty() && is_between_lines(node) => {}
            (Some(text), _) => self.write(text),
            // An empty line is often held open by a line break, and then ended by a `<br>` too.
            (_, "br")
                if node.previous_sibling().is_some_and(|before| {
                    before.previous_sibling().is_none() && before.own_text() == "\n"
                }) => {}
            (_, "br") => self.write("\n"),
            _ if is_line_number(node) => {}
            _ if self.outline.is_included(node) && !is_line(node) => {
                node.children().for_each(|child| self.read(child));
                self.owes_line = true;
            }
            _ if is_line(node) => {
                if self.owes_line || !(self.code.is_empty() || self.code.ends_with('\n')) {
                    self.write("\n");
                }
                let before = self.code.len();
                node.children().for_each(|child| self.read(child));
                self.owes_line = self.code.len() == before || !self.code.ends_with('\n');
            }
            _ => node.children().for_each(|child| self.read(child)),
        }
    }

    fn write(&mut self, text: &str) {
        if std::mem::take(&mut self.owes_line) && !text.starts_with('\n') {
            self.code.push('\n');
        }
        self.code.push_str(text);
    }
}

fn is_between_lines(text: Node<'_>) -> bool {
    [text.previous_sibling(), text.next_sibling()].into_iter().flatten().any(|beside| is_block(beside.tag()))
}

/// A number in a box of its own, at the start of a line whose neighbour has the next or the last number.
fn is_line_number(element: Node<'_>) -> bool {
    let number_of = |line: Node<'_>| {
        let gutter = line.children().find(|child| child.text().is_none_or(|text| !text.trim().is_empty()))?;
        let number = gutter
            .own_text()
            .trim()
            .parse::<u32>()
            .map(i64::from)
            .ok()
            .filter(|_| gutter.children().nth(1).is_none())?;
        // Beside an inline run of code, a number is as likely to be the code's own first token.
        let is_apart =
            gutter.tag() == "div" || gutter.next_element().is_some_and(|code| is_block(code.tag()));
        let is_styled_apart = line.classes().any(|class| matches!(class, "flex" | "grid" | "table-row"));
        (is_apart || is_styled_apart).then_some((gutter.id, number))
    };
    let Some(line) = element.parent().filter(|_| element.previous_element().is_none()) else { return false };
    let Some((_, number)) = number_of(line).filter(|(gutter, _)| *gutter == element.id) else { return false };
    let counts = |other: Option<Node<'_>>, step: i64| {
        other.and_then(number_of).is_some_and(|(_, its)| its - step == number)
    };
    element.next_sibling().is_some()
        && (counts(line.previous_element(), -1) || counts(line.next_element(), 1))
}

fn is_line(element: Node<'_>) -> bool {
    let is_named = |class: &str| {
        class == "line"
            || class == "cl"
            || ((class.ends_with("-line") || class.ends_with("__line"))
                && !class.starts_with("single")
                && !class.starts_with("multi"))
    };
    matches!(element.tag(), "div" | "p" | "li" | "tr" | "pre")
        || element.has_class("table-row")
        || element.attr("data-line").is_some()
        || element.classes().any(is_named)
}

pub fn language(block: Node<'_>) -> String {
    let inner = block.descendants().take(8).filter(|node| node.tag() == "code");
    // Further up, an element holds more than this block.
    let wrappers =
        block.ancestors().take(7).take_while(|node| node.elements().nth(3).is_none() && node.tag() != "body");
    inner.chain([block]).chain(wrappers).find_map(named_by).unwrap_or_default().to_ascii_lowercase()
}

fn named_by(element: Node<'_>) -> Option<&str> {
    let own = matches!(element.tag(), "pre" | "code").then_some("lang");
    let attributes = ["data-language", "data-lang", "data-code-language", "language"]
        .into_iter()
        .chain(own)
        .filter_map(|name| element.attr(name));
    let prefixed = element
        .classes()
        .filter_map(|class| LANGUAGE_PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)));
    let is_highlighted = element.classes().any(|class| HIGHLIGHTERS.contains(&class));
    let bare = element
        .classes()
        .filter(|class| is_highlighted && !HIGHLIGHTERS.contains(class) && !class.contains('-'));
    attributes.chain(prefixed).chain(bare).map(|name| name.trim_end_matches(';')).find(|name| {
        (1..=20).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-".contains(&byte))
            && !NO_LANGUAGE.split(' ').any(|none| none.eq_ignore_ascii_case(name))
    })
}
