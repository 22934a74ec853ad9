//! `extract`: the caller's fields as a schema, and the answers for a page's pieces as one.

use fetchonce_shared::model::{ExtractOptions, Failure, FieldType, Wanted};
use serde_json::{Value, json};
use url::Url;

use super::{ModelTask, required};
use crate::convert::Conversion;
use crate::llm::{ModelSession, Task};
use crate::llm::{conform, json_in};
use async_trait::async_trait;
use fetchonce_extract::Reading;

const INSTRUCTIONS: &str = "Find the values that the schema asks for in the text. Use only what the text says, and null for a \
    value that it does not have. Write dates and times in ISO 8601.";

pub struct Extract(pub ExtractOptions);

#[async_trait]
impl ModelTask for Extract {
    async fn answer(
        &self,
        model: Option<ModelSession<'_>>,
        page: Reading,
        url: &Url,
        _: Conversion<'_>,
    ) -> Result<String, Failure> {
        extract(required(model)?, &self.0, page, url).await
    }
}

async fn extract(
    model: ModelSession<'_>,
    options: &ExtractOptions,
    page: Reading,
    url: &Url,
) -> Result<String, Failure> {
    let whole = Wanted { kind: FieldType::Object, inner: options.fields.0.clone(), ..Wanted::default() };
    let read = |answer: &str| match conform(json_in(answer)?, &whole, url)? {
        Value::Null => Err("it was not a JSON object".into()),
        object => Ok(object),
    };
    let mut schema = schema_of(&whole);
    schema["type"] = "object".into();
    let task = Task {
        instructions: format!("{INSTRUCTIONS}\n\n{}", options.instructions.0).trim_end().into(),
        schema: Some(schema),
        read: &read,
    };
    let data = page.json_ld.iter().map(|json| format!("\n\nJSON-LD: {json}")).collect::<String>();
    let answers = model.ask(&task, &format!("Address: {url}\n\n{}{data}", page.markdown)).await?;
    Ok(answers.into_iter().fold(Value::Null, merged).to_string())
}

fn schema_of(wanted: &Wanted) -> Value {
    let (kind, hint) = match wanted.kind {
        FieldType::Date => ("string", "A date, as YYYY-MM-DD."),
        FieldType::Datetime => ("string", "A date and time, in ISO 8601."),
        FieldType::Url => ("string", "A URL."),
        FieldType::Email => ("string", "An email address."),
        plain => (plain.word(), ""),
    };
    let mut schema = json!({"type": [kind, "null"]});
    let description = format!("{} {hint}", wanted.description);
    if !description.trim().is_empty() {
        schema["description"] = description.trim().into();
    }
    match wanted.kind {
        FieldType::Object => {
            schema["properties"] = wanted.inner.iter().map(|field| (&field.name, schema_of(field))).collect();
            schema["required"] = wanted.inner.iter().map(|field| field.name.as_str()).collect();
            schema["additionalProperties"] = false.into();
        }
        FieldType::Array => schema["items"] = schema_of(&wanted.inner[0]),
        _ => {}
    }
    schema
}

/// The earlier piece's value wins, and lists gain what they do not have yet.
fn merged(earlier: Value, later: Value) -> Value {
    match (earlier, later) {
        (Value::Null, later) => later,
        (Value::Object(earlier), Value::Object(later)) => {
            earlier.into_iter().zip(later).map(|((key, a), (_, b))| (key, merged(a, b))).collect()
        }
        (Value::Array(earlier), Value::Array(mut later)) => {
            later.retain(|item| !earlier.contains(item));
            [earlier, later].concat().into()
        }
        (earlier, _) => earlier,
    }
}
