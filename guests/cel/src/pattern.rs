//! Regular expressions as the API server reads them.
//!
//! Go's syntax and the `regex` crate's are both RE2's, but for a few corners. Those are respelled here.
//! A little that Go refuses is let through, such as `\u0041` and a count above 1000.

use std::fmt;

use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

/// The largest [`Pattern::size`]. It is known before the work of compiling is done.
const MAX_SIZE: usize = 100_000;
const MAX_BYTES: usize = 64 * 1024;

/// The default would refuse `\p{L}{1,253}`, which Go takes.
const MAX_COMPILED_BYTES: usize = 32 * 1024 * 1024;

/// What a pattern may keep from one match to the next.
const MAX_CACHE_BYTES: usize = 256 * 1024;

/// A compiled regular expression. Matching takes time linear in the text.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    size: usize,
    width: usize,
}

/// Why some text is not a regular expression. It does not quote the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatternError(String);

impl fmt::Display for PatternError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for PatternError {}

impl Pattern {
    /// Compiles `text`, which is in Go's syntax.
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let too_large = || PatternError("expression too large".into());
        if text.len() > MAX_BYTES {
            return Err(too_large());
        }
        let respelled = respell(text)?;
        let tree = regex_syntax::parse(&respelled).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => PatternError(error.kind().to_string()),
            regex_syntax::Error::Translate(error) => PatternError(error.kind().to_string()),
            _ => PatternError("invalid syntax".into()),
        })?;
        let size = count(&tree, |class| class.ranges().len().div_ceil(4));
        if size > MAX_SIZE {
            return Err(too_large());
        }
        let config = Regex::config()
            .nfa_size_limit(Some(MAX_COMPILED_BYTES))
            .hybrid_cache_capacity(MAX_CACHE_BYTES);
        let regex = Regex::builder().configure(config).build_from_hir(&tree);
        let regex = regex.map_err(|_| too_large())?;
        Ok(Self {
            regex,
            size,
            width: count(&tree, |_| 1),
        })
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// Its matches in `text`, from the left.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.regex.find_iter(text).map(|found| &text[found.range()])
    }

    /// About how many states it has once its repetitions are written out.
    pub fn size(&self) -> usize {
        self.size
    }

    /// In how many of those it can be at once. At worst, each byte of a text is tried in each.
    pub fn width(&self) -> usize {
        self.width
    }
}

/// Counts the parts of `tree` with its repetitions written out, and a class as `class_size` says.
fn count(tree: &Hir, class_size: fn(&ClassUnicode) -> usize) -> usize {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class_size(class),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Capture(capture) => count(&capture.sub, class_size).saturating_add(1),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            count(&repetition.sub, class_size).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => parts
            .iter()
            .map(|part| count(part, class_size))
            .fold(0, usize::saturating_add),
    }
}

fn respell(text: &str) -> Result<String, PatternError> {
    let mut out = String::new();
    let mut rest = text;
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&regex_syntax::escape(quoted));
                rest = after;
            }
            '\\' => respell_escape(&mut rest, &mut out)?,
            '[' => respell_class(&mut rest, &mut out)?,
            // To Go, a brace that opens no count is itself.
            '{' if !starts_with_count(rest) => out.push_str("\\{"),
            other => out.push(other),
        }
    }
    Ok(out)
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn starts_with_count(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let after_least = text.trim_start_matches(is_digit);
    let after_most = match after_least.strip_prefix(',') {
        Some(most) => most.trim_start_matches(is_digit),
        None => after_least,
    };
    text.starts_with(is_digit) && after_most.starts_with('}')
}

/// Respells what follows a backslash. Go's `\d`, `\s`, `\w` and `\b` know only ASCII.
fn respell_escape(rest: &mut &str, out: &mut String) -> Result<(), PatternError> {
    let invalid = || PatternError("invalid escape sequence".into());
    let is_octal = |c: char| c.is_digit(8);
    match take(rest).ok_or_else(invalid)? {
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        's' => out.push_str("[\\t\\n\\f\\r ]"),
        'S' => out.push_str("[^\\t\\n\\f\\r ]"),
        'w' => out.push_str("[0-9A-Za-z_]"),
        'W' => out.push_str("[^0-9A-Za-z_]"),
        'b' => out.push_str("(?-u:\\b)"),
        'B' => out.push_str("(?-u:\\B)"),
        letter @ ('p' | 'P' | 'x' | 'u' | 'U') if rest.starts_with('{') => {
            let (name, after) = rest[1..].split_once('}').ok_or_else(invalid)?;
            match (letter, name.strip_prefix('^')) {
                ('p', Some(name)) => out.push_str(&format!("\\P{{{name}}}")),
                ('P', Some(name)) => out.push_str(&format!("\\p{{{name}}}")),
                _ => out.push_str(&format!("\\{letter}{{{name}}}")),
            }
            *rest = after;
        }
        // One digit alone would be a backreference.
        first @ '0'..='7' if first == '0' || rest.starts_with(is_octal) => {
            let more = rest.chars().take(2).take_while(|c| is_octal(*c)).count();
            let code = u32::from_str_radix(&format!("{first}{}", &rest[..more]), 8)
                .map_err(|_| invalid())?;
            out.push_str(&format!("\\x{{{code:x}}}"));
            *rest = &rest[more..];
        }
        letter if letter.is_ascii_alphanumeric() => out.extend(['\\', letter]),
        mark if mark.is_ascii() => push_literal(mark, out),
        _ => return Err(invalid()),
    }
    Ok(())
}

/// Respells what follows a `[`. Go has no nested classes, and none of `&&`, `--` and `~~`.
fn respell_class(rest: &mut &str, out: &mut String) -> Result<(), PatternError> {
    let unclosed = || PatternError("missing closing ]".into());
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        *rest = after;
    }
    loop {
        if let Some(end) = named_class_end(rest) {
            out.push_str(&rest[..end]);
            *rest = &rest[end..];
        } else {
            let is_class = ["\\d", "\\D", "\\s", "\\S", "\\w", "\\W", "\\p", "\\P"]
                .iter()
                .any(|escape| rest.starts_with(escape));
            respell_member(rest, out)?;
            if !is_class && rest.starts_with('-') && !rest.starts_with("-]") {
                out.push('-');
                *rest = &rest[1..];
                respell_member(rest, out)?;
            }
        }
        if rest.is_empty() {
            return Err(unclosed());
        }
        if let Some(after) = rest.strip_prefix(']') {
            out.push(']');
            *rest = after;
            return Ok(());
        }
    }
}

/// Where a class such as `[:alpha:]` ends, if `text` starts with one.
fn named_class_end(text: &str) -> Option<usize> {
    let name = text.strip_prefix("[:")?;
    let after = name.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^');
    let after = after.strip_prefix(":]")?;
    Some(text.len() - after.len())
}

fn respell_member(rest: &mut &str, out: &mut String) -> Result<(), PatternError> {
    match take(rest) {
        Some('\\') => respell_escape(rest, out)?,
        Some(other) => push_literal(other, out),
        None => {}
    }
    Ok(())
}

fn push_literal(literal: char, out: &mut String) {
    if regex_syntax::is_meta_character(literal) {
        out.push('\\');
    }
    out.push(literal);
}
