//! Semantic versions.

use std::cmp::Ordering;

use semver::Version;

use super::opaque::Typed;
use super::{Function, MISMATCH, global, member};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    global("semver", 1..=2, to_semver),
    global("isSemver", 1..=2, is_semver),
    member("major", 1..=1, |arguments, _| {
        part(arguments, |version| version.major)
    }),
    member("minor", 1..=1, |arguments, _| {
        part(arguments, |version| version.minor)
    }),
    member("patch", 1..=1, |arguments, _| {
        part(arguments, |version| version.patch)
    }),
    member("isLessThan", 2..=2, |arguments, _| {
        compare(arguments, |order| order.is_lt().into())
    }),
    member("isGreaterThan", 2..=2, |arguments, _| {
        compare(arguments, |order| order.is_gt().into())
    }),
    member("compareTo", 2..=2, |arguments, _| {
        compare(arguments, |order| Value::Int(order as i64))
    }),
];

/// The text of a version, normalized if a second argument asks for that.
fn spelling(arguments: &[Value]) -> Option<String> {
    match arguments {
        [Value::String(text)] | [Value::String(text), Value::Bool(false)] => Some(text.to_string()),
        [Value::String(text), Value::Bool(true)] => Some(normalized(text)),
        _ => None,
    }
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalized(text: &str) -> String {
    let mut parts = Vec::new();
    for part in text.strip_prefix('v').unwrap_or(text).splitn(3, '.') {
        let trimmed = part.trim_start_matches('0');
        let needs_zero =
            part == "0" || (part.len() > 1 && !trimmed.starts_with(|c: char| c.is_ascii_digit()));
        parts.push(if needs_zero {
            format!("0{trimmed}")
        } else {
            trimmed.into()
        });
    }
    parts.resize(3, "0".into());
    parts.join(".")
}

fn to_semver(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let Some(text) = spelling(arguments) else {
        return MISMATCH;
    };
    match Version::parse(&text) {
        Ok(version) => Ok(Typed::Semver(version).into_value(text.len())),
        Err(error) => Err(Error::detailed(
            "invalid semantic version",
            &error.to_string(),
        )),
    }
}

fn is_semver(arguments: &[Value], _: &mut Meter) -> Evaluated {
    spelling(arguments).map_or(MISMATCH, |text| Ok(Version::parse(&text).is_ok().into()))
}

fn part(arguments: &[Value], picked: fn(&Version) -> u64) -> Evaluated {
    match Typed::of(&arguments[0]) {
        Some(Typed::Semver(version)) => Ok(Value::Int(picked(version) as i64)),
        _ => MISMATCH,
    }
}

fn compare(arguments: &[Value], answer: fn(Ordering) -> Value) -> Evaluated {
    match (Typed::of(&arguments[0]), Typed::of(&arguments[1])) {
        (Some(Typed::Semver(left)), Some(Typed::Semver(right))) => {
            Ok(answer(left.cmp_precedence(right)))
        }
        _ => MISMATCH,
    }
}
