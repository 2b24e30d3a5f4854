//! Turns a value back into JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Number, Value as Json};

use super::{Error, Value, library};

impl Value {
    /// It as Kubernetes would store it: a time as RFC 3339 text, and bytes in base64.
    ///
    /// An empty optional has no JSON, and is left out of a list or a map.
    pub fn to_json(&self) -> Result<Option<Json>, Error> {
        let json = match self {
            Self::Optional(None) => return Ok(None),
            Self::Optional(Some(value)) => return value.to_json(),
            Self::Null => Json::Null,
            Self::Bool(value) => Json::from(*value),
            Self::Int(number) => Json::from(*number),
            Self::Uint(number) => Json::from(*number),
            Self::Double(number) => match Number::from_f64(*number) {
                Some(number) => Json::Number(number),
                None => return Err(Error::plain("JSON has no NaN or infinity")),
            },
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Self::List(items) => {
                let mut list = Vec::new();
                for item in items.iter() {
                    list.extend(item.to_json()?);
                }
                Json::Array(list)
            }
            Self::Map(entries) => {
                let mut map = Map::new();
                for (key, value) in entries.iter() {
                    if let Some(json) = value.to_json()? {
                        map.insert(key.to_string(), json);
                    }
                }
                Json::Object(map)
            }
            other => match library::text_of(other) {
                Some(text) => Json::String(text),
                None => return Err(Error::detailed("JSON has no such type", other.type_name())),
            },
        };
        Ok(Some(json))
    }
}
