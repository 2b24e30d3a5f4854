//! Functions of optionals. `or`, `orValue`, `optMap` and `optFlatMap` are macros.

use super::{Function, MISMATCH, global, member};
use crate::budget::{Meter, bounded};
use crate::eval::Evaluated;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    global("optional.none", 0..=0, |_, _| Ok(Value::Optional(None))),
    global("optional.of", 1..=1, |arguments, _| {
        bounded(Value::optional(Some(arguments[0].clone())))
    }),
    global("optional.ofNonZeroValue", 1..=1, of_non_zero_value),
    global("optional.unwrap", 1..=1, unwrap),
    member("unwrapOpt", 1..=1, unwrap),
    member("hasValue", 1..=1, has_value),
    member("value", 1..=1, value),
    member("first", 1..=1, |arguments, _| {
        pick(arguments, <[Value]>::first)
    }),
    member("last", 1..=1, |arguments, _| {
        pick(arguments, <[Value]>::last)
    }),
];

fn of_non_zero_value(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let value = &arguments[0];
    let is_zero = match value {
        Value::Null => true,
        Value::Bool(value) => !value,
        Value::String(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        Value::Duration(duration) => duration.is_zero(),
        Value::Timestamp(time) => *time == super::time::EARLIEST,
        other => other.as_double() == Some(0.0),
    };
    if is_zero {
        Ok(Value::Optional(None))
    } else {
        bounded(Value::optional(Some(value.clone())))
    }
}

fn unwrap(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    meter.steps(items.len())?;
    let mut values = Vec::new();
    for item in items.iter() {
        let Value::Optional(value) = item else {
            return MISMATCH;
        };
        values.extend(value.as_deref().cloned());
    }
    Ok(values.into())
}

fn has_value(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Optional(value)] => Ok(value.is_some().into()),
        _ => MISMATCH,
    }
}

fn value(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Optional(Some(value))] => Ok(Value::clone(value)),
        [Value::Optional(None)] => Err(Error::plain("optional.none() dereference")),
        _ => MISMATCH,
    }
}

fn pick(arguments: &[Value], picked: fn(&[Value]) -> Option<&Value>) -> Evaluated {
    match arguments {
        [Value::List(items)] => Ok(Value::optional(picked(items).cloned())),
        _ => MISMATCH,
    }
}
