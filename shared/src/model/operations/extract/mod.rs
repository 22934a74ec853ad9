mod fields;

pub use fields::{FieldType, Wanted, WantedFields};
use serde_json::{Map, Value, json};

use crate::model::param::{Text, options, properties};
use crate::model::{Category, ContentOptions, Format, Invalid, Need, Options, Param, Parameters, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "extract",
    about: "The values that you name, found in the page",
    tool: "extract_fields",
    example: "--fields name,price:number",
    credits: 24,
    category: Category::Ai,
    format: Format::Json,
    schema: || json!({"type": "object"}),
    needs: &[Need::Model],
    views: &[View::Flattened],
    is_slow: true,
};

pub type OwnOptions = (ContentOptions, ExtractOptions);

options!(ExtractOptions {
    /// The values to find: 1 to 50 in all, nested ones included.
    fields: WantedFields = WantedFields::default(),
    /// Guidance for the model.
    instructions: Text<1000> = Text::default(),
});

impl Options for OwnOptions {
    const READS_MARKDOWN: bool = true;

    fn from_request(parameters: &mut Parameters) -> Result<Self, Invalid> {
        Ok((ContentOptions::from_request(parameters)?, ExtractOptions::take(&mut parameters.body)?))
    }

    fn describe(keys: &mut Map<String, Value>) {
        ContentOptions::describe(keys);
        keys.extend(properties(ExtractOptions::schema()));
    }

    fn check(&self) -> Result<(), Invalid> {
        if self.1.fields.0.is_empty() { Err(Invalid("fields is required.".into())) } else { Ok(()) }
    }

    fn content(&self) -> Option<&ContentOptions> {
        Some(&self.0)
    }
}
