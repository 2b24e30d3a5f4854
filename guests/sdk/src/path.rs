//! Field paths as config spells them: `spec.nodeSets`, `spec.ports.0`, `spec.labels["a.b/c"]`.

use serde_json::Value;

use crate::{Error, Result};

/// The steps of `path`.
pub fn parse(path: &str) -> Result<Vec<&str>> {
    let (mut steps, mut rest) = (Vec::new(), path);
    loop {
        let step = match rest.strip_prefix("[\"") {
            Some(quoted) => quoted.split_once("\"]"),
            None => Some(rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))
                .filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace)),
        };
        let (name, after) = step.ok_or_else(|| {
            Error::new(format!("`{path}` is not a field path such as `spec.a.b`"))
        })?;
        steps.push(name);
        if after.is_empty() {
            return Ok(steps);
        }
        rest = after.strip_prefix('.').unwrap_or(after);
    }
}

/// The value at `path`. A `null` counts as missing, as it does for the server.
pub fn get<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, name: &str| match value {
        Value::Array(items) => items.get(name.parse::<usize>().ok()?),
        _ => value.get(name),
    };
    parse(path)
        .ok()?
        .into_iter()
        .try_fold(value, step)
        .filter(|value| !value.is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_fields_indexes_and_quoted_keys() {
        let value = json!({"a": [{"b.c/d": {"e": 1}}], "n": null});
        assert_eq!(get(&value, r#"a.0["b.c/d"].e"#), Some(&json!(1)));
        assert_eq!((get(&value, "n"), get(&value, "a.1")), (None, None));
        for path in ["", "a..b", "a.", "a[0]", "a b", r#"a["b"#] {
            assert!(parse(path).is_err(), "{path}");
        }
    }
}
