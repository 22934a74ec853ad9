//! Reading what format 1 stored. There, work was one flat object with a group of options for each
//! operation, and a message did not say what kind it was.

use serde_json::{Map, Value, from_str, from_value, json};

use super::{Run, Submission, Task};
use crate::ids::digest;
use crate::model::Work;

/// A hash covers the order of the keys.
const WORK_KEYS: &str = "operation url operations render residential page screenshot pdf audit extract";
const SCREENSHOT_KEYS: &str = "full_page full_page_max_height viewport_width viewport_height device_scale_factor \
    format quality selector dark_mode omit_background hide_selectors styles";
const SCREEN_KEYS: &str = "viewport_width viewport_height device_scale_factor dark_mode";
const CONTENT_KEYS: &str = "content include_selectors";

/// Those of `keys` that `object` has, in that order.
fn pick(object: &Value, keys: &str) -> Map<String, Value> {
    keys.split_whitespace().filter_map(|key| Some((key.to_owned(), object.get(key)?.clone()))).collect()
}

pub(super) fn run(stored: &str) -> serde_json::Result<Run> {
    let mut run: Map<String, Value> = from_str(stored)?;
    let old = run.get("work").cloned().unwrap_or_default();
    let group = |key: &str| old.get(key).cloned().unwrap_or_else(|| json!({}));
    let content = pick(&old["page"], CONTENT_KEYS);
    let take = |operation: &Value| {
        let name = operation.as_str().unwrap_or_default();
        let options = match name {
            "markdown" | "keywords" | "summarize" => json!(content),
            "screenshot" | "pdf" => group(name),
            "lighthouse" => group("audit"),
            "extract" => json!([content, group("extract")]),
            _ => Value::Null,
        };
        json!({name: options})
    };
    let takes: Vec<Value> = match old["operations"].as_array() {
        Some(operations) => operations.iter().map(take).collect(),
        None => vec![take(&old["operation"])],
    };
    let mut visit = pick(&old, "url render residential page");
    visit.insert("screen".into(), pick(&old["screenshot"], SCREEN_KEYS).into());
    run.insert("work".into(), json!({"operation": old["operation"], "visit": visit, "takes": takes}));
    run.insert("work_hash".into(), digest(old.to_string()).into());
    from_value(run.into())
}

pub(super) fn task(stored: &str) -> serde_json::Result<Task> {
    // A run's message has not changed.
    from_str(stored).or_else(|_| from_str(stored).map(Task::Delivery))
}

/// What an idempotency key that was first used under format 1 is bound to.
pub(super) fn fingerprint(submission: &Submission) -> String {
    let Submission { work, max_age, report_to, labels, .. } = submission;
    digest(json!([flat(work), max_age.as_millis() as u64, report_to, labels]).to_string())
}

fn flat(work: &Work) -> Map<String, Value> {
    let mut flat = json!(work.visit);
    flat["operation"] = json!(work.operation);
    if work.parts().next().is_some() {
        flat["operations"] = json!(work.singles().collect::<Vec<_>>());
    }
    for (key, value) in pick(&json!(work.content()), CONTENT_KEYS) {
        flat["page"][key] = value;
    }
    for take in work.takes.iter().map(|take| json!(take)) {
        let groups = [
            ("screenshot", &take["screenshot"]),
            ("pdf", &take["pdf"]),
            ("audit", &take["lighthouse"]),
            ("extract", &take["extract"][1]),
        ];
        for (key, options) in groups.into_iter().filter(|(_, options)| options.is_object()) {
            flat[key] = options.clone();
        }
    }
    for (key, value) in pick(&flat["screen"], SCREEN_KEYS) {
        flat["screenshot"][key] = value;
    }
    flat["screenshot"] = pick(&flat["screenshot"], SCREENSHOT_KEYS).into();
    let mut flat = pick(&flat, WORK_KEYS);
    flat.retain(|_, value| *value != json!({}));
    flat
}

#[cfg(test)]
mod tests;
