//! CloudWatch metrics, written to the log in the embedded metric format.

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::{Value, json};

use crate::clock::Timestamp;

static STACK: OnceLock<String> = OnceLock::new();

/// Turns metrics on, with `stack` as a dimension of each. The local server leaves them off.
pub fn publish_as(stack: String) {
    STACK.get_or_init(|| stack);
}

pub fn count(name: &str, amount: u64) {
    emit(name, amount, "Count", None);
}

/// Counts one, both in the total and under `dimension`.
pub fn count_by(name: &str, dimension: &str, value: &str) {
    emit(name, 1, "Count", Some((dimension, value)));
}

pub fn time(name: &str, duration: Duration) {
    emit(name, duration.as_millis() as u64, "Milliseconds", None);
}

fn emit(name: &str, amount: u64, unit: &str, by: Option<(&str, &str)>) {
    let Some(stack) = STACK.get() else { return };
    let mut line = json!({"Stack": stack, name: amount});
    let mut dimensions = vec![vec!["Stack"]];
    if let Some((dimension, value)) = by {
        line[dimension] = Value::from(value);
        dimensions.push(vec!["Stack", dimension]);
    }
    line["_aws"] = json!({
        "Timestamp": Timestamp::now().as_millisecond(),
        "CloudWatchMetrics": [{
            "Namespace": "fetchonce",
            "Dimensions": dimensions,
            "Metrics": [{"Name": name, "Unit": unit}],
        }],
    });
    println!("{line}");
}
