//! Takes the items out of a page of a list as its bytes arrive.
//!
//! A page is limited by its count of objects, so it may have hundreds of megabytes.

use std::io::{self, Write};

use serde_json::Value;

use crate::response;

/// The items are at this depth: in the page's map, and in its only list.
const ITEM_DEPTH: usize = 2;

/// Holds one item's text at a time, and what `read` has made of the earlier ones.
pub(crate) struct Page<T, F> {
    read: F,
    kept: Vec<T>,
    item: Vec<u8>,
    /// The page without its items.
    rest: Vec<u8>,
    depth: usize,
    in_items: bool,
    in_string: bool,
    is_escaped: bool,
}

impl<T, F: FnMut(&str) -> Option<T>> Page<T, F> {
    pub fn new(read: F) -> Self {
        Self {
            read,
            kept: Vec::new(),
            item: Vec::new(),
            rest: Vec::new(),
            depth: 0,
            in_items: false,
            in_string: false,
            is_escaped: false,
        }
    }

    /// The items and the list's metadata. It fails if the page was cut short.
    pub fn finish(self) -> serde_json::Result<(Vec<T>, Value)> {
        #[derive(serde::Deserialize)]
        struct Rest {
            metadata: Value,
        }
        let rest: Rest = serde_json::from_slice(&self.rest)?;
        Ok((self.kept, rest.metadata))
    }

    fn take(&mut self, byte: u8) {
        let depth_before = self.depth;
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = true,
            b'"' => self.in_string = !self.in_string,
            b'{' | b'[' if !self.in_string => self.depth += 1,
            b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }

        if !self.in_items || self.depth < ITEM_DEPTH {
            self.rest.push(byte);
            self.in_items = byte == b'[' && depth_before < ITEM_DEPTH && self.depth == ITEM_DEPTH;
        } else if self.depth > ITEM_DEPTH {
            self.item.push(byte);
        } else if depth_before > ITEM_DEPTH {
            self.item.push(byte);
            let text = response::text(&self.item);
            self.kept.extend((self.read)(&text));
            self.item.clear();
        }
    }
}

impl<T, F: FnMut(&str) -> Option<T>> Write for Page<T, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_syntax = |byte: &u8| matches!(byte, b'"' | b'\\' | b'{' | b'}' | b'[' | b']');
        for run in bytes.split_inclusive(is_syntax) {
            let (last, plain) = run.split_last().expect("no run is empty");
            if self.in_items && self.depth > ITEM_DEPTH && !self.is_escaped {
                self.item.extend_from_slice(plain);
            } else {
                plain.iter().for_each(|byte| self.take(*byte));
            }
            self.take(*last);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str, chunk: usize) -> serde_json::Result<(Vec<Value>, Value)> {
        let mut page = Page::new(|item| item.parse().ok());
        for bytes in text.as_bytes().chunks(chunk) {
            page.write_all(bytes).unwrap();
        }
        page.finish()
    }

    #[test]
    fn the_items_do_not_depend_on_how_the_bytes_arrive() {
        let items = vec![json!({"a": "]}\"\\", "b": [{}, []]}), json!({"é": "{[\nx"})];
        let metadata = json!({"continue": "[", "resourceVersion": "7"});
        let page = json!({"apiVersion": "[v1", "items": items, "metadata": metadata});
        for text in [format!("{page}"), format!("{page:#}")] {
            for chunk in [1, 2, 7, 1000] {
                let found = read(&text, chunk).unwrap();
                assert_eq!(found, (items.clone(), metadata.clone()));
            }
        }
    }

    #[test]
    fn a_page_that_is_cut_short_is_an_error() {
        let text = r#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        for end in 0..text.len() {
            assert!(read(&text[..end], 5).is_err(), "{end}");
        }
    }
}
