//! Functions of strings. An index counts characters, not bytes.

use super::{Function, MISMATCH, count, global, member, string_list};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    member("contains", 2..=2, |arguments, _| {
        test(arguments, |text, part| text.contains(part))
    }),
    member("startsWith", 2..=2, |arguments, _| {
        test(arguments, |text, part| text.starts_with(part))
    }),
    member("endsWith", 2..=2, |arguments, _| {
        test(arguments, |text, part| text.ends_with(part))
    }),
    member("lowerAscii", 1..=1, |arguments, _| {
        change(arguments, str::to_ascii_lowercase)
    }),
    member("upperAscii", 1..=1, |arguments, _| {
        change(arguments, str::to_ascii_uppercase)
    }),
    member("trim", 1..=1, |arguments, _| {
        change(arguments, |text| text.trim().into())
    }),
    global("strings.quote", 1..=1, |arguments, _| {
        change(arguments, quote)
    }),
    member("charAt", 2..=2, char_at),
    member("indexOf", 2..=3, index_of),
    member("lastIndexOf", 2..=3, last_index_of),
    member("substring", 2..=3, substring),
    member("replace", 3..=4, replace),
    member("split", 2..=3, split),
    member("join", 1..=2, join),
];

fn test(arguments: &[Value], holds: fn(&str, &str) -> bool) -> Evaluated {
    match arguments {
        [Value::String(text), Value::String(part)] => Ok(holds(text, part).into()),
        _ => MISMATCH,
    }
}

fn change(arguments: &[Value], changed: fn(&str) -> String) -> Evaluated {
    match arguments {
        [Value::String(text)] => Ok(changed(text).into()),
        _ => MISMATCH,
    }
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '\x07' => quoted.push_str("\\a"),
            '\x08' => quoted.push_str("\\b"),
            '\x0b' => quoted.push_str("\\v"),
            '\x0c' => quoted.push_str("\\f"),
            '\n' | '\r' | '\t' | '\\' | '"' => quoted.extend(character.escape_default()),
            other => quoted.push(other),
        }
    }
    quoted.push('"');
    quoted
}

/// The byte at which the character `index` starts. The end of the text has an index too.
fn offset_of(text: &str, index: i64) -> Result<usize, Error> {
    let mut offsets = text
        .char_indices()
        .map(|(offset, _)| offset)
        .chain([text.len()]);
    let offset = usize::try_from(index)
        .ok()
        .and_then(|index| offsets.nth(index));
    offset.ok_or_else(|| Error::detailed("index out of range", &index.to_string()))
}

fn index_at(text: &str, offset: Option<usize>) -> Value {
    offset.map_or(Value::Int(-1), |offset| {
        count(text[..offset].chars().count())
    })
}

fn char_at(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let [Value::String(text), Value::Int(index)] = arguments else {
        return MISMATCH;
    };
    let rest = &text[offset_of(text, *index)?..];
    Ok(String::from_iter(rest.chars().next()).into())
}

fn index_of(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::String(text), Value::String(part)] => Ok(index_at(text, text.find(&**part))),
        [Value::String(text), Value::String(part), Value::Int(from)]
            if is_past_end(text, *from) =>
        {
            Ok(found_past_end(part, *from))
        }
        [Value::String(text), Value::String(part), Value::Int(from)] => {
            let start = offset_of(text, *from)?;
            Ok(index_at(
                text,
                text[start..].find(&**part).map(|offset| start + offset),
            ))
        }
        _ => MISMATCH,
    }
}

fn last_index_of(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::String(text), Value::String(part)] => Ok(index_at(text, text.rfind(&**part))),
        [Value::String(text), Value::String(part), Value::Int(from)]
            if is_past_end(text, *from) =>
        {
            Ok(found_past_end(part, *from))
        }
        [Value::String(text), Value::String(part), Value::Int(from)] => {
            let end = text.floor_char_boundary(offset_of(text, *from)? + part.len());
            Ok(index_at(text, text[..end].rfind(&**part)))
        }
        _ => MISMATCH,
    }
}

fn is_past_end(text: &str, index: i64) -> bool {
    index >= text.chars().count() as i64
}

/// From past the end, the server finds the empty string right there, and nothing else in either direction.
fn found_past_end(part: &str, index: i64) -> Value {
    Value::Int(if part.is_empty() { index } else { -1 })
}

fn substring(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::String(text), Value::Int(start)] => Ok(text[offset_of(text, *start)?..].into()),
        [Value::String(_), Value::Int(start), Value::Int(end)] if start > end => {
            Err(Error::detailed(
                "invalid substring range",
                &format!("start: {start}, end: {end}"),
            ))
        }
        [Value::String(text), Value::Int(start), Value::Int(end)] => {
            Ok(text[offset_of(text, *start)?..offset_of(text, *end)?].into())
        }
        _ => MISMATCH,
    }
}

/// Reads a last argument that limits a count. If it is negative or left out, there is no limit.
pub fn limit(rest: &[Value]) -> Option<usize> {
    match rest {
        [] => Some(usize::MAX),
        [Value::Int(limit)] => Some(usize::try_from(*limit).unwrap_or(usize::MAX)),
        _ => None,
    }
}

fn replace(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [
        Value::String(text),
        Value::String(old),
        Value::String(new),
        rest @ ..,
    ] = arguments
    else {
        return MISMATCH;
    };
    let Some(limit) = limit(rest) else {
        return MISMATCH;
    };
    let matches = text.matches(&**old).take(limit).count();
    meter.write(matches.saturating_mul(new.len().max(1)))?;
    Ok(text.replacen(&**old, new, limit).into())
}

fn split(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::String(text), Value::String(separator), rest @ ..] = arguments else {
        return MISMATCH;
    };
    let Some(limit) = limit(rest) else {
        return MISMATCH;
    };
    if !separator.is_empty() {
        return string_list(text.splitn(limit, &**separator), meter);
    }
    let characters =
        text.char_indices()
            .take(limit)
            .enumerate()
            .map(|(index, (offset, character))| {
                let is_last = index + 1 == limit;
                if is_last {
                    &text[offset..]
                } else {
                    &text[offset..offset + character.len_utf8()]
                }
            });
    string_list(characters, meter)
}

fn join(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let (items, separator) = match arguments {
        [Value::List(items)] => (items, ""),
        [Value::List(items), Value::String(separator)] => (items, &**separator),
        _ => return MISMATCH,
    };
    let mut texts = Vec::new();
    for item in items.iter() {
        let Value::String(text) = item else {
            return MISMATCH;
        };
        meter.write(1 + text.len() + separator.len())?;
        texts.push(&**text);
    }
    Ok(texts.join(separator).into())
}
