//! A preview as a comment on a pull request.
//!
//! All text from objects and modules stands inside code fences, where Markdown, HTML and mentions mean nothing.

use std::io::{self, Write};

use trimtab_model::text;

use super::plain;

/// GitHub takes 65,536 characters, and a bot may add a few lines of its own.
const MAX_BYTES: usize = 60_000;
/// Of that, this much is kept for headings, fences and the notes on what is left out.
const FRAME_BYTES: usize = 5_000;
/// This also bounds a run of backticks, and so the length of a fence.
const MAX_LINE_BYTES: usize = 400;
const MAX_ITEM_BYTES: usize = 8_000;

/// A heading in our own words, and items of one or more lines each.
pub struct Section {
    pub heading: String,
    pub items: Vec<String>,
}

/// Writes the sections that have items. `command` and `total` must hold no text from objects.
pub fn write(
    out: &mut impl Write,
    command: &str,
    total: &str,
    sections: &[Section],
) -> io::Result<()> {
    writeln!(out, "### `trimtab {command}`\n\n{total}")?;
    let sections: Vec<_> = sections
        .iter()
        .filter(|section| !section.items.is_empty())
        .collect();
    let mut room = MAX_BYTES - FRAME_BYTES;
    for (index, section) in sections.iter().enumerate() {
        let is_last = index + 1 == sections.len();
        let share = if is_last { room } else { room / 2 };
        let (code, shown) = fit(&section.items, share);
        room -= code.len();

        let fence = fence_for(&code);
        writeln!(out, "\n#### {}\n", section.heading)?;
        writeln!(out, "{fence}diff\n{code}{fence}")?;
        if shown < section.items.len() {
            let rest = section.items.len() - shown;
            writeln!(out, "\n{rest} more did not fit. `-o text` shows all.")?;
        }
    }
    Ok(())
}

/// The first items that fit into `room` bytes, and how many they are.
fn fit(items: &[String], room: usize) -> (String, usize) {
    let mut code = String::new();
    for (index, item) in items.iter().enumerate() {
        let lines = lines_of(item);
        if code.len() + lines.len() > room {
            return (code, index);
        }
        code += &lines;
    }
    (code, items.len())
}

fn lines_of(item: &str) -> String {
    let mut lines = String::new();
    for line in item.lines() {
        if lines.len() > MAX_ITEM_BYTES {
            lines += "  …\n\n";
            break;
        }
        lines += &text::shorten(with_sign_first(&plain(line)), MAX_LINE_BYTES);
        lines.push('\n');
    }
    lines
}

/// A viewer colours a line of a diff by its first character.
fn with_sign_first(line: &str) -> String {
    let content = line.trim_start_matches(' ');
    let indent = &line[..line.len() - content.len()];
    match content.split_once(' ') {
        Some((sign @ ("+" | "-" | "!"), rest)) => format!("{sign}{indent} {rest}"),
        Some(("~", rest)) => format!("!{indent} {rest}"),
        _ => line.into(),
    }
}

/// Only a run of backticks at least as long as the opening one ends a block.
fn fence_for(code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}
