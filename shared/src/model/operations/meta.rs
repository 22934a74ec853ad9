use serde_json::json;

use crate::model::{Category, Format, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "meta",
    about: "Title, authors, dates, pictures and other metadata",
    tool: "extract_metadata",
    example: "--max-age 1h",
    credits: 1,
    category: Category::Page,
    format: Format::Json,
    schema: || json!({"type": "object"}),
    needs: &[],
    views: &[View::Flattened],
    is_slow: false,
};

pub type OwnOptions = ();
