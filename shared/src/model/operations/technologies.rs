use serde_json::json;

use crate::model::{Category, Format, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "technologies",
    about: "What the page is built with",
    tool: "detect_technologies",
    example: "--max-age 1h",
    credits: 1,
    category: Category::Page,
    format: Format::Json,
    schema: || json!({"type": "object"}),
    needs: &[],
    views: &[View::Html, View::Globals],
    is_slow: false,
};

pub type OwnOptions = ();
