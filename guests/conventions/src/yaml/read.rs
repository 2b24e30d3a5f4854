//! Builds JSON values from the parser's events.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::{Document, Error, dialect, scalar};

/// How many lists and maps a document may nest.
pub const MAX_DEPTH: usize = 100;

/// Each respelling has the text read again. After this much, the parser's error stands.
const MAX_REREAD_BYTES: usize = 256 << 20;
/// What anchors and aliases may copy in one file, in bytes of memory, is this much and 20 times its size.
const ALIAS_ALLOWANCE: usize = 64 << 20;
/// What a value costs in memory, besides its text.
const NODE_BYTES: usize = 64;
/// A map allocates room for eleven entries at a time, and may leave half of it empty.
const MAP_BYTES: usize = 640;
const ENTRY_BYTES: usize = 96;

fn depth(value: &Value) -> usize {
    match value {
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn too_deep() -> String {
    format!("it is nested more than {} deep", MAX_DEPTH)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: HashMap<usize, Value>,
    allowance: usize,
    /// The error at which the parser stopped.
    scan_error: Option<ScanError>,
    splits_items: bool,
    items: Option<Vec<Box<str>>>,
}

/// The documents of a YAML or JSON text, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for_each(text, &mut |document| documents.push(document)).map(|()| documents)
}

/// As [`parse`], for a caller that need not hold all the documents at once.
pub fn for_each(text: &str, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    read(text, false, take)
}

/// As [`for_each`], with each document's [items](Document::items) as text. A List's values would take many
/// times its size.
pub fn for_each_split(text: &str, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    read(text, true, take)
}

fn read(text: &str, splits_items: bool, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    let mut text = Cow::Borrowed(text.trim_start_matches('\u{feff}'));
    let mut taken = 0;
    let mut reread = 0;
    loop {
        let mut reader = Reader {
            parser: Parser::new_from_str(&text),
            line: 1,
            anchors: HashMap::new(),
            allowance: ALIAS_ALLOWANCE + 20 * text.len(),
            scan_error: None,
            splits_items,
            items: None,
        };
        let mut count = 0;
        let result = read_documents(&mut reader, &mut |document| {
            count += 1;
            if count > taken {
                take(document);
            }
        });

        let respelled = reader
            .scan_error
            .take()
            .and_then(|error| dialect::respell(&text, &error));
        drop(reader);
        match respelled {
            Some(respelled) if reread < MAX_REREAD_BYTES => {
                taken = taken.max(count);
                reread += respelled.len();
                text = Cow::Owned(respelled);
            }
            _ => return result,
        }
    }
}

fn read_documents(reader: &mut Reader<'_>, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    loop {
        match reader.next()? {
            Event::StreamEnd => return Ok(()),
            Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {
                reader.anchors.clear()
            }
            event => {
                let line = reader.line;
                let value = reader.node(event, 0)?;
                // A later `items` replaces the one that was split off.
                let items = reader.items.take().filter(|_| value.get("items").is_none());
                if !value.is_null() {
                    take(Document { value, line, items });
                }
            }
        }
    }
}

fn weight(value: &Value) -> usize {
    NODE_BYTES
        + match value {
            Value::Object(map) => {
                let entries = map
                    .iter()
                    .map(|(name, value)| ENTRY_BYTES + name.len() + weight(value));
                MAP_BYTES + entries.sum::<usize>()
            }
            Value::Array(items) => items.iter().map(weight).sum(),
            other => other.as_str().map_or(0, str::len),
        }
}

