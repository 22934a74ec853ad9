//! What a reader does not see, or sees only as a dialog in front of the page.

use std::collections::HashSet;

use html5ever::local_name;

use super::panels;
use super::styles::hiding_selectors;
use crate::dom::{Dom, Node, NodeId};

const CONSENT_VENDORS: [&str; 9] =
    ["onetrust", "cookiebot", "didomi", "usercentrics", "qc-cmp", "truste-", "cmplz", "cky-", "osano"];
const CONSENT_SUBJECTS: [&str; 3] = ["cookie", "consent", "gdpr"];
const CONSENT_SHAPES: [&str; 12] = [
    "banner", "notice", "bar", "popup", "modal", "dialog", "overlay", "law", "wall", "manager", "prompt",
    "message",
];

/// The attributes that decide an element's role, read in one pass.
#[derive(Default)]
pub struct Marks<'a> {
    pub class: &'a str,
    pub id: &'a str,
    pub style: &'a str,
    pub role: &'a str,
    pub hidden: Option<&'a str>,
    aria_hidden: bool,
    modal: bool,
    pub labelled: bool,
}

impl<'a> Marks<'a> {
    pub fn of(element: Node<'a>) -> Self {
        let mut marks = Self::default();
        for (name, value) in element.attrs() {
            match name {
                "class" => marks.class = value,
                "id" => marks.id = value,
                "style" => marks.style = value,
                "role" => marks.role = value,
                "hidden" => marks.hidden = Some(value),
                "aria-hidden" => marks.aria_hidden = value == "true",
                "aria-modal" => marks.modal = value == "true",
                "aria-labelledby" => marks.labelled = true,
                _ => {}
            }
        }
        marks
    }

    pub fn styles(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let declarations = self.style.split(';').filter_map(|declaration| declaration.split_once(':'));
        declarations.map(|(name, value)| (name.trim(), value.split('!').next().unwrap_or_default().trim()))
    }

    pub fn names(&self) -> String {
        let start = |names: &'a str| &names[..names.floor_char_boundary(300)];
        [start(self.class), " ", start(self.id)].concat().to_ascii_lowercase()
    }
}

pub struct Visibility<'a> {
    hidden_classes: HashSet<&'a str>,
    hidden_ids: HashSet<&'a str>,
    /// For each node: the length of the text below it, and whether the page's heart is there too.
    below: Vec<(u32, bool)>,
    /// The elements around the H1, if the page has just one.
    only_h1: HashSet<NodeId>,
    /// The ids of the elements that some control opens.
    pub controlled: HashSet<&'a str>,
    shows_dialogs: bool,
}

impl<'a> Visibility<'a> {
    pub fn of(dom: &'a Dom, shows_dialogs: bool) -> Self {
        let selectors = hiding_selectors(dom);
        let named = |sign| selectors.iter().filter_map(|selector| selector.strip_prefix(sign)).collect();
        let mut h1s = dom.all(local_name!("h1"));
        let only_h1 = h1s
            .next()
            .filter(|_| h1s.next().is_none())
            .iter()
            .flat_map(|h1| h1.ancestors())
            .map(|outer| outer.id)
            .collect();
        let mut visibility = Self {
            hidden_classes: named('.'),
            hidden_ids: named('#'),
            below: vec![(0, false); dom.size()],
            only_h1,
            controlled: dom.attribute_values(local_name!("aria-controls")).collect(),
            shows_dialogs,
        };
        visibility.measure(dom.root());
        visibility
    }

    fn measure(&mut self, node: Node<'_>) -> (u32, bool) {
        let mut below = (node.text().map_or(0, |text| text.trim_ascii().len() as u32), node.tag() == "main");
        if !matches!(node.tag(), "script" | "style" | "svg" | "select" | "head") {
            for child in node.children() {
                let (length, has_heart) = self.measure(child);
                below =
                    (below.0 + length, below.1 || has_heart || (child.tag() == "article" && length > 200));
            }
        }
        self.below[node.id as usize] = below;
        below
    }

    pub fn text_length(&self, node: Node<'_>) -> usize {
        self.below[node.id as usize].0 as usize
    }

