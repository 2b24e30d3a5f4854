//! Quantities.

use std::cmp::Ordering;

use super::opaque::Typed;
use super::{Function, MISMATCH, global, member};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};
use trimtab_conventions::quantity::{Amount, amount};

const NANO: i128 = 1_000_000_000;

pub const FUNCTIONS: &[Function] = &[
    global("quantity", 1..=1, to_quantity),
    global("isQuantity", 1..=1, is_quantity),
    // Kubernetes documents this as a member, and declares it as a global.
    global("sign", 1..=1, |arguments, _| {
        read(arguments, |amount| {
            Ok(Value::Int(amount.nanos.signum() as i64))
        })
    }),
    member("isInteger", 1..=1, |arguments, _| {
        read(arguments, |amount| Ok(as_integer(amount).is_ok().into()))
    }),
    member("asInteger", 1..=1, |arguments, _| {
        read(arguments, as_integer)
    }),
    member("asApproximateFloat", 1..=1, |arguments, _| {
        read(arguments, as_double)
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
    member("add", 2..=2, |arguments, _| {
        calculate(arguments, i128::checked_add)
    }),
    member("sub", 2..=2, |arguments, _| {
        calculate(arguments, i128::checked_sub)
    }),
];

fn amount_of(value: &Value) -> Option<Amount> {
    match Typed::of(value)? {
        Typed::Quantity(amount) => Some(*amount),
        _ => None,
    }
}

fn to_quantity(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let [Value::String(text)] = arguments else {
        return MISMATCH;
    };
    match amount(text) {
        Some(amount) => Ok(Typed::Quantity(amount).into_value(0)),
        None => Err(Error::plain(
            "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
        )),
    }
}

fn is_quantity(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::String(text)] => Ok(amount(text).is_some().into()),
        _ => MISMATCH,
    }
}

fn read(arguments: &[Value], answer: fn(Amount) -> Evaluated) -> Evaluated {
    amount_of(&arguments[0]).map_or(MISMATCH, answer)
}

fn as_integer(amount: Amount) -> Evaluated {
    match i64::try_from(amount.nanos / NANO) {
        Ok(whole) if amount.is_held_whole => Ok(Value::Int(whole)),
        _ => Err(Error::plain("cannot convert value to integer")),
    }
}

fn as_double(amount: Amount) -> Evaluated {
    let whole = (amount.nanos / NANO) as f64;
    let fraction = (amount.nanos % NANO) as f64 / NANO as f64;
    Ok(Value::Double(whole + fraction))
}

fn compare(arguments: &[Value], answer: fn(Ordering) -> Value) -> Evaluated {
    match (amount_of(&arguments[0]), amount_of(&arguments[1])) {
        (Some(left), Some(right)) => Ok(answer(left.nanos.cmp(&right.nanos))),
        _ => MISMATCH,
    }
}

fn calculate(arguments: &[Value], operation: fn(i128, i128) -> Option<i128>) -> Evaluated {
    let right = match &arguments[1] {
        Value::Int(whole) => Some(Amount {
            nanos: i128::from(*whole) * NANO,
            is_held_whole: true,
        }),
        other => amount_of(other),
    };
    let (Some(left), Some(right)) = (amount_of(&arguments[0]), right) else {
        return MISMATCH;
    };
    let nanos = operation(left.nanos, right.nanos).ok_or(Error::plain("quantity overflow"))?;
    let is_held_whole = left.is_held_whole && right.is_held_whole;
    Ok(Typed::Quantity(Amount {
        nanos,
        is_held_whole,
    })
    .into_value(0))
}
