use serde_json::json;

use crate::model::{Category, ContentOptions, Format, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "markdown",
    about: "The page's main content as Markdown",
    tool: "fetch_markdown",
    example: "--max-age 1h",
    credits: 1,
    category: Category::Ai,
    format: Format::Markdown,
    schema: || json!({"type": "string"}),
    needs: &[],
    views: &[View::Flattened],
    is_slow: false,
};

pub type OwnOptions = ContentOptions;
