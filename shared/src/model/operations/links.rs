use serde_json::json;

use crate::model::{Category, Format, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "links",
    about: "Each web link on the page, with its text",
    tool: "list_links",
    example: "--render always",
    credits: 1,
    category: Category::Page,
    format: Format::Json,
    schema: || json!({"type": "array", "items": {"type": "object", "required": ["url", "text"]}}),
    needs: &[],
    views: &[View::Flattened],
    is_slow: false,
};

pub type OwnOptions = ();
