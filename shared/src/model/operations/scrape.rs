use serde_json::json;

use crate::model::{Category, Format, Spec};

pub(super) const SPEC: Spec = Spec {
    name: "scrape",
    about: "Several operations from one visit",
    tool: "scrape_url",
    example: "--operations markdown,meta",
    credits: 0,
    category: Category::Page,
    format: Format::Json,
    schema: || {
        let part = json!({"type": "object", "required": ["success", "result", "error", "cached"]});
        json!({"type": "object", "required": ["url", "final_url", "operations"], "properties": {
            "operations": {"type": "object", "additionalProperties": part},
        }})
    },
    needs: &[],
    views: &[],
    is_slow: false,
};
