//! Finds places in an expression's text, for those who embed expressions.

use super::lexer::{self, Token};
use super::literals::between_quotes;
use crate::error::position;

/// The length of a pair of triple quotes.
const TRIPLE_QUOTES: usize = 6;

/// The line and column at which the expression `text` first has `variable.field`, or else `variable`.
pub fn position_of_field(text: &str, variable: &str, field: &str) -> (usize, usize) {
    let tokens = lexer::tokens(text).unwrap_or_default();
    let mut uses = (0..tokens.len()).filter(|index| tokens[*index].1 == Token::Word(variable));
    let is_before_field = |index: &usize| {
        let mut after = tokens[index + 1..].iter().map(|(_, token)| token);
        match after.find(|token| !matches!(token, Token::Mark('.' | '?' | '['))) {
            Some(Token::Word(name) | Token::QuotedField(name)) => *name == field,
            Some(Token::Literal(key)) => key.as_str() == Some(field),
            _ => false,
        }
    };
    let found = uses.clone().find(is_before_field).or(uses.next());
    position(text, found.map_or(0, |index| tokens[index].0))
}

/// The offset of the `}` that ends the expression with which `text` starts.
///
/// A lone quote that its line does not close is passed over. It is in a comment, or for the parser to report.
pub fn closing_brace(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut offset = 0;
    loop {
        match bytes.get(offset)? {
            b'{' => depth += 1,
            b'}' if depth == 0 => return Some(offset),
            b'}' => depth -= 1,
            b'"' | b'\'' => {
                let is_raw = text[..offset].ends_with(['r', 'R']);
                if let Some((inside, length)) = between_quotes(&text[offset..], is_raw)
                    && (length == inside.len() + TRIPLE_QUOTES || !inside.contains('\n'))
                {
                    offset += length;
                    continue;
                }
            }
            _ => {}
        }
        offset += 1;
    }
}
