//! Splits an expression into tokens.

use super::literals;
use crate::operators::Operator;
use crate::{Cause, CompileError, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A name, or a reserved word. A field may be called by either.
    Word(&'a str),
    /// What stands between backticks.
    QuotedField(&'a str),
    /// An `int` without its sign, on which it depends whether that fits.
    Digits(u64),
    /// Any other literal.
    Literal(Value),
    /// A binary operator. `-` is one wherever it stands.
    Operator(Operator),
    And,
    Or,
    /// A bracket, or one of `.,:?!`.
    Mark(char),
    End,
}

/// The tokens of `text`, each with its offset. The last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, CompileError> {
    let mut tokens = Vec::new();
    let mut rest = skip_blanks(text);
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let (token, length) = first_token(rest)
            .map_err(|flaw| CompileError::at(text, offset, Cause::Syntax(flaw.into())))?;
        tokens.push((offset, token));
        rest = skip_blanks(&rest[length..]);
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

/// A token and its length, or what is wrong with it.
pub type Scanned<'a> = Result<(Token<'a>, usize), &'static str>;

/// How many bytes at the start of `text` are `wanted`.
pub fn span(text: &str, wanted: impl Fn(&u8) -> bool) -> usize {
    text.bytes().take_while(wanted).count()
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        if !text.starts_with("//") {
            return text;
        }
        text = &text[span(text, |byte| *byte != b'\n')..];
    }
}

fn first_token(text: &str) -> Scanned<'_> {
    let operator = |operator, length| Ok((Token::Operator(operator), length));
    match text.as_bytes() {
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => word(text),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => literals::number(text),
        [b'"' | b'\'', ..] => literals::quoted(text, 0),
        [b'`', ..] => quoted_field(&text[1..]),
        [b'&', b'&', ..] => Ok((Token::And, 2)),
        [b'|', b'|', ..] => Ok((Token::Or, 2)),
        [b'=', b'=', ..] => operator(Operator::Equal, 2),
        [b'!', b'=', ..] => operator(Operator::NotEqual, 2),
        [b'<', b'=', ..] => operator(Operator::LessOrEqual, 2),
        [b'>', b'=', ..] => operator(Operator::GreaterOrEqual, 2),
        [b'<', ..] => operator(Operator::Less, 1),
        [b'>', ..] => operator(Operator::Greater, 1),
        [b'+', ..] => operator(Operator::Add, 1),
        [b'-', ..] => operator(Operator::Subtract, 1),
        [b'*', ..] => operator(Operator::Multiply, 1),
        [b'/', ..] => operator(Operator::Divide, 1),
        [b'%', ..] => operator(Operator::Modulo, 1),
        [b'=', ..] => Err("`=` is no operator; write `==`"),
        [b'&', ..] => Err("`&` is no operator; write `&&`"),
        [b'|', ..] => Err("`|` is no operator; write `||`"),
        [mark, ..] if b".()[]{},:?!".contains(mark) => Ok((Token::Mark(char::from(*mark)), 1)),
        _ => Err("unexpected character"),
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn word(text: &str) -> Scanned<'_> {
    let (word, rest) = text.split_at(span(text, is_in_word));
    let is_before_quote = matches!(rest.as_bytes(), [b'"' | b'\'', ..]);
    if is_before_quote && matches!(&*word.to_ascii_lowercase(), "r" | "b" | "br" | "rb") {
        return literals::quoted(text, word.len());
    }
    let token = match word {
        "true" => Token::Literal(Value::Bool(true)),
        "false" => Token::Literal(Value::Bool(false)),
        "null" => Token::Literal(Value::Null),
        "in" => Token::Operator(Operator::In),
        _ => Token::Word(word),
    };
    Ok((token, word.len()))
}

/// `text` is what follows the first backtick.
fn quoted_field(text: &str) -> Scanned<'_> {
    let length = span(text, |byte| is_in_word(byte) || b".-/ ".contains(byte));
    if length == 0 || !text[length..].starts_with('`') {
        return Err("a field in backticks is made of letters, digits, spaces and `_.-/`");
    }
    Ok((Token::QuotedField(&text[..length]), length + 2))
}
