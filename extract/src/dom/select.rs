//! Matching CSS selectors against the tree.

use std::time::Instant;

use crate::Error;
use html5ever::Namespace;
use scraper::selector::{CssLocalName, CssString, NonTSPseudoClass, Parser, PseudoElement, Simple};
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::matching::{
    ElementSelectorFlags, MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags,
    QuirksMode, SelectorCaches, matches_selector_list,
};
use selectors::parser::ParseRelative;
use selectors::{Element, OpaqueElement, SelectorList};

use super::{Dom, Node, NodeId};
use crate::error::in_time;

impl Dom {
    /// The outermost elements that match any of `selectors`, in the page's order. One that cannot be
    /// parsed matches nothing.
    pub fn select(&self, selectors: &[String], deadline: Instant) -> Result<Vec<NodeId>, Error> {
        let mut caches = SelectorCaches::default();
        let (mode, quirks) = (MatchingMode::Normal, QuirksMode::NoQuirks);
        let mut context = MatchingContext::new(
            mode,
            None,
            &mut caches,
            quirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        let parse = |text: &String| {
            SelectorList::parse(&Parser, &mut cssparser::Parser::new(text), ParseRelative::No).ok()
        };
        let lists: Vec<_> = selectors.iter().filter_map(parse).collect();
        let mut matched = Vec::new();
        let mut pending: Vec<Node<'_>> =
            self.root().elements().next().filter(|_| !lists.is_empty()).into_iter().collect();
        while let Some(element) = pending.pop() {
            pending.extend(element.next_element());
            let mut is_match = false;
            for list in &lists {
                in_time(deadline)?;
                is_match = is_match || matches_selector_list(list, &element, &mut context);
            }
            if is_match {
                matched.push(element.id);
            } else {
                pending.extend(element.elements().next());
            }
        }
        Ok(matched)
    }
}

impl std::fmt::Debug for Node<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "<{}>", self.tag())
    }
}

impl Element for Node<'_> {
    type Impl = Simple;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.slot())
    }

    fn parent_element(&self) -> Option<Self> {
        self.parent()
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.previous_element()
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.next_element()
    }

    fn first_element_child(&self) -> Option<Self> {
        self.elements().next()
    }

    fn has_local_name(&self, name: &CssLocalName) -> bool {
        self.slot().name.as_ref() == Some(&name.0)
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.slot().name == other.slot().name
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&Namespace>,
        name: &CssLocalName,
        operation: &AttrSelectorOperation<&CssString>,
    ) -> bool {
        self.attr(&name.0).is_some_and(|value| operation.eval_str(value))
    }

    fn has_id(&self, id: &CssLocalName, case: CaseSensitivity) -> bool {
        self.attr("id").is_some_and(|own| case.eq(own.as_bytes(), id.0.as_bytes()))
    }

    fn has_class(&self, name: &CssLocalName, case: CaseSensitivity) -> bool {
        self.classes().any(|own| case.eq(own.as_bytes(), name.0.as_bytes()))
    }

    fn is_empty(&self) -> bool {
        self.first_child().is_none()
    }

    fn is_root(&self) -> bool {
        self.parent().is_none()
    }

    fn is_html_element_in_html_document(&self) -> bool {
        true
    }

    // The rest are for live pages, shadow trees and namespaces, which no admitted selector names.

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn has_namespace(&self, _: &Namespace) -> bool {
        false
    }

    fn match_non_ts_pseudo_class(&self, _: &NonTSPseudoClass, _: &mut MatchingContext<'_, Simple>) -> bool {
        false
    }

    fn match_pseudo_element(&self, _: &PseudoElement, _: &mut MatchingContext<'_, Simple>) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn is_link(&self) -> bool {
        false
    }

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &CssLocalName) -> bool {
        false
    }

    fn imported_part(&self, _: &CssLocalName) -> Option<CssLocalName> {
        None
    }

    fn is_part(&self, _: &CssLocalName) -> bool {
        false
    }

    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}
