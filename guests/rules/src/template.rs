//! Templates: JSON whose strings and keys may hold expressions, each in `${…}`.

use serde_json::Map;
use trimtab_cel as cel;
use trimtab_sdk::prelude::*;

use crate::scope::{Locals, Scope};

pub const OPENING: &str = "${";

/// A piece of a template's string.
pub enum Piece<'a> {
    Literal(&'a str),
    /// An expression, and the offset in the string at which it starts.
    Expression(&'a str, usize),
}

/// The error is the offset of a `${` that is never closed.
pub fn pieces(text: &str) -> Result<Vec<Piece<'_>>, usize> {
    let mut pieces = Vec::new();
    let mut done = 0;
    while let Some(found) = text[done..].find(OPENING) {
        let before = &text[done..done + found];
        let start = done + found + OPENING.len();
        if let Some(literal) = before.strip_suffix('$') {
            pieces.extend([Piece::Literal(literal), Piece::Literal(OPENING)]);
            done = start;
            continue;
        }

        let length = cel::closing_brace(&text[start..]).ok_or(done + found)?;
        if !before.is_empty() {
            pieces.push(Piece::Literal(before));
        }
        pieces.push(Piece::Expression(&text[start..start + length], start));
        done = start + length + 1;
    }
    if done < text.len() {
        pieces.push(Piece::Literal(&text[done..]));
    }
    Ok(pieces)
}

/// Whether `text` means itself.
pub fn is_literal(text: &str) -> bool {
    // Most strings have no `$`, and to look for one byte is much cheaper than for two.
    !text.as_bytes().contains(&b'$') || !text.contains(OPENING)
}

impl<'a> Scope<'a> {
    /// Fills in a template. None means that it is one expression, which gave an empty optional.
    pub fn render(&mut self, template: &'a Value, locals: Locals<'_>) -> Result<Option<Value>> {
        match template {
            Value::String(text) => self.render_string(text, locals),
            Value::Array(items) => Ok(Some(self.render_list(items, locals)?.into())),
            Value::Object(fields) => self.render_map(fields, locals).map(Some),
            other => Ok(Some(other.clone())),
        }
    }

    pub fn render_list(&mut self, items: &'a [Value], locals: Locals<'_>) -> Result<Vec<Value>> {
        let mut list = Vec::new();
        for item in items {
            list.extend(self.render(item, locals)?);
        }
        Ok(list)
    }

    pub fn render_map(
        &mut self,
        fields: &'a Map<String, Value>,
        locals: Locals<'_>,
    ) -> Result<Value> {
        let mut map = Map::new();
        for (key, template) in fields {
            if let Some(value) = self.render(template, locals)? {
                map.insert(self.render_text(key, locals)?, value);
            }
        }
        Ok(Value::Object(map))
    }

    /// A string that is one expression keeps the type of that.
    pub fn render_string(&mut self, text: &'a str, locals: Locals<'_>) -> Result<Option<Value>> {
        if is_literal(text) {
            return Ok(Some(text.into()));
        }
        let pieces = checked_pieces(text);
        let [Piece::Expression(expression, _)] = pieces[..] else {
            return Ok(Some(self.join(&pieces, locals)?.into()));
        };
        let value = self.evaluate(expression, locals)?;
        value
            .to_json()
            .map_err(|error| self.failure(expression, &error))
    }

    /// Fills in a string that must give text.
    pub fn render_text(&mut self, text: &'a str, locals: Locals<'_>) -> Result<String> {
        if is_literal(text) {
            return Ok(text.into());
        }
        self.join(&checked_pieces(text), locals)
    }

    fn join(&mut self, pieces: &[Piece<'a>], locals: Locals<'_>) -> Result<String> {
        let mut text = String::new();
        for piece in pieces {
            match *piece {
                Piece::Literal(literal) => text.push_str(literal),
                Piece::Expression(expression, _) => {
                    text.push_str(&self.text_of(expression, locals)?)
                }
            }
        }
        Ok(text)
    }

    /// A list or a map is written as JSON. Null and bytes are refused, since no spelling of them is expected.
    fn text_of(&mut self, expression: &'a str, locals: Locals<'_>) -> Result<String> {
        let value = self.evaluate(expression, locals)?;
        if let cel::Value::Bytes(_) = value {
            return Err(self.wrong_type(expression, &value, "text; write `string(…)`"));
        }
        match value
            .to_json()
            .map_err(|error| self.failure(expression, &error))?
        {
            Some(Value::String(text)) => Ok(text),
            None | Some(Value::Null) => Err(self.wrong_type(expression, &value, "text")),
            Some(other) => Ok(other.to_string()),
        }
    }
}

fn checked_pieces(text: &str) -> Vec<Piece<'_>> {
    pieces(text).expect("`describe` has accepted each template")
}