impl<'a> Reader<'a> {
    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error {
            line: self.line,
            cause: cause.to_string(),
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        loop {
            match self.parser.next() {
                Some(Ok((event, span))) => {
                    self.line = span.start.line();
                    let structural = matches!(
                        event,
                        Event::StreamStart
                            | Event::StreamEnd
                            | Event::DocumentStart(..)
                            | Event::DocumentEnd
                    );
                    // The parser also reports comments, if another crate turns that feature on.
                    if structural
                        || event.is_node()
                        || matches!(event, Event::SequenceEnd | Event::MappingEnd)
                    {
                        return Ok(event);
                    }
                }
                Some(Err(error)) => {
                    let (line, column) = (error.marker().line(), error.marker().col() + 1);
                    let cause =
                        format!("bad YAML at line {line}, column {column}: {}", error.info());
                    self.scan_error = Some(error);
                    return Err(Error { line, cause });
                }
                None => return Ok(Event::StreamEnd),
            }
        }
    }

    fn copy(&mut self, bytes: usize) -> Result<(), Error> {
        self.allowance = self
            .allowance
            .checked_sub(bytes)
            .ok_or_else(|| self.error("its aliases expand beyond the limit"))?;
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Error> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar(text, style, _, tag) => {
                self.scalar(text.into_owned(), style, tag.as_deref())?
            }
            Event::Alias(id) => {
                let value = self
                    .anchors
                    .get(&id)
                    .ok_or_else(|| self.error("an alias refers to a value that holds it"))?;
                if depth + self::depth(value) > MAX_DEPTH {
                    return Err(self.error(too_deep()));
                }
                self.copy(weight(value))?;
                self.anchors[&id].clone()
            }
            _ if depth == MAX_DEPTH => return Err(self.error(too_deep())),
            Event::SequenceStart(..) => self.sequence(depth + 1)?,
            Event::MappingStart(..) => self.mapping(depth + 1)?,
            _ => return Err(self.error("bad YAML: it ends in the middle of a value")),
        };
        if let Some(id) = anchor {
            self.copy(weight(&value))?;
            self.anchors.insert(id, value.clone());
        }
        Ok(value)
    }

    fn scalar(&self, text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Error> {
        let resolves = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            None => style == ScalarStyle::Plain,
            Some(Some(name)) if name == "binary" => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                return Ok(String::from_utf8_lossy(
                    &bytes.map_err(|_| self.error("a !!binary value must be base64"))?,
                )
                .into());
            }
            Some(name) => {
                name.is_some_and(|name| matches!(&*name, "int" | "float" | "bool" | "null"))
            }
        };
        if resolves && scalar::is_not_finite(&text) {
            return Err(self.error(format!("JSON has no number {text}; put it in quotes")));
        }
        Ok(resolves
            .then(|| scalar::resolve(&text))
            .flatten()
            .unwrap_or(Value::String(text)))
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn sequence_as_text(&mut self, depth: usize) -> Result<Vec<Box<str>>, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items),
                event => items.push(self.node(event, depth)?.to_string().as_str().into()),
            }
        }
    }

    /// As in kubectl, the last of a repeated key wins, and a merge key overrides the keys before it.
    fn mapping(&mut self, depth: usize) -> Result<Value, Error> {
        let mut map = Map::new();
        loop {
            let event = self.next()?;
            if event == Event::MappingEnd {
                return Ok(map.into());
            }
            let merges = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let name = match self.node(event, depth)? {
                Value::String(name) => name,
                scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
                _ => {
                    return Err(
                        self.error("a key must be text; is this a template that was not rendered?")
                    );
                }
            };
            let event = self.next()?;
            let is_plain_list =
                matches!(event, Event::SequenceStart(..)) && event.anchor_id().is_none();
            if self.splits_items && depth == 1 && name == "items" && is_plain_list {
                map.remove("items");
                self.items = Some(self.sequence_as_text(depth + 1)?);
                continue;
            }
            match (merges, self.node(event, depth)?) {
                (false, value) => drop(map.insert(name, value)),
                (true, Value::Object(other)) => map.extend(other),
                (true, Value::Array(others)) if others.iter().all(Value::is_object) => {
                    map.extend(
                        others
                            .iter()
                            .rev()
                            .filter_map(Value::as_object)
                            .flat_map(Map::clone),
                    );
                }
                (true, _) => return Err(self.error("`<<` takes a map or a list of maps")),
            }
        }
    }
}
