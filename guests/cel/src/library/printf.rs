//! `'%s has %d'.format([name, count])`.

use super::strings::quote;
use super::{Function, MISMATCH, member, text_of};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};

const DEFAULT_PRECISION: usize = 6;

pub const FUNCTIONS: &[Function] = &[member("format", 2..=2, format)];

fn format(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::String(template), Value::List(values)] = arguments else {
        return MISMATCH;
    };
    let mut values = values.iter();
    let mut out = String::new();
    let mut rest = &**template;
    while let Some((before, clause)) = rest.split_once('%') {
        out.push_str(before);
        if let Some(after) = clause.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let (precision, verb, after) =
            read_clause(clause).ok_or(Error::plain("could not parse formatting clause"))?;
        let value = values
            .next()
            .ok_or(Error::plain("too few arguments for the formatting clauses"))?;
        if matches!(value, Value::List(_) | Value::Map(_)) {
            // One double in it may take 300 digits.
            meter.compare(value.size().saturating_mul(100))?;
        }
        let text = apply(verb, precision, value);
        let text =
            text.ok_or_else(|| Error::detailed("error during formatting", value.type_name()))?;
        meter.write(text.len())?;
        out.push_str(&text);
        rest = after;
    }
    out.push_str(rest);
    Ok(out.into())
}

/// The precision and the verb that follow a `%`, and the rest of the template.
fn read_clause(clause: &str) -> Option<(usize, char, &str)> {
    let mut precision = DEFAULT_PRECISION;
    let mut rest = clause;
    if let Some(digits) = clause.strip_prefix('.') {
        rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        precision = digits[..digits.len() - rest.len()]
            .parse::<u8>()
            .ok()?
            .into();
    }
    let verb = rest
        .chars()
        .next()
        .filter(|verb| "sdfeboxX".contains(*verb))?;
    Some((precision, verb, &rest[1..]))
}

/// None if the verb does not take the value's type.
fn apply(verb: char, precision: usize, value: &Value) -> Option<String> {
    match (verb, value) {
        ('s', _) => plain(value),
        ('f', _) => Some(fixed(as_double(value)?, precision)),
        ('e', _) => Some(scientific(as_double(value)?)),
        ('X', _) => apply('x', precision, value).map(|text| text.to_ascii_uppercase()),
        ('x', Value::String(text)) => Some(hex::encode(text.as_bytes())),
        ('x', Value::Bytes(bytes)) => Some(hex::encode(&bytes[..])),
        ('b', Value::Bool(value)) => Some(u8::from(*value).to_string()),
        (_, Value::Int(number @ ..0)) => Some(format!("-{}", integer(verb, number.unsigned_abs()))),
        (_, Value::Int(number)) => Some(integer(verb, number.unsigned_abs())),
        (_, Value::Uint(number)) => Some(integer(verb, *number)),
        _ => None,
    }
}

fn integer(verb: char, number: u64) -> String {
    match verb {
        'b' => format!("{number:b}"),
        'o' => format!("{number:o}"),
        'x' => format!("{number:x}"),
        _ => number.to_string(),
    }
}

fn as_double(value: &Value) -> Option<f64> {
    match value {
        Value::Double(number) => Some(*number),
        Value::String(text) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            text.parse().ok()
        }
        _ => None,
    }
}

/// The server writes numbers for a reader of American English: `1,234.50`.
fn fixed(number: f64, precision: usize) -> String {
    if !number.is_finite() {
        return number.to_string().replace("inf", "∞");
    }
    let mut text = format!("{:.precision$}", number.abs());
    let mut place = text.find('.').unwrap_or(text.len());
    while place > 3 {
        place -= 3;
        text.insert(place, ',');
    }
    if number < 0.0 {
        format!("-{text}")
    } else {
        text
    }
}

/// As the server writes it, whatever the precision: `1.500000×10⁰³`.
fn scientific(number: f64) -> String {
    let text = format!("{number:.DEFAULT_PRECISION$e}");
    let Some((digits, exponent)) = text.split_once('e') else {
        return fixed(number, 0);
    };
    let sign = if exponent.starts_with('-') { "⁻" } else { "" };
    let raised = |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize);
    let exponent = String::from_iter(
        format!("{:0>2}", exponent.trim_start_matches('-'))
            .chars()
            .filter_map(raised),
    );
    format!("{digits}×10{sign}{exponent}")
}

/// What `%s` gives.
fn plain(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some("null".into()),
        Value::Type(name) => Some(name.to_string()),
        Value::Bytes(bytes) => String::from_utf8(bytes.to_vec()).ok(),
        Value::List(items) => {
            let items: Vec<_> = items.iter().map(literal).collect::<Option<_>>()?;
            Some(format!("[{}]", items.join(", ")))
        }
        Value::Map(map) => {
            let mut entries = Vec::new();
            for (key, value) in map.iter() {
                entries.push((literal(&key.into())?, literal(value)?));
            }
            entries.sort();
            let entries =
                Vec::from_iter(entries.iter().map(|(key, value)| format!("{key}:{value}")));
            Some(format!("{{{}}}", entries.join(", ")))
        }
        Value::Opaque(_) => None,
        _ => text_of(value),
    }
}

/// How a value is written inside a list or a map.
fn literal(value: &Value) -> Option<String> {
    let text = plain(value)?;
    Some(match value {
        Value::String(_) => quote(&text),
        Value::Bytes(_) => format!("b{}", quote(&text)),
        Value::Double(number) if number.is_finite() => format!("{number:.DEFAULT_PRECISION$}"),
        Value::Double(_) => quote(&text),
        Value::Timestamp(_) => format!("timestamp({})", quote(&text)),
        Value::Duration(_) => format!("duration({})", quote(&text)),
        _ => text,
    })
}
