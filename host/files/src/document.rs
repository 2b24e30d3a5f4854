//! From text to documents: YAML, or a stream of JSON values.

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;

use crate::split::{Split, check_json};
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
    let kept = parse_split(text, place, |split| split.join().map(&keep))?;
    kept.into_iter().collect()
}

/// As [`parse_with`], for a caller that takes a List's items one at a time.
pub(crate) fn parse_split<T>(
    text: &str,
    place: &Place,
    keep: impl Fn(Split<'_>) -> T,
) -> Result<Vec<T>, Error> {
    if !text.trim_start().starts_with('{') {
        return from_yaml(text, place, &keep);
    }
    let error = match json(text, place, &keep) {
        Ok(documents) => return Ok(documents),
        Err(error) => error,
    };
    // YAML can start with a brace too.
    from_yaml(text, place, &keep).map_err(|other| {
        if other.place.line > error.place.line {
            other
        } else {
            error
        }
    })
}

fn from_yaml<T>(text: &str, place: &Place, keep: impl Fn(Split<'_>) -> T) -> Result<Vec<T>, Error> {
    let mut kept = Vec::new();
    yaml::for_each_split(text, &mut |read| {
        let document = Document {
            value: read.value,
            place: place.line(read.line),
        };
        let as_cow = |text: Box<str>| Cow::Owned(text.into());
        let items = read
            .items
            .map(|items| items.into_iter().map(as_cow).collect());
        kept.push(keep(Split { document, items }));
    })
    .map_err(|error| place.line(error.line).error(error.cause))?;
    Ok(kept)
}

fn json<T>(text: &str, place: &Place, keep: impl Fn(Split<'_>) -> T) -> Result<Vec<T>, Error> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut kept = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        if stream.byte_offset() == 0
            && let Some(list) = Split::of_json(text, place.line(line))
        {
            return Ok(vec![keep(list)]);
        }

        let Some(value) = stream.next() else {
            return Ok(kept);
        };
        let mut value =
            value.map_err(|error| place.line(error.line()).error(format!("bad JSON: {error}")))?;
        let place = place.line(line);
        check_json(&mut value, 0).map_err(|cause| place.error(cause))?;
        if !value.is_null() {
            kept.push(keep(Split::whole(Document { value, place })));
        }
    }
}
