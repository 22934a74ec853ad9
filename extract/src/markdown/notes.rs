//! Footnotes: the links that call them, and the elements that hold them.

use std::collections::{BTreeSet, HashMap, HashSet};

use html5ever::local_name;

use crate::content::{Outline, Role};
use crate::dom::{Node, NodeId};

/// More blocks than this are a section that the link points to, not a note.
const LONGEST_NOTE: usize = 8;

/// The number of each call and of each note, by element.
#[derive(Default)]
pub struct Notes {
    pub calls: HashMap<NodeId, usize>,
    pub notes: HashMap<NodeId, usize>,
    /// The labels in notes that lead back to their calls.
    pub ways_back: HashSet<NodeId>,
}

impl Notes {
    /// Also keeps the notes that the kept text calls.
    pub fn find(outline: &Outline<'_>, kept: &mut [bool]) -> Self {
        let (root, mut found) = (outline.document.root(), Self::default());
        let is_kept = |link: &Node<'_>| kept[outline.span(*link)].contains(&true);
        let links = outline.document.dom.all(local_name!("a")).filter(|link| outline.span(*link).len() == 1);
        let calls: Vec<_> = links.filter(is_kept).filter_map(|link| Some((link, called_by(link)?))).collect();
        if calls.is_empty() {
            return found;
        }
        let by_id: HashMap<&str, Node<'_>> =
            root.descendants().filter_map(|node| Some((node.attr("id")?, node))).collect();
        let mut numbers = Numbers::default();
        for (link, id) in calls {
            let holder = by_id.get(id).and_then(|target| {
                std::iter::once(*target)
                    .chain(target.ancestors())
                    .take(3)
                    .find(|node| outline.role(*node) == Role::Block)
            });
            let is_note = |note: &Node<'_>| {
                let span = outline.span(*note);
                (1..=LONGEST_NOTE).contains(&span.len())
                    && span.start >= outline.span(link).end
                    && matches!(note.tag(), "li" | "p" | "div" | "aside" | "dd")
            };
            let anchors = |note: &Node<'_>| {
                note.descendants()
                    .skip(1)
                    .take(200)
                    .filter(|node| node.tag() == "a" && node.attr("id").is_some())
                    .count()
            };
            let is_in_table = |note: &Node<'_>| note.ancestors().take(8).any(|outer| outer.tag() == "td");
            if let Some(note) = holder.filter(|note| is_note(note) && anchors(note) < 2 && !is_in_table(note))
            {
                let own =
                    [Some(link), link.parent()].into_iter().flatten().filter_map(|call| call.attr("id"));
                let leads_back = |node: &Node<'_>| {
                    node.attr("href")
                        .is_some_and(|href| own.clone().any(|id| href.strip_prefix('#') == Some(id)))
                };
                let label = |back: Node<'_>| {
                    back.parent()
                        .filter(|parent| parent.id != note.id && parent.short_text().len() <= 8)
                        .unwrap_or(back)
                        .id
                };
                found.ways_back.extend(note.descendants().take(200).filter(leads_back).map(label));
                let number = *found.notes.entry(note.id).or_insert_with(|| numbers.take(link));
                let wrapper = link
                    .parent()
                    .filter(|parent| parent.tag() == "sup" && parent.children().nth(1).is_none());
                found.calls.insert(wrapper.unwrap_or(link).id, number);
                kept[outline.span(note)].fill(true);
            }
        }
        found
    }
}

#[derive(Default)]
struct Numbers(BTreeSet<usize>);

impl Numbers {
    /// The number that the call shows, as the text may name it, unless another note has that.
    fn take(&mut self, call: Node<'_>) -> usize {
        let shown = call.short_text().trim_matches(['[', ']', '(', ')']).parse::<u16>().ok().map(usize::from);
        let number = shown
            .filter(|number| !self.0.contains(number))
            .unwrap_or(self.0.last().map_or(1, |last| last + 1));
        self.0.insert(number);
        number
    }
}

fn called_by(link: Node<'_>) -> Option<&str> {
    let id = link.attr("href")?.strip_prefix('#')?;
    let is_raised = [link.parent(), link.first_child()].into_iter().flatten().any(|node| node.tag() == "sup");
    let is_named = link.attrs().any(|(name, value)| {
        name != "href"
            && [name, value].iter().any(|text| text.contains("noteref") || text.contains("footnote"))
    });
    ((is_raised || is_named) && link.short_text().len() <= 12).then_some(id)
}

/// A link from a note back to its call, or from a heading to itself, that has no words of its own.
pub fn is_mere_sign(link: Node<'_>) -> bool {
    let is_in_page = link.attr("href").is_some_and(|href| {
        href.starts_with('#')
            || (href.contains('#')
                && link
                    .parent()
                    .is_some_and(|parent| parent.tag().len() == 2 && parent.tag().starts_with('h')))
    });
    let is_sign = |sign: char| {
        "#¶§^↩↑⤴🔗\u{fe0e}\u{fe0f}\u{200b} ".contains(sign) || ('\u{e000}'..='\u{f8ff}').contains(&sign)
    };
    is_in_page
        && link.descendants().take(8).all(|node| !matches!(node.tag(), "img" | "code"))
        && link.short_text().chars().all(is_sign)
}
