//! What expressions take and give.

use std::cmp::Ordering;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::budget::Extent;
use super::{List, ListType, Map, Opaque};
use crate::formats::time;

/// A value. It is cheap to clone, and `==` is CEL's: `1 == 1.0`, and unlike types are unequal.
#[derive(Clone, Debug)]
pub enum Value {
    /// `null`.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// A `uint`.
    Uint(u64),
    /// A `double`.
    Double(f64),
    /// A `string`.
    String(Arc<str>),
    /// `bytes`.
    Bytes(Arc<[u8]>),
    /// A time in UTC. jiff's own `Timestamp` ends a day before CEL's does.
    Timestamp(DateTime),
    /// A duration.
    Duration(SignedDuration),
    /// A `list`.
    List(List),
    /// A `map`, or an object.
    Map(Map),
    /// An optional, with or without a value.
    Optional(Option<Arc<Value>>),
    /// A type, by its name.
    Type(&'static str),
    /// A value of one of the libraries' types, such as a quantity.
    Opaque(Opaque),
}

impl Value {
    /// `optional.of(value)`, or `optional.none()`.
    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    /// What a rule sees of a string with this OpenAPI format: a duration, a timestamp, bytes, or for
    /// any other format the string. None if `text` cannot be read as that.
    pub fn from_format(format: &str, text: &str) -> Option<Self> {
        match format {
            "duration" => time::parse_duration(text).map(Self::Duration),
            "date" => time::parse_date(text).map(|date| Self::Timestamp(date.into())),
            "date-time" => {
                let time =
                    time::parse_rfc3339(text).or_else(|| time::parse_rfc3339(&format!("{text}Z")));
                time.map(Self::Timestamp)
            }
            // The server validates the standard alphabet, and then decodes the one for URLs.
            "byte" => URL_SAFE
                .decode(text)
                .ok()
                .map(|bytes| Self::Bytes(bytes.into())),
            _ => Some(text.into()),
        }
    }

    /// The name of its type, as `type()` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Opaque(opaque) => opaque.type_name(),
        }
    }

    /// Its text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn extent(&self) -> Extent {
        match self {
            Self::String(text) => Extent::of_text(text.len()),
            Self::Bytes(bytes) => Extent::of_text(bytes.len()),
            Self::List(list) => list.extent(),
            Self::Map(map) => map.extent(),
            Self::Optional(Some(value)) => Extent::around([value.extent()]),
            Self::Opaque(opaque) => Extent::of_text(opaque.bytes()),
            _ => Extent::of_text(0),
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.extent().size
    }

    /// None where the two have no order: unlike types, types without one, or NaN.
    pub(crate) fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => Some(left.cmp(right)),
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(right)),
            (Self::Uint(left), Self::Uint(right)) => Some(left.cmp(right)),
            (Self::Int(left), Self::Uint(right)) => {
                Some(i128::from(*left).cmp(&i128::from(*right)))
            }
            (Self::Uint(left), Self::Int(right)) => {
                Some(i128::from(*left).cmp(&i128::from(*right)))
            }
            (Self::String(left), Self::String(right)) => Some(left.cmp(right)),
            (Self::Bytes(left), Self::Bytes(right)) => Some(left.cmp(right)),
            (Self::Timestamp(left), Self::Timestamp(right)) => Some(left.cmp(right)),
            (Self::Duration(left), Self::Duration(right)) => Some(left.cmp(right)),
            _ => self.as_double()?.partial_cmp(&other.as_double()?),
        }
    }

    pub(crate) fn as_double(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Uint(number) => Some(*number as f64),
            Self::Double(number) => Some(*number),
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Optional(left), Self::Optional(right)) => left == right,
            (Self::Type(left), Self::Type(right)) => left == right,
            (Self::Opaque(left), Self::Opaque(right)) => left == right,
            _ => self.order(other) == Some(Ordering::Equal),
        }
    }
}

impl From<&serde_json::Value> for Value {
    /// A number is an `int` if it is written as one and fits, and otherwise a `double`.
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Self::Int(whole),
                None => Self::Double(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(fields) => Self::Map(
                fields
                    .iter()
                    .map(|(name, value)| (name.as_str(), Self::from(value)))
                    .collect(),
            ),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Double(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<jiff::Timestamp> for Value {
    fn from(time: jiff::Timestamp) -> Self {
        Self::Timestamp(Offset::UTC.to_datetime(time))
    }
}

impl From<SignedDuration> for Value {
    fn from(duration: SignedDuration) -> Self {
        Self::Duration(duration)
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Self>) -> Self {
        Self::List(List::new(items, ListType::Atomic))
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Self::List(list)
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(map)
    }
}
