//! The spellings that kubectl reads, and that the YAML specification and so the parser forbid.

use granit_parser::{ErrorKind, ScanError};

/// `text` with the place of `error` respelled so that the parser reads it as kubectl does. None if
/// kubectl would refuse it too. Every line keeps its number.
pub(super) fn respell(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    match error.kind() {
        // `"x"#comment`
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some(format!("{before} {rest}")),
        // `[sh, -c, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            Some(format!("{before}'-'{}", rest.strip_prefix('-')?))
        }
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape => {
            let backslash = escaped_apostrophe(rest)?;
            Some(format!(
                "{before}{}{}",
                &rest[..backslash],
                &rest[backslash + 1..]
            ))
        }
        ErrorKind::TabInBlockIndentation => {
            let (earlier, indentation) = before.rsplit_once('\n')?;
            if !indentation.trim().is_empty() || !is_between_brackets(earlier, rest) {
                return None;
            }
            Some(format!(
                "{earlier}\n{}{rest}",
                indentation.replace('\t', " ")
            ))
        }
        _ => None,
    }
}

/// The place of the first `\'` in the double-quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' => return None,
            b'\\' if bytes.next()?.1 == b'\'' => return Some(index),
            _ => {}
        }
    }
    None
}

/// Whether the line that goes on with `rest` is inside `[ ]` or `{ }`, where indentation means nothing.
fn is_between_brackets(earlier: &str, rest: &str) -> bool {
    let previous = earlier
        .lines()
        .rev()
        .filter_map(|line| line.split(" #").next())
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .unwrap_or_default();
    previous.ends_with(['[', '{', ',']) || rest.starts_with([']', '}', ','])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn values(text: &str) -> Vec<Value> {
        let documents = crate::yaml::parse(text).unwrap();
        documents.into_iter().map(|own| own.value).collect()
    }

    #[test]
    fn what_kubectl_reads_is_read_alike() {
        for (text, value) in [
            ("a: [sh, -c, -]", json!(["sh", "-c", "-"])),
            ("a: [-, b, -]", json!(["-", "b", "-"])),
            ("a: \"x\"#c", json!("x")),
            (r#"a: "it\'s \\' and it\'s""#, json!(r"it's \' and it's")),
            ("a:\n  b: [\n\tx,\n\tz,\n\t]\n", json!({"b": ["x", "z"]})),
        ] {
            assert_eq!(values(text), [json!({"a": value})], "{text}");
        }
    }

    #[test]
    fn a_document_before_the_respelling_comes_once() {
        assert_eq!(
            values("a: 1\n---\nb: [-]\n---\nc: [-]"),
            [json!({"a": 1}), json!({"b": ["-"]}), json!({"c": ["-"]})]
        );
    }

    #[test]
    fn what_kubectl_refuses_stays_refused() {
        for text in ["a:\n\tb: 1\n", "a:\n  b: 1 # x,\n\tc: 2\n", r#"a: "\q""#] {
            assert!(crate::yaml::parse(text).is_err(), "{text}");
        }
    }
}
