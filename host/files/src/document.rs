//! From text to documents: YAML, or a stream of JSON values.

use std::path::Path;

use serde_json::Value;
use trimtab_model::Object;

use crate::{Error, Place, text, yaml};

/// One document of a file.
#[derive(Clone, Debug)]
pub struct Document {
    /// Its content.
    pub value: Value,
    /// Where it starts.
    pub place: Place,
}

/// The documents of the file at `path`, or of standard input for `-`. Empty ones are left out.
pub fn read(path: &Path) -> Result<Vec<Document>, Error> {
    let (text, place) = text::read(path)?;
    parse_at(&text, &place)
}

/// The documents of `text`. Errors call it `name`.
pub fn parse(text: &str, name: &str) -> Result<Vec<Document>, Error> {
    parse_at(text, &Place::file(name))
}

pub(crate) fn parse_at(text: &str, place: &Place) -> Result<Vec<Document>, Error> {
    parse_with(text, place, |document| document)
}

/// What `keep` makes of each document. Only one is held at a time.
pub(crate) fn parse_with<T>(
    text: &str,
    place: &Place,
    keep: impl Fn(Document) -> T,
) -> Result<Vec<T>, Error> {
    match text
        .trim_start()
        .starts_with('{')
        .then(|| json(text, place, &keep))
    {
        Some(Ok(documents)) => Ok(documents),
        // YAML can start with a brace too.
        Some(Err(error)) => from_yaml(text, place, &keep).map_err(|other| {
            if other.place.line > error.place.line {
                other
            } else {
                error
            }
        }),
        None => from_yaml(text, place, &keep),
    }
}

fn from_yaml<T>(text: &str, place: &Place, keep: impl Fn(Document) -> T) -> Result<Vec<T>, Error> {
    let mut kept = Vec::new();
    yaml::for_each(text, &mut |read| {
        kept.push(keep(Document {
            value: read.value,
            place: place.line(read.line),
        }))
    })
    .map_err(|error| place.line(error.line).error(error.cause))?;
    Ok(kept)
}

fn json<T>(text: &str, place: &Place, keep: impl Fn(Document) -> T) -> Result<Vec<T>, Error> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        let Some(value) = stream.next() else {
            return Ok(documents);
        };
        let mut value =
            value.map_err(|error| place.line(error.line()).error(format!("bad JSON: {error}")))?;
        if Object::depth(&value) > Object::MAX_DEPTH {
            return Err(place
                .line(line)
                .error(format!("it is nested more than {} deep", Object::MAX_DEPTH)));
        }
        respell_numbers(&mut value);
        documents.extend((!value.is_null()).then(|| {
            keep(Document {
                value,
                place: place.line(line),
            })
        }));
    }
}

fn respell_numbers(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(respell_numbers),
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().map_or(Value::Null, yaml::number)
        }
        _ => {}
    }
}
