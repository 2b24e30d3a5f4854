//! What a plain scalar means.

use serde_json::Value;

/// The value of an unquoted scalar, or none if it is a string.
pub(super) fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c)) => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ if text.starts_with('.') => float(text),
        _ => None,
    }
}

/// Infinity and not-a-number, which JSON cannot hold.
pub(super) fn is_not_finite(text: &str) -> bool {
    matches!(
        text.trim_start_matches(['+', '-']),
        ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN"
    )
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    let value = if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    };
    Some(i64::try_from(value).map_or_else(|_| number(value as f64), Value::from))
}

fn float(text: &str) -> Option<Value> {
    let numeric = text
        .chars()
        .all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    text.parse::<f64>()
        .ok()
        .filter(|float| numeric && float.is_finite())
        .map(number)
}

/// A float as it is after a trip through Go's JSON, where `1.0` becomes `1`.
pub fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < 9e18 {
        (float as i64).into()
    } else {
        float.into()
    }
}
