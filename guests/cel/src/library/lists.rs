//! Functions of lists.

use std::cmp::Ordering;
use std::mem::discriminant;

use super::{Function, MISMATCH, count, global, member};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::operators::{Operator, contains, equal};
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    member("isSorted", 1..=1, is_sorted),
    member("sum", 1..=1, sum),
    member("min", 1..=1, |arguments, meter| {
        extreme(arguments, Ordering::Less, meter)
    }),
    member("max", 1..=1, |arguments, meter| {
        extreme(arguments, Ordering::Greater, meter)
    }),
    member("indexOf", 2..=2, index_of),
    member("lastIndexOf", 2..=2, last_index_of),
    global("lists.range", 1..=1, range),
    member("distinct", 1..=1, distinct),
    member("flatten", 1..=2, flatten),
    member("reverse", 1..=1, reverse),
    member("slice", 3..=3, slice),
    member("sort", 1..=1, sort),
];

fn is_sorted(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    for pair in items.windows(2) {
        if Operator::Less.order(&pair[0], &pair[1], meter)?.is_gt() {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn sum(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    meter.compare(items.len() as u64)?;
    let mut total = match items.first() {
        None => return Ok(Value::Int(0)),
        Some(first @ (Value::Int(_) | Value::Uint(_) | Value::Double(_) | Value::Duration(_))) => {
            first.clone()
        }
        Some(_) => return MISMATCH,
    };
    for item in &items[1..] {
        total = Operator::Add.apply(&total, item, meter)?;
    }
    Ok(total)
}

fn extreme(arguments: &[Value], wanted: Ordering, meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    let empty = if wanted.is_lt() {
        "min called on empty list"
    } else {
        "max called on empty list"
    };
    let mut best = items.first().ok_or(Error::plain(empty))?;
    for item in items.iter() {
        if Operator::Less.order(item, best, meter)? == wanted {
            best = item;
        }
    }
    Ok(best.clone())
}

fn index_of(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    match arguments {
        [Value::List(items), wanted] => find(items.iter().enumerate(), wanted, meter),
        _ => MISMATCH,
    }
}

fn last_index_of(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    match arguments {
        [Value::List(items), wanted] => find(items.iter().enumerate().rev(), wanted, meter),
        _ => MISMATCH,
    }
}

fn find<'v>(
    items: impl Iterator<Item = (usize, &'v Value)>,
    wanted: &Value,
    meter: &mut Meter,
) -> Evaluated {
    for (index, item) in items {
        if equal(item, wanted, meter)? {
            return Ok(count(index));
        }
    }
    Ok(Value::Int(-1))
}

fn range(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::Int(end)] = arguments else {
        return MISMATCH;
    };
    meter.steps(usize::try_from(*end.max(&0)).unwrap_or(usize::MAX))?;
    Ok(Value::List((0..*end).map(Value::Int).collect()))
}

fn distinct(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    meter.steps(items.len())?;
    let mut kept = Vec::new();
    for item in items.iter() {
        if !contains(&kept, item, meter)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn flatten(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let (items, depth) = match arguments {
        [Value::List(items)] => (items, 1),
        [Value::List(_), Value::Int(..0)] => {
            return Err(Error::plain("level must be non-negative"));
        }
        [Value::List(items), Value::Int(depth)] => (items, *depth),
        _ => return MISMATCH,
    };
    let mut flat = Vec::new();
    flatten_into(&mut flat, items, depth, meter)?;
    Ok(flat.into())
}

fn flatten_into(
    flat: &mut Vec<Value>,
    items: &[Value],
    depth: i64,
    meter: &mut Meter,
) -> Result<(), Error> {
    meter.steps(items.len())?;
    for item in items {
        match item {
            Value::List(inner) if depth > 0 => flatten_into(flat, inner, depth - 1, meter)?,
            other => flat.push(other.clone()),
        }
    }
    Ok(())
}

fn reverse(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    meter.steps(items.len())?;
    Ok(Value::List(items.iter().rev().cloned().collect()))
}

fn slice(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items), Value::Int(start), Value::Int(end)] = arguments else {
        return MISMATCH;
    };
    let part = match (usize::try_from(*start), usize::try_from(*end)) {
        (Ok(start), Ok(end)) => items.get(start..end),
        _ => None,
    };
    let part = part
        .ok_or_else(|| Error::detailed("cannot slice", &format!("start: {start}, end: {end}")))?;
    meter.steps(part.len())?;
    Ok(part.to_vec().into())
}

fn sort(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::List(items)] = arguments else {
        return MISMATCH;
    };
    meter.steps(items.len())?;
    sorted_by_key(
        items
            .iter()
            .map(|item| (item.clone(), item.clone()))
            .collect(),
        meter,
    )
}

/// The items in the order of their keys, which must be of one type that has an order.
pub fn sorted_by_key(mut keyed: Vec<(Value, Value)>, meter: &mut Meter) -> Evaluated {
    let comparisons = u64::from(keyed.len().max(2).ilog2());
    for (key, _) in &keyed {
        meter.compare(key.size() * comparisons)?;
        if discriminant(key) != discriminant(&keyed[0].0) {
            return Err(Error::plain("list elements must have the same type"));
        }
        if key.order(key).is_none() {
            return Err(Error::plain("list elements must be comparable"));
        }
    }
    keyed.sort_by(|left, right| left.0.order(&right.0).unwrap_or(Ordering::Equal));
    Ok(Value::List(
        keyed.into_iter().map(|(_, item)| item).collect(),
    ))
}
