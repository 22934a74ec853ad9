//! The values that `extract` is asked to find.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::param::{Param, Text, choice};
use crate::model::{Field, Invalid};

const MAX_FIELDS: usize = 50;
const MAX_DEPTH: usize = 10;

choice!(FieldType {
    String = "string",
    Number = "number",
    Integer = "integer",
    Boolean = "boolean",
    Date = "date",
    Datetime = "datetime",
    Url = "url",
    Email = "email",
    Object = "object",
    Array = "array",
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WantedFields(pub Vec<Wanted>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wanted {
    /// Empty for an array's items.
    pub name: String,
    pub kind: FieldType,
    pub description: String,
    /// An object's fields, or the one description of an array's items.
    pub inner: Vec<Wanted>,
}

impl Param for WantedFields {
    fn read(field: Field) -> Result<Self, Invalid> {
        let too_many =
            field.refuse(&format!("must have at most {MAX_FIELDS} fields in all, nested ones included"));
        let fields = named(field, 0)?;
        if count(&fields) > MAX_FIELDS { Err(too_many) } else { Ok(Self(fields)) }
    }

    fn schema() -> Value {
        let field = json!({"type": "object", "required": ["name"], "additionalProperties": false, "properties": {
            "name": {"type": "string", "minLength": 1, "maxLength": 100},
            "type": FieldType::schema(),
            "description": Text::<300>::schema(),
            "fields": {"type": "array", "items": {"type": "object"}, "description": "An object's own fields, in this same form."},
            "items": {"type": ["string", "object"], "description": "An array's items: a type, or a field with no name."},
        }});
        json!({"type": "array", "minItems": 1, "maxItems": MAX_FIELDS, "items": field})
    }
}

fn count(fields: &[Wanted]) -> usize {
    fields.iter().map(|field| usize::from(!field.name.is_empty()) + count(&field.inner)).sum()
}

fn named(list: Field, depth: usize) -> Result<Vec<Wanted>, Invalid> {
    let place = Field { name: list.name.clone(), value: Value::Null };
    let fields = list.list(MAX_FIELDS, |field| wanted(field, true, depth))?;
    let repeated = fields
        .iter()
        .enumerate()
        .find(|(at, field)| fields[..*at].iter().any(|other| other.name == field.name));
    match repeated {
        Some((_, field)) => Err(place.refuse(&format!("must not name {} twice", field.name))),
        None if fields.is_empty() => Err(place.refuse("must have at least one field")),
        None => Ok(fields),
    }
}

fn wanted(field: Field, is_named: bool, depth: usize) -> Result<Wanted, Invalid> {
    let place = Field { name: field.name.clone(), value: Value::Null };
    if depth > MAX_DEPTH {
        return Err(place.refuse(&format!("must not be nested over {MAX_DEPTH} deep")));
    }
    let field = match field.value {
        Value::String(kind) if !is_named => Field { value: json!({"type": kind}), ..field },
        _ => field,
    };
    let mut keys = field.object()?;
    let name =
        if is_named { keys.read("name", Text::<100>::read)?.unwrap_or_default().0 } else { String::new() };
    if is_named && name.is_empty() {
        return Err(place.refuse("must have a name"));
    }
    let kind = keys.read("type", FieldType::read)?.unwrap_or_default();
    let description = keys.read("description", Text::<300>::read)?.unwrap_or_default().0;
    let inner = match kind {
        FieldType::Object => keys
            .read("fields", |list| named(list, depth + 1))?
            .ok_or_else(|| place.refuse("is an object, and so must have fields"))?,
        FieldType::Array => match if keys.has("items") { None } else { keys.take("fields") } {
            // Fields on an array can only mean those of its items.
            Some(list) => {
                vec![Wanted { kind: FieldType::Object, inner: named(list, depth + 1)?, ..Wanted::default() }]
            }
            None => vec![keys.read("items", |items| wanted(items, false, depth + 1))?.unwrap_or_default()],
        },
        _ => Vec::new(),
    };
    keys.finish(&format!("a field of type {}", kind.word()))?;
    Ok(Wanted { name, kind, description, inner })
}
