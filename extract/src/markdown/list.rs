//! Lists, with the marks that a reader sees.

use super::Renderer;
use crate::content::Role;
use crate::dom::Node;

const LARGEST_NUMBER: i64 = 100_000_000;
const ROMAN: [(i64, &str); 13] = [
    (1000, "m"),
    (900, "cm"),
    (500, "d"),
    (400, "cd"),
    (100, "c"),
    (90, "xc"),
    (50, "l"),
    (40, "xl"),
    (10, "x"),
    (9, "ix"),
    (5, "v"),
    (4, "iv"),
    (1, "i"),
];
/// Each value of `type`, and the names that styles and classes have for it, without their dashes.
const STYLES: [(&str, &str); 6] = [
    ("a", "loweralpha"),
    ("a", "lowerlatin"),
    ("A", "upperalpha"),
    ("A", "upperlatin"),
    ("i", "lowerroman"),
    ("I", "upperroman"),
];

/// What a list item starts with.
#[derive(Clone)]
pub enum Marker {
    Bullet,
    Number(i64),
    /// A mark that Markdown lacks, or that its readers would count differently. It follows a bullet, as text.
    Label(String),
}

impl Marker {
    fn prefix(&self) -> String {
        match self {
            Self::Bullet | Self::Label(_) => "- ".into(),
            Self::Number(number) => format!("{number}. "),
        }
    }
}

impl Renderer<'_> {
    pub(super) fn item(&mut self, item: Node<'_>, marker: &Marker) {
        let prefix = marker.prefix();
        let indent = " ".repeat(prefix.len());
        let entered = self.writer.enter(prefix, indent);
        match marker {
            Marker::Label(label) => self.writer.label(label),
            // In a table's cell there are no lists, but the numbers still mean something.
            Marker::Number(number) if !entered => self.writer.label(&format!("{number}.")),
            Marker::Number(_) | Marker::Bullet => {}
        }
        self.children(item);
        self.writer.label("");
        if entered {
            self.writer.leave();
        }
    }

    pub(super) fn list(&mut self, list: Node<'_>) {
        let is_item = |node: &Node<'_>| node.tag() == "li" && self.outline.is_counted(*node);
        let items: Vec<_> = list.elements().filter(is_item).collect();
        let shown: Vec<_> = items.iter().map(|item| self.outline.role(*item) != Role::Unseen).collect();
        let mut markers = items.iter().zip(markers(list, &items, &shown)).peekable();
        let mut indent = None;
        for child in list.children() {
            if let Some((_, marker)) = markers.next_if(|(item, _)| item.id == child.id) {
                indent = Some(" ".repeat(marker.prefix().len()));
                self.node(child, marker);
                continue;
            }
            // Editors put a sublist after its item, not in it.
            let sublist_indent = indent.clone().filter(|_| matches!(child.tag(), "ul" | "ol"));
            let entered = sublist_indent.is_some_and(|indent| self.writer.enter(indent.clone(), indent));
            self.node(child, Marker::Bullet);
            if entered {
                self.writer.leave();
            }
        }
    }
}

fn markers(list: Node<'_>, items: &[Node<'_>], shown: &[bool]) -> Vec<Marker> {
    if list.tag() != "ol" {
        return vec![Marker::Bullet; items.len()];
    }
    let given = |node: Node<'_>, name| {
        node.attr(name)?
            .trim()
            .parse::<i64>()
            .ok()
            .filter(|number| (-LARGEST_NUMBER..LARGEST_NUMBER).contains(number))
    };
    let (usual_start, step) = if list.attr("reversed").is_some() { (items.len() as i64, -1) } else { (1, 1) };
    let mut next = given(list, "start").unwrap_or(usual_start);
    let count = |item: &Node<'_>| {
        let number = given(*item, "value").unwrap_or(next);
        next = number + step;
        number
    };
    let numbers: Vec<i64> = items.iter().map(count).collect();
    let style = style_of(list);
    // Markdown takes a list's first number, and counts up from it.
    let written = || numbers.iter().zip(shown).filter(|(_, shown)| **shown).map(|(number, _)| *number);
    let is_plain =
        style == "1" && written().all(|number| number >= 0) && written().is_sorted_by(|a, b| a + 1 == *b);
    let marker =
        |number| if is_plain { Marker::Number(number) } else { Marker::Label(label(number, style) + ".") };
    numbers.iter().copied().map(marker).collect()
}

fn style_of(list: Node<'_>) -> &str {
    let names =
        [list.attr("style"), list.attr("class")].map(Option::unwrap_or_default).concat().replace('-', "");
    let styled = STYLES.into_iter().find(|(_, name)| names.contains(name)).map(|(style, _)| style);
    styled.or(list.attr("type").filter(|style| matches!(*style, "a" | "A" | "i" | "I"))).unwrap_or("1")
}

fn label(mut number: i64, style: &str) -> String {
    let mut label = String::new();
    match style {
        "a" | "A" if number > 0 => {
            while number > 0 {
                label.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
                number = (number - 1) / 26;
            }
        }
        "i" | "I" if (1..4000).contains(&number) => {
            for (value, letters) in ROMAN {
                label += &letters.repeat((number / value) as usize);
                number %= value;
            }
        }
        _ => label = number.to_string(),
    }
    if matches!(style, "A" | "I") { label.to_uppercase() } else { label }
}
