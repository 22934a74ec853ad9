//! The tree as HTML again.

use std::io;

use html5ever::serialize::{Serialize, Serializer, TraversalScope, serialize};
use html5ever::{QualName, ns};

use super::{Dom, Node};

impl Dom {
    pub fn to_html(&self) -> String {
        let mut html = b"<!DOCTYPE html>".to_vec();
        serialize(&mut html, &self.root(), Default::default()).expect("memory takes any write");
        String::from_utf8_lossy(&html).into_owned()
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, out: &mut S, scope: TraversalScope) -> io::Result<()> {
        for child in self.children() {
            if let Some(text) = child.text() {
                out.write_text(text)?;
            } else if child.is_element() {
                let name = QualName::new(None, ns!(html), child.tag().into());
                let attributes: Vec<_> = child
                    .attrs()
                    .map(|(name, value)| (QualName::new(None, ns!(), name.into()), value))
                    .collect();
                out.start_elem(name.clone(), attributes.iter().map(|(name, value)| (name, *value)))?;
                // A frame's document is in its `srcdoc` already.
                if child.tag() != "iframe" {
                    child.serialize(out, scope.clone())?;
                }
                out.end_elem(name)?;
            }
        }
        Ok(())
    }
}
