//! Tabs, slides and answers: what starts hidden, but is content that a click or a key would show.

use super::hidden::{Marks, Visibility};
use crate::dom::Node;

/// Parts of the names of panels, and of the elements that hold them.
const NAMES: [&str; 17] = [
    "accordion",
    "collaps",
    "expand",
    "tab-",
    "tabs",
    "tabbed",
    "tabpane",
    "tabcontent",
    "panel",
    "faq",
    "answer",
    "spoiler",
    "slide",
    "carousel",
    "swiper",
    "code-group",
    "codegroup",
];
/// A carousel that loops has copies of its first and last slides.
const COPIES: [&str; 2] = ["clone", "duplicate"];
/// What a form says once it is sent.
const STATUSES: [&str; 8] = ["error", "errors", "success", "alert", "msg", "toast", "feedback", "thanks"];
/// How many siblings on each side are looked at.
const REACH: usize = 40;

/// For an element that is hidden.
pub fn is_closed_panel(element: Node<'_>, marks: &Marks<'_>, visibility: &Visibility<'_>) -> bool {
    let own = marks.names();
    let is_status = matches!(marks.role, "alert" | "status")
        || own.split(|sign: char| !sign.is_ascii_alphabetic()).any(|word| STATUSES.contains(&word));
    if is_status || COPIES.iter().any(|name| own.contains(name)) || has_a_shown_twin(element, visibility) {
        return false;
    }
    let names = own + &element.parent().map(|parent| Marks::of(parent).names()).unwrap_or_default();
    matches!(marks.role, "tabpanel" | "region")
        || marks.labelled
        || marks.hidden == Some("until-found")
        // React streams the parts of a page in hidden elements with such ids.
        || marks.id.starts_with("S:")
        || NAMES.iter().any(|name| names.contains(name))
        || (!marks.id.is_empty() && visibility.controlled.contains(marks.id))
        || is_slide_in_a_stack(element)
        || has_opener(element)
        || is_alternative(element, visibility)
}

/// The same text twice is a layout for another width of screen.
fn has_a_shown_twin(element: Node<'_>, visibility: &Visibility<'_>) -> bool {
    [element.previous_element(), element.next_element()].into_iter().flatten().any(|other| {
        visibility.text_length(other) == visibility.text_length(element)
            && !visibility.is_concealed(other, &Marks::of(other))
            && other.short_text() == element.short_text()
    })
}

/// A deck may group its slides one level deeper.
fn is_slide_in_a_stack(element: Node<'_>) -> bool {
    let stack = element.parent().filter(|stack| stack.tag() == element.tag());
    stack.and_then(Node::parent).is_some_and(|deck| Marks::of(deck).names().contains("slides"))
}

/// Whether it follows a control that shows it, as in tabs that need no script.
fn has_opener(element: Node<'_>) -> bool {
    let is_switch = |node: Node<'_>| matches!(node.attr("type"), Some("radio" | "checkbox"));
    element.previous_element().is_some_and(|before| {
        before.attr("aria-expanded").is_some()
            || (before.tag() == "label"
                && before.previous_element().is_some_and(is_switch)
                && is_sizeable(element))
    })
}

/// More than a field's error message.
fn is_sizeable(element: Node<'_>) -> bool {
    element.elements().any(|child| super::is_block(child.tag()))
}

/// Whether it is one of several siblings of one shape that say different things, and that are shown in turn.
fn is_alternative(element: Node<'_>, visibility: &Visibility<'_>) -> bool {
    let has =
        |node: Node<'_>, tags: &[&str]| node.descendants().take(30).any(|inner| tags.contains(&inner.tag()));
    let is_listing = has(element, &["pre"]);
    let is_titled = has(element, &["h1", "h2", "h3", "h4"]);
    if !is_listing && !is_sizeable(element) {
        return false;
    }
    let before = std::iter::successors(element.previous_element(), |node| node.previous_element());
    let after = std::iter::successors(element.next_element(), |node| node.next_element());
    let is_alike = |other: &Node<'_>| other.tag() == element.tag() && (!is_listing || has(*other, &["pre"]));
    let siblings: Vec<_> = before.take(REACH).chain(after.take(REACH)).filter(is_alike).collect();
    let shown: Vec<_> =
        siblings.iter().filter(|other| !visibility.is_concealed(**other, &Marks::of(**other))).collect();
    let shares_a_name = |other: &Node<'_>| {
        other.classes().any(|class| element.has_class(class))
            || other.attrs().any(|(name, _)| name.starts_with("data-") && element.attr(name).is_some())
    };
    match shown[..] {
        [one] => is_listing || shares_a_name(one) || (is_titled && siblings.len() > 1),
        // Far into a long deck, the slide that is shown is out of reach.
        [] => siblings.len() >= REACH || (is_listing && !siblings.is_empty()),
        _ => is_listing && shown.iter().any(|other| shares_a_name(other)),
    }
}
