//! Reads numbers, strings and bytes.

use super::lexer::{Scanned, Token, span};
use crate::Value;

pub const OUT_OF_RANGE: &str = "the number is out of range";
const BAD_ESCAPE: &str = "the string has an invalid escape sequence";

/// The number with which `text` starts.
pub fn number(text: &str) -> Scanned<'_> {
    if let [b'0', b'x' | b'X', digit, ..] = text.as_bytes()
        && digit.is_ascii_hexdigit()
    {
        let (token, length) = integer(&text[2..], 16)?;
        return Ok((token, length + 2));
    }

    let after_digits = |start: usize| start + span(&text[start..], u8::is_ascii_digit);
    let whole = after_digits(0);
    let mut end = whole;
    if let [b'.', b'0'..=b'9', ..] = text.as_bytes()[end..] {
        end = after_digits(end + 1);
    }
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
        text.as_bytes()[end..]
    {
        end = after_digits(end + 2);
    }
    if end == whole {
        return integer(text, 10);
    }
    match text[..end].parse::<f64>() {
        Ok(number) if number.is_finite() => Ok((Token::Literal(Value::Double(number)), end)),
        _ => Err(OUT_OF_RANGE),
    }
}

fn integer(text: &str, radix: u32) -> Scanned<'_> {
    let length = span(text, |byte| char::from(*byte).is_digit(radix));
    let number = u64::from_str_radix(&text[..length], radix).map_err(|_| OUT_OF_RANGE)?;
    match text.as_bytes().get(length) {
        Some(b'u' | b'U') => Ok((Token::Literal(Value::Uint(number)), length + 1)),
        _ => Ok((Token::Digits(number), length)),
    }
}

/// The string or bytes with which `text` starts. Its quote comes after a prefix such as `r`.
pub fn quoted(text: &str, prefix_length: usize) -> Scanned<'_> {
    let (prefix, rest) = text.split_at(prefix_length);
    let is_raw = prefix.contains(['r', 'R']);
    let is_bytes = prefix.contains(['b', 'B']);
    let (inside, length) = between_quotes(rest, is_raw).ok_or("the string is never closed")?;

    let mut bytes = Vec::with_capacity(inside.len());
    let mut rest = inside.as_bytes();
    loop {
        rest = match rest {
            [] => break,
            [b'\\', after @ ..] if !is_raw => {
                unescape(after, is_bytes, &mut bytes).ok_or(BAD_ESCAPE)?
            }
            // A line ends alike in a file from any system.
            [b'\r', b'\n', after @ ..] | [b'\r', after @ ..] => {
                bytes.push(b'\n');
                after
            }
            [byte, after @ ..] => {
                bytes.push(*byte);
                after
            }
        };
    }
    let value = if is_bytes {
        Value::Bytes(bytes.into())
    } else {
        str::from_utf8(&bytes).map_err(|_| BAD_ESCAPE)?.into()
    };
    Ok((Token::Literal(value), prefix_length + length))
}

/// What the quotes at the start of `text` hold, and the length of that with them. None if they never close.
///
/// The server allows a line break only between triple quotes. A stored policy may have one between any.
pub fn between_quotes(text: &str, is_raw: bool) -> Option<(&str, usize)> {
    let bytes = text.as_bytes();
    let is_triple = matches!(bytes, [b'\'', b'\'', b'\'', ..] | [b'"', b'"', b'"', ..]);
    let quote = &bytes[..if is_triple { 3 } else { 1 }];
    let mut end = quote.len();
    loop {
        match *bytes.get(end)? {
            b'\\' if !is_raw => end += 2,
            byte if byte == quote[0] && bytes[end..].starts_with(quote) => {
                return Some((&text[quote.len()..end], end + quote.len()));
            }
            _ => end += 1,
        }
    }
}

/// Adds to `out` what the escape after a backslash means, and gives the rest of `text`.
///
/// A number is one byte in bytes, and a code point in a string.
fn unescape<'t>(text: &'t [u8], is_bytes: bool, out: &mut Vec<u8>) -> Option<&'t [u8]> {
    let (letter, after) = text.split_first()?;
    let (code, rest) = match letter {
        b'a' => (0x07, after),
        b'b' => (0x08, after),
        b't' => (0x09, after),
        b'n' => (0x0a, after),
        b'v' => (0x0b, after),
        b'f' => (0x0c, after),
        b'r' => (0x0d, after),
        b'\\' | b'\'' | b'"' | b'`' | b'?' => (u32::from(*letter), after),
        b'0'..=b'3' => digits(text, 3, 8)?,
        b'x' | b'X' => digits(after, 2, 16)?,
        b'u' if !is_bytes => digits(after, 4, 16)?,
        b'U' if !is_bytes => digits(after, 8, 16)?,
        _ => return None,
    };
    if is_bytes {
        out.push(u8::try_from(code).ok()?);
    } else {
        out.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
    }
    Some(rest)
}

/// The number in the first `count` bytes of `text`, and the rest.
fn digits(text: &[u8], count: usize, radix: u32) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.split_at_checked(count)?;
    let mut number = 0;
    for digit in digits {
        number = number * radix + char::from(*digit).to_digit(radix)?;
    }
    Some((number, rest))
}
