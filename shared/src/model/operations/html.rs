use serde_json::json;

use crate::model::{Category, Format, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "html",
    about: "The page's HTML after its scripts have run",
    tool: "fetch_html",
    example: "--max-age 1h",
    credits: 1,
    category: Category::Page,
    format: Format::Html,
    schema: || json!({"type": "string"}),
    needs: &[],
    views: &[View::Html],
    is_slow: false,
};

pub type OwnOptions = ();
