//! Finds places in an expression's text, for those who embed expressions.

use super::lexer::{self, Token};
use super::literals::between_quotes;
use crate::CompileError;
use crate::error::position;

/// The length of a pair of triple quotes.
const TRIPLE_QUOTES: usize = 6;

/// The last word of each function that a Kubernetes 1.34 server refuses in a new expression.
const UNSERVED_FUNCTIONS: [&str; 11] = [
    "bind", "decode", "distinct", "encode", "flatten", "range", "reverse", "sha256", "slice",
    "sort", "sortBy",
];

/// One place at which an expression names a declared variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    /// The variable's name.
    pub variable: String,
    /// Where that starts in the text.
    pub offset: usize,
    /// In `variable.field`, the field's name and where that starts.
    pub field: Option<(String, usize)>,
}

/// Each use of one of `variables` in the expression `text`, in order. A macro's variable of the same name is none.
pub fn uses(text: &str, variables: &[&str]) -> Result<Vec<Use>, CompileError> {
    let is_declared = |name: &str| variables.contains(&name);
    let (_, parser) = super::read(text, &is_declared)?;
    let mut uses = Vec::new();
    for index in parser.uses {
        let [(offset, Token::Word(variable)), after @ ..] = &parser.tokens[index..] else {
            continue;
        };
        let field = match after {
            [_, _, (_, Token::Mark('(')), ..] => None,
            [(_, Token::Mark('.')), (offset, Token::Word(name)), ..] => {
                Some((name.to_string(), *offset))
            }
            _ => None,
        };
        uses.push(Use {
            variable: variable.to_string(),
            offset: *offset,
            field,
        });
    }
    Ok(uses)
}

/// The first function that the expression `text` calls, and that an API server lacks.
pub fn function_that_servers_lack(text: &str) -> Option<&'static str> {
    let tokens = lexer::tokens(text).unwrap_or_default();
    tokens.windows(2).find_map(|pair| match pair {
        [(_, Token::Word(name)), (_, Token::Mark('('))] => {
            UNSERVED_FUNCTIONS.into_iter().find(|own| own == name)
        }
        _ => None,
    })
}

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