    pub fn hides(&self, element: Node<'_>, marks: &Marks<'_>) -> bool {
        let (length, has_heart) = self.below[element.id as usize];
        if matches!(element.tag(), "html" | "body" | "main") || marks.role == "main" {
            return false;
        }
        let is_dialog =
            element.tag() == "dialog" || marks.modal || matches!(marks.role, "dialog" | "alertdialog");
        let has_headline = self.only_h1.contains(&element.id);
        let asks_consent = length > 20 && !has_headline && is_consent(element, marks);
        if is_dialog || asks_consent {
            let is_open = !self.is_undisplayed(marks)
                && !marks.aria_hidden
                && (element.tag() != "dialog" || element.attr("open").is_some());
            let is_the_page = !asks_consent
                && length > self.below[0].0 / 2
                && (has_headline
                    || (is_open && !element.short_text().to_ascii_lowercase().contains("cookie")));
            return !(has_heart || is_the_page || (self.shows_dialogs && is_open));
        }
        if marks.role == "tooltip" || marks.class.split_ascii_whitespace().any(is_for_screen_readers) {
            // A page's H1 is often there for them alone.
            return element.tag() != "h1";
        }
        if !self.is_concealed(element, marks) {
            return false;
        }
        // Pages hide themselves whole behind a dialog, or until their scripts have run.
        let is_most_of = |whole: u32| length > whole / 2 && (has_heart || length > whole / 10 * 9);
        let main = element.ancestors().take(6).find(|outer| outer.tag() == "main");
        let is_the_page = is_most_of(self.below[0].0)
            || main.is_some_and(|main| length > 500 && is_most_of(self.below[main.id as usize].0))
            || (length > 500 && has_headline);
        !(is_the_page || (length > 0 && panels::is_closed_panel(element, marks, self)))
    }

    /// Whether its own markup keeps it from view.
    pub fn is_concealed(&self, element: Node<'_>, marks: &Marks<'_>) -> bool {
        self.is_undisplayed(marks)
            || (marks.aria_hidden && is_decoration(element, self.below[element.id as usize].0))
    }

    fn is_undisplayed(&self, marks: &Marks<'_>) -> bool {
        let classes = || marks.class.split_ascii_whitespace();
        let shown_when_wide = |class: &str| {
            let shows = ["block", "flex", "inline", "grid", "table", "contents", "cell"]
                .iter()
                .any(|way| class.ends_with(way));
            shows && (class.contains(':') || class.starts_with("d-"))
        };
        let by_class = |class| {
            matches!(class, "hidden" | "d-none" | "hide" | "is-hidden") || self.hidden_classes.contains(class)
        };
        marks.hidden.is_some()
            || marks.styles().any(is_hiding)
            || (classes().any(by_class) && !classes().any(shown_when_wide))
            || self.hidden_ids.contains(marks.id)
    }
}

fn is_hiding((name, value): (&str, &str)) -> bool {
    let is = |property: &str, hiding: &str| {
        name.eq_ignore_ascii_case(property) && value.eq_ignore_ascii_case(hiding)
    };
    let far_off =
        matches!(name, "left" | "text-indent") && value.starts_with("-9") && value.len() >= "-999px".len();
    is("display", "none") || is("visibility", "hidden") || far_off
}

fn is_for_screen_readers(class: &str) -> bool {
    let endings = [
        "sr-only",
        "visually-hidden",
        "visuallyhidden",
        "screen-reader-text",
        "screen-reader-only",
        "offscreen",
    ];
    endings.iter().any(|ending| class.ends_with(ending)) && !class.contains("not-")
}

/// `aria-hidden` text can be seen. It is content when it is long, or when a twin for screen readers
/// stands in for it.
fn is_decoration(element: Node<'_>, length: u32) -> bool {
    let twins = [element.previous_element(), element.next_element()]
        .map(|twin| twin.filter(|_| element.tag() != "p"));
    // A card's title is often a second link to the same page, which a screen reader is spared.
    let is_title = element.tag() == "a" && length > 15;
    (1..1000).contains(&length)
        && !is_title
        && !twins.into_iter().flatten().flat_map(Node::classes).any(is_for_screen_readers)
}

fn is_consent(element: Node<'_>, marks: &Marks<'_>) -> bool {
    if !matches!(element.tag(), "div" | "section" | "aside" | "form")
        || marks.class.len() + marks.id.len() < 4
    {
        return false;
    }
    let names = marks.names();
    let is_named = |name: &str| {
        let has = |parts: &[&str]| parts.iter().filter(|part| name.contains(*part)).count();
        has(&CONSENT_SUBJECTS) > 1 || (has(&CONSENT_SUBJECTS) > 0 && has(&CONSENT_SHAPES) > 0)
    };
    // A section about cookie law has such a name too, but it is in the text, and asks for nothing.
    let asks = || {
        element
            .descendants()
            .take(300)
            .any(|node| matches!(node.tag(), "button" | "input") || node.attr("role") == Some("button"))
            || marks.styles().any(|(name, _)| name == "position")
            || element.ancestors().take(2).any(|outer| outer.tag() == "body")
                && element.descendants().take(20).all(|node| !matches!(node.tag(), "h1" | "h2"))
    };
    names.split_ascii_whitespace().any(|name| CONSENT_VENDORS.iter().any(|vendor| name.starts_with(vendor)))
        || (names.split_ascii_whitespace().any(is_named) && asks())
}
