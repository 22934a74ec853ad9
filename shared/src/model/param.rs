//! The types that options have. Each reads itself from a request and describes itself, so the
//! parser, OpenAPI and MCP cannot disagree.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::{Field, Invalid};

pub trait Param: Sized {
    fn read(field: Field) -> Result<Self, Invalid>;
    /// JSON Schema.
    fn schema() -> Value;
}

impl Param for bool {
    fn read(field: Field) -> Result<Self, Invalid> {
        field.boolean()
    }

    fn schema() -> Value {
        json!({"type": "boolean"})
    }
}

impl<T: Param> Param for Option<T> {
    fn read(field: Field) -> Result<Self, Invalid> {
        T::read(field).map(Some)
    }

    fn schema() -> Value {
        T::schema()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Whole<const LEAST: u32, const MOST: u32>(pub u32);

impl<const LEAST: u32, const MOST: u32> Param for Whole<LEAST, MOST> {
    fn read(field: Field) -> Result<Self, Invalid> {
        field.integer(LEAST.into()..=MOST.into()).map(|number| Self(number as u32))
    }

    fn schema() -> Value {
        json!({"type": "integer", "minimum": LEAST, "maximum": MOST})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decimal<const LEAST: u32, const MOST: u32>(pub f64);

impl<const LEAST: u32, const MOST: u32> Param for Decimal<LEAST, MOST> {
    fn read(field: Field) -> Result<Self, Invalid> {
        let number = field.number().filter(|number| (f64::from(LEAST)..=f64::from(MOST)).contains(number));
        // Short decimals survive being stored as JSON, so the work's hash does too.
        let rounded = number.map(|number| Self((number * 1000.0).round().abs() / 1000.0));
        rounded.ok_or_else(|| field.refuse(&format!("must be a number from {LEAST} to {MOST}")))
    }

    fn schema() -> Value {
        json!({"type": "number", "minimum": LEAST, "maximum": MOST})
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text<const LONGEST: usize>(pub String);

impl<const LONGEST: usize> Param for Text<LONGEST> {
    fn read(field: Field) -> Result<Self, Invalid> {
        let text = field.text()?.trim();
        let fits = text.chars().count() <= LONGEST;
        fits.then(|| Self(text.to_owned()))
            .ok_or_else(|| field.refuse(&format!("must be at most {LONGEST} characters long")))
    }

    fn schema() -> Value {
        json!({"type": "string", "maxLength": LONGEST})
    }
}

/// `schema`, with a doc comment as its description and a default if there is one.
pub fn described(mut schema: Value, about: &str, default: impl Serialize) -> Value {
    schema["description"] = about.trim().into();
    if let Ok(default @ (Value::Bool(_) | Value::Number(_) | Value::String(_))) =
        serde_json::to_value(default)
    {
        schema["default"] = default;
    }
    schema
}

/// The keys of an object's schema.
pub(super) fn properties(mut schema: Value) -> Map<String, Value> {
    schema["properties"].as_object_mut().map(std::mem::take).unwrap_or_default()
}

/// An option that is one of a few words. The first is the default.
macro_rules! choice {
    ($name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* $(,)? }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $variant),*
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self {
                    Self::$first => $first_word,
                    $(Self::$variant => $word),*
                }
            }
        }

        impl $crate::model::Param for $name {
            fn read(field: $crate::model::Field) -> Result<Self, $crate::model::Invalid> {
                field.choice(&[($first_word, Self::$first), $(($word, Self::$variant)),*])
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({"type": "string", "enum": [$first_word, $($word),*]})
            }
        }
    };
}
pub(super) use choice;

/// A group of options. Defaults are left out of its stored form, so a new option changes no hash.
macro_rules! options {
    ($name:ident { $($(#[doc = $about:literal])+ $key:ident: $kind:ty = $default:expr),+ $(,)? }) => {
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[doc = $about])+ pub $key: $kind),+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default),+ }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let (mut map, default) = (serializer.serialize_map(None)?, Self::default());
                $(if self.$key != default.$key {
                    map.serialize_entry(stringify!($key), &self.$key)?;
                })+
                map.end()
            }
        }

        impl $name {
            /// Takes its own keys out of `fields`.
            pub fn take(fields: &mut $crate::model::Fields) -> Result<Self, $crate::model::Invalid> {
                Ok(Self { $($key: fields.read(stringify!($key), $crate::model::Param::read)?.unwrap_or($default)),+ })
            }
        }

        impl $crate::model::Param for $name {
            fn read(field: $crate::model::Field) -> Result<Self, $crate::model::Invalid> {
                let (name, mut fields) = (field.name.clone(), field.object()?);
                let options = Self::take(&mut fields)?;
                fields.finish(&name).map(|()| options)
            }

            fn schema() -> serde_json::Value {
                let default = Self::default();
                serde_json::json!({"type": "object", "additionalProperties": false, "properties": {$(
                    stringify!($key): $crate::model::described(<$kind>::schema(), concat!($($about),+), default.$key)
                ),+}})
            }
        }
    };
}
pub(super) use options;
