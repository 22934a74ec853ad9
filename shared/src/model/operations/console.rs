use serde_json::json;

use crate::model::{Category, Format, Need, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "console",
    about: "The errors and warnings of the page's scripts",
    tool: "console_logs",
    example: "--max-age 1h",
    credits: 1,
    category: Category::Page,
    format: Format::Json,
    schema: || json!({"type": "array", "items": {"type": "object", "required": ["type", "text"]}}),
    needs: &[Need::Browser],
    views: &[View::Console],
    is_slow: false,
};

pub type OwnOptions = ();
