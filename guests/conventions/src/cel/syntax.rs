//! Parses an expression with the `cel` crate, and adds what its Pratt parser lacks: a limit on the depth
//! of chains, and the places of names.
//!
//! Its other parser has both, but takes over ten times as long, which a module pays in every decision.

use cel::IdedExpr;
use cel::parser::PrattParser;

use super::{Cause, CompileError};

const MAX_BYTES: usize = 100_000;

/// How deep brackets may nest.
const MAX_BRACKETS: usize = 96;

/// How deep the tree may be. Parsing, evaluating and dropping it all recurse.
const MAX_DEPTH: usize = 250;

pub fn parse(text: &str) -> Result<IdedExpr, CompileError> {
    if text.len() > MAX_BYTES {
        return Err(error_at(
            text,
            0,
            Cause::Limit(format!("it is longer than {MAX_BYTES} bytes")),
        ));
    }
    check_depth(text)?;
    let parser = PrattParser::new()
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true);
    parser
        .max_recursion_depth(MAX_BRACKETS as u16 + 1)
        .parse(text)
        .map_err(|errors| {
            let first = errors
                .errors
                .iter()
                .find(|error| error.pos.0 > 0)
                .or(errors.errors.first());
            let (line, column) = first.map_or((1, 1), |error| error.pos);
            let message = first.map_or("bad syntax", |error| {
                error.msg.trim_start_matches("Syntax error: ")
            });
            CompileError {
                line: line.max(1) as usize,
                column: column.max(1) as usize,
                cause: Cause::Syntax(message.into()),
            }
        })
}

/// An error at the use of `name` that has `earlier` uses before it, as a function or else as a variable.
pub fn error_at_name(
    text: &str,
    name: &str,
    is_call: bool,
    earlier: usize,
    cause: Cause,
) -> CompileError {
    let tokens = tokens(text);
    let mut uses = Vec::new();
    for (index, (offset, token)) in tokens.iter().enumerate() {
        let is_called = tokens.get(index + 1).is_some_and(|next| next.1 == "(");
        let is_field = matches!(tokens[..index], [.., (_, ".")] | [.., (_, "."), (_, "?")]);
        if *token == name && is_called == is_call && (is_call || !is_field) {
            uses.push(*offset);
        }
    }
    error_at(
        text,
        uses.get(earlier).or(uses.last()).copied().unwrap_or(0),
        cause,
    )
}

/// The line and column at which the expression `text` first has `variable.field`, or else `variable`.
pub fn position_of_field(text: &str, variable: &str, field: &str) -> (usize, usize) {
    let mut uses = tokens(text);
    uses.retain(|(_, token)| *token == variable);
    let is_followed_by_field = |(offset, _): &&(usize, &str)| {
        let rest =
            text[offset + variable.len()..].trim_start_matches(['.', '?', '[', '\'', '"', '`']);
        let after = rest.strip_prefix(field);
        after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
    };
    let found = uses.iter().find(is_followed_by_field).or(uses.first());
    position(text, found.map_or(0, |(offset, _)| *offset))
}

/// The offset of the `}` that ends the expression with which `text` starts.
pub fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut offset = 0;
    while let Some(found) = text[offset..].find(['{', '}', '"', '\'']) {
        offset += found;
        match text.as_bytes()[offset] {
            b'{' => depth += 1,
            b'}' if depth == 0 => return Some(offset),
            b'}' => depth -= 1,
            _ => {
                let is_raw = text[..offset].ends_with(['r', 'R']);
                offset = text.len() - after_string(&text[offset..], is_raw).len();
                continue;
            }
        }
        offset += 1;
    }
    None
}

fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..offset];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    (line, column)
}

fn error_at(text: &str, offset: usize, cause: Cause) -> CompileError {
    let (line, column) = position(text, offset);
    CompileError {
        line,
        column,
        cause,
    }
}

/// What is known so far of the depth of the tree between a pair of brackets.
#[derive(Default)]
struct Level {
    /// The operators, dots and brackets in the current term. Each may put what came before it a level down.
    links: usize,
    /// The depth of the deepest brackets in the current term.
    inner: usize,
    /// The depth of the deepest term that has ended.
    deepest: usize,
    /// Each `?` nests all that follows it, up to the next comma.
    conditionals: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.conditionals + self.deepest.max(self.links + self.inner)
    }

    fn end_term(&mut self) {
        self.deepest = self.deepest.max(self.links + self.inner);
        self.links = 0;
        self.inner = 0;
    }
}

/// Refuses text whose tree could be too deep, before the parser builds that tree.
fn check_depth(text: &str) -> Result<(), CompileError> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut previous = "";
    for (offset, token) in tokens(text) {
        match token {
            "(" | "[" | "{" => {
                level.links += 1;
                outer.push(std::mem::take(&mut level));
            }
            ")" | "]" | "}" => {
                let depth = level.depth();
                level = outer.pop().unwrap_or(level);
                level.inner = level.inner.max(depth);
            }
            "," => {
                level = Level {
                    deepest: level.depth(),
                    ..Level::default()
                }
            }
            "?" if matches!(previous, "." | "[" | "{" | ",") => {}
            "?" => level.conditionals += 1,
            // The parser balances a chain of `&&` or of `||`, so its length hardly counts.
            "&" | "|" | ":" => level.end_term(),
            "." | "+" | "-" | "*" | "/" | "%" | "<" | ">" | "=" | "!" | "in" => level.links += 1,
            _ => {}
        }
        if outer.len() > MAX_BRACKETS || level.depth() > MAX_DEPTH {
            return Err(error_at(
                text,
                offset,
                Cause::Limit("it is nested too deeply".into()),
            ));
        }
        previous = token;
    }
    Ok(())
}

/// The words and single marks of `text` with their offsets, without strings and comments.
fn tokens(text: &str) -> Vec<(usize, &str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut tokens: Vec<(usize, &str)> = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n');
        } else if matches!(first, '"' | '\'' | '`') {
            let prefix = tokens
                .last()
                .filter(|(start, word)| start + word.len() == offset);
            let is_raw = prefix.is_some_and(|(_, word)| {
                ["r", "br", "rb"]
                    .iter()
                    .any(|raw| word.eq_ignore_ascii_case(raw))
            });
            rest = after_string(rest, is_raw);
        } else {
            let word = rest.len() - rest.trim_start_matches(is_word).len();
            let (token, after) = rest.split_at(word.max(first.len_utf8()));
            if !first.is_whitespace() {
                tokens.push((offset, token));
            }
            rest = after;
        }
    }
    tokens
}

/// What follows the string that `text` starts with. If it is not closed, that is all but its quote.
fn after_string(text: &str, is_raw: bool) -> &str {
    let is_triple = text.starts_with("'''") || text.starts_with("\"\"\"");
    let (quote, inside) = text.split_at(if is_triple { 3 } else { 1 });
    let mut characters = inside.chars();
    loop {
        if let Some(after) = characters.as_str().strip_prefix(quote) {
            return after;
        }
        match characters.next() {
            Some('\\') if !is_raw => _ = characters.next(),
            Some('\n') if !is_triple => return inside,
            Some(_) => {}
            None => return inside,
        }
    }
}
