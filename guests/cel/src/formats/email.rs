//! One mail address of RFC 5322, with or without a display name.

use std::net::IpAddr;

pub fn is_address(text: &str) -> bool {
    let after = after_mailbox(text).or_else(|| after_group(text));
    after.and_then(after_comments) == Some("")
}

// Each function below reads one part from the start of `text`, and gives what follows it.

/// `NAME: MAILBOX;`, which counts as an address if it has just one member.
fn after_group(text: &str) -> Option<&str> {
    let member = after_name(text).strip_prefix(':')?;
    let rest = after_comments(after_mailbox(member)?)?;
    rest.strip_prefix(';')
}

fn after_mailbox(text: &str) -> Option<&str> {
    if let Some(rest) = after_bare_address(text) {
        return Some(rest);
    }
    let inside = after_name(text).strip_prefix('<')?;
    after_bare_address(inside)?.strip_prefix('>')
}

fn after_name(text: &str) -> &str {
    let mut rest = after_spaces(text);
    while let Some(after) = after_quoted(rest).or_else(|| after_word(rest)) {
        rest = after_comments(after).unwrap_or(after);
    }
    rest
}

fn after_bare_address(text: &str) -> Option<&str> {
    let local = after_spaces(text);
    if local.starts_with("\"\"") {
        return None;
    }
    let rest = after_quoted(local).or_else(|| after_dotted_words(local))?;
    let domain = after_spaces(rest.strip_prefix('@')?);
    let Some(literal) = domain.strip_prefix('[') else {
        return after_dotted_words(domain);
    };
    let (address, rest) = literal.split_once(']')?;
    address.parse::<IpAddr>().ok()?;
    Some(rest)
}

fn after_word(text: &str) -> Option<&str> {
    let is_allowed =
        |c: char| !c.is_ascii() || (c.is_ascii_graphic() && !"()<>[]:;@\\,\"".contains(c));
    let rest = text.trim_start_matches(is_allowed);
    (rest.len() < text.len()).then_some(rest)
}

fn after_dotted_words(text: &str) -> Option<&str> {
    let rest = after_word(text)?;
    let words = &text[..text.len() - rest.len()];
    words
        .split('.')
        .all(|word| !word.is_empty())
        .then_some(rest)
}

fn after_quoted(text: &str) -> Option<&str> {
    let mut characters = text.strip_prefix('"')?.chars();
    loop {
        let character = match characters.next()? {
            '"' => return Some(characters.as_str()),
            '\\' => characters.next()?,
            other => other,
        };
        if character.is_ascii_control() && character != '\t' {
            return None;
        }
    }
}

fn after_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

/// Skips spaces and comments in brackets, which nest. None if one is not closed.
fn after_comments(text: &str) -> Option<&str> {
    let mut depth = 0;
    let mut characters = text.chars();
    loop {
        let rest = characters.as_str();
        match characters.next() {
            Some(' ' | '\t') => {}
            Some('(') => depth += 1,
            _ if depth == 0 => return Some(rest),
            Some(')') => depth -= 1,
            Some('\\') => _ = characters.next(),
            Some(_) => {}
            None => return None,
        }
    }
}
