//! The changes that the HTML parser makes to a [`Dom`].

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, ExpandedName, LocalName, Namespace, QualName};

use super::{Dom, NONE, NodeId, Slot};

impl Dom {
    fn at(&mut self, id: NodeId) -> &mut Slot {
        &mut self.nodes[id as usize]
    }

    fn add(&mut self, slot: Slot) -> NodeId {
        self.nodes.push(slot);
        self.nodes.len() as NodeId - 1
    }

    /// Changes the text of each element with this name.
    pub fn rewrite_own_texts(&mut self, name: LocalName, change: impl Fn(&str) -> String) {
        let texts: Vec<NodeId> = self
            .all(name)
            .filter_map(|node| node.first_child().filter(|text| text.text().is_some()))
            .map(|text| text.id)
            .collect();
        for id in texts {
            let index = self.at(id).data.start as usize;
            self.texts[index] = change(&self.texts[index]).into();
        }
    }

    pub fn detach(&mut self, id: NodeId) {
        let Slot { parent, previous, next, .. } = *self.at(id);
        if previous == NONE {
            return;
        }
        if self.at(parent).first == id {
            self.at(parent).first = next;
        } else {
            self.at(previous).next = next;
        }
        let after = if next == NONE { self.at(parent).first } else { next };
        if after != NONE {
            self.at(after).previous = previous;
        }
        let slot = self.at(id);
        (slot.parent, slot.previous, slot.next) = (NONE, NONE, NONE);
    }

    /// Puts `child` into `parent`, before `next`, or last if that is none.
    fn insert(&mut self, parent: NodeId, next: NodeId, child: NodeOrText<Handle>) {
        if let NodeOrText::AppendNode(node) = &child {
            self.detach(node.id);
        }
        let first = self.at(parent).first;
        let after = if next == NONE { first } else { next };
        let previous = self.at(after).previous;
        let is_first = next == first;
        let id = match child {
            NodeOrText::AppendNode(node) => node.id,
            NodeOrText::AppendText(text) if !is_first && self.node(previous).text().is_some() => {
                let index = self.at(previous).data.start;
                return self.texts[index as usize].push_tendril(&text);
            }
            NodeOrText::AppendText(text) => {
                self.texts.push(text);
                let end = self.texts.len() as u32;
                self.add(Slot { data: end - 1..end, ..Slot::default() })
            }
        };
        let slot = self.at(id);
        (slot.parent, slot.previous, slot.next) = (parent, previous, next);
        if is_first {
            self.at(parent).first = id;
        } else {
            self.at(previous).next = id;
        }
        self.at(if after == NONE { id } else { after }).previous = id;
    }

    fn add_attributes(
        &mut self,
        attributes: impl Iterator<Item = (LocalName, StrTendril)>,
    ) -> std::ops::Range<u32> {
        let start = self.attributes.len() as u32;
        self.attributes.extend(attributes);
        start..self.attributes.len() as u32
    }
}

/// It carries its name because the parser asks for names far more often than for anything else.
#[derive(Clone, Default)]
pub struct Handle {
    id: NodeId,
    namespace: Namespace,
    name: LocalName,
}

/// Builds a document below one node of a tree.
pub struct Sink {
    pub dom: RefCell<Dom>,
    root: NodeId,
    merges: Cell<u32>,
}

impl Sink {
    pub fn new(dom: Dom, root: NodeId) -> Self {
        Self { dom: RefCell::new(dom), root, merges: Cell::new(0) }
    }
}

impl TreeSink for Sink {
    type Handle = Handle;
    type Output = Dom;
    type ElemName<'a> = ExpandedName<'a>;

    fn finish(self) -> Dom {
        self.dom.into_inner()
    }

    fn get_document(&self) -> Handle {
        Handle { id: self.root, ..Handle::default() }
    }

    fn elem_name<'a>(&'a self, target: &'a Handle) -> ExpandedName<'a> {
        ExpandedName { ns: &target.namespace, local: &target.name }
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Handle {
        let mut dom = self.dom.borrow_mut();
        let data = dom
            .add_attributes(attributes.into_iter().map(|attribute| (attribute.name.local, attribute.value)));
        let id = dom.add(Slot { name: Some(name.local.clone()), data, ..Slot::default() });
        Handle { id, namespace: name.ns, name: name.local }
    }

    fn create_comment(&self, _: StrTendril) -> Handle {
        Handle { id: self.dom.borrow_mut().add(Slot::default()), ..Handle::default() }
    }

    fn create_pi(&self, _: StrTendril, data: StrTendril) -> Handle {
        self.create_comment(data)
    }

    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        self.dom.borrow_mut().insert(parent.id, NONE, child);
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        let mut dom = self.dom.borrow_mut();
        let parent = dom.at(sibling.id).parent;
        dom.insert(parent, sibling.id, child);
    }

    fn append_based_on_parent_node(&self, element: &Handle, previous: &Handle, child: NodeOrText<Handle>) {
        if self.dom.borrow().node(element.id).parent().is_some() {
            self.append_before_sibling(element, child);
        } else {
            self.append(previous, child);
        }
    }

    fn get_template_contents(&self, target: &Handle) -> Handle {
        target.clone()
    }

    fn same_node(&self, a: &Handle, b: &Handle) -> bool {
        a.id == b.id
    }

    /// For a repeated `<html>` or `<body>`. Each copies the attributes so far, so only a few count.
    fn add_attrs_if_missing(&self, target: &Handle, attributes: Vec<Attribute>) {
        if !attributes.is_empty() && self.merges.replace(self.merges.get().saturating_add(1)) < 4 {
            let mut dom = self.dom.borrow_mut();
            let old = dom.at(target.id).data.clone();
            let old = dom.attributes[old.start as usize..old.end as usize].to_vec();
            let new = attributes.into_iter().map(|attribute| (attribute.name.local, attribute.value));
            // A lookup takes the first of a name, so the old values win.
            dom.at(target.id).data = dom.add_attributes(old.into_iter().chain(new));
        }
    }

    fn remove_from_parent(&self, target: &Handle) {
        self.dom.borrow_mut().detach(target.id);
    }

    fn reparent_children(&self, node: &Handle, new_parent: &Handle) {
        let mut dom = self.dom.borrow_mut();
        while let id @ 1.. = dom.at(node.id).first {
            dom.insert(new_parent.id, NONE, NodeOrText::AppendNode(Handle { id, ..Handle::default() }));
        }
    }

    /// A shadow root then stays an ordinary `<template>`, which extraction knows by its attribute.
    fn allow_declarative_shadow_roots(&self, _: &Handle) -> bool {
        false
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}
}
