use serde_json::json;

use crate::model::{Category, ContentOptions, Format, Need, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "summarize",
    about: "A summary of the page, in Markdown",
    tool: "summarize_page",
    example: "--max-age 1h",
    credits: 17,
    category: Category::Ai,
    format: Format::Markdown,
    schema: || json!({"type": "string"}),
    needs: &[Need::Model],
    views: &[View::Flattened],
    is_slow: true,
};

pub type OwnOptions = ContentOptions;
