//! The line of each value in a document, for errors that point inside one.

use std::collections::BTreeMap;
use std::path::Path;

use granit_parser::{Event, Parser};

use crate::{Document, Error, Place, document, text};

/// Lines by JSON pointer.
#[derive(Clone, Debug)]
pub struct Lines {
    start: Place,
    lines: BTreeMap<String, usize>,
}

impl Lines {
    /// For a document that was made, and not read. Each value is at `place`.
    pub fn all_at(place: Place) -> Self {
        Self {
            start: place,
            lines: BTreeMap::new(),
        }
    }

    /// Where the value at `pointer` is written, or else the nearest one that holds it.
    pub fn place(&self, pointer: &str) -> Place {
        let mut outer =
            std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0));
        outer
            .find_map(|pointer| self.lines.get(pointer))
            .map_or(self.start.clone(), |line| self.start.line(*line))
    }
}

/// The documents of a file, each with its lines.
pub fn read_with_lines(path: &Path) -> Result<Vec<(Document, Lines)>, Error> {
    let (text, place) = text::read(path)?;
    let (documents, mut all) = (document::parse_at(&text, &place)?, scan(&text, usize::MAX));
    let with_lines = |document: Document| {
        let lines = document
            .place
            .line
            .and_then(|line| all.remove(&line))
            .unwrap_or_default();
        let start = document.place.clone();
        (document, Lines { start, lines })
    };
    Ok(documents.into_iter().map(with_lines).collect())
}

/// A list or map that is being read.
struct Open {
    pointer: String,
    is_map: bool,
    /// How many of its nodes have been read. In a map, keys and values alternate.
    nodes: usize,
    key: String,
}

/// By the line that a document starts on, its values' lines.
pub(crate) type LinesByDocument = BTreeMap<usize, BTreeMap<String, usize>>;

/// The lines of the values that are at most `depth` deep.
pub(crate) fn scan(text: &str, depth: usize) -> LinesByDocument {
    let (mut all, mut open, mut start) =
        (BTreeMap::<_, BTreeMap<_, _>>::new(), Vec::<Open>::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            open.pop();
        } else if event.is_node() {
            let pointer = open.last_mut().map(|outer| {
                if !outer.is_map {
                    outer.key = outer.nodes.to_string();
                } else if outer.nodes % 2 == 0 {
                    outer.key = event
                        .scalar()
                        .map(|(key, _)| key.into())
                        .unwrap_or_default();
                }
                outer.nodes += 1;
                format!("{}/{}", outer.pointer, outer.key)
            });
            start = if pointer.is_none() {
                span.start.line()
            } else {
                start
            };
            let pointer = pointer.unwrap_or_default();
            if open.len() <= depth {
                let lines = all.entry(start).or_default();
                lines.entry(pointer.clone()).or_insert(span.start.line());
            }
            if let Event::SequenceStart(..) | Event::MappingStart(..) = event {
                open.push(Open {
                    pointer,
                    is_map: matches!(event, Event::MappingStart(..)),
                    nodes: 0,
                    key: String::new(),
                });
            }
        }
    }
    all
}
