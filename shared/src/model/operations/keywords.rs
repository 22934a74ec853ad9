use serde_json::json;

use crate::model::{Category, ContentOptions, Format, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "keywords",
    about: "The page's key phrases, best first",
    tool: "extract_keywords",
    example: "--max-age 1h",
    credits: 15,
    category: Category::Ai,
    format: Format::Json,
    schema: || json!({"type": "array", "items": {"type": "string"}}),
    needs: &[],
    views: &[View::Flattened],
    is_slow: true,
};

pub type OwnOptions = ContentOptions;
