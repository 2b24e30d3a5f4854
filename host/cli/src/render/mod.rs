//! Output for people and for programs.
//!
//! Text from objects and modules reaches a terminal only through [`plain`] or [`paint`], which
//! escape control characters.

mod changes;
pub mod json;
pub mod module;
pub mod plan;
pub mod timeline;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use trimtab_engine::{Decision, Engine, Secrets};
use trimtab_model::text;

use crate::args::Format;

pub const ADDED: Style = AnsiColor::Green.on_default();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const BAD: Style = REMOVED.bold();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Standard output, with colour only where the terminal and `NO_COLOR` allow it.
pub fn stdout() -> impl Write {
    BufWriter::new(anstream::stdout().lock())
}

pub fn plain(text: impl Display) -> String {
    text::printable(&text.to_string()).into_owned()
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// What to mask in the output about `decision`.
pub fn secrets(decision: &Decision, show: bool) -> Secrets {
    if show { Secrets::revealed() } else { decision.secrets() }
}

/// Writes JSON or YAML.
pub fn data(out: &mut impl Write, format: Format, value: &Value) -> io::Result<()> {
    if format == Format::Yaml {
        return out.write_all(trimtab_files::yaml::to_string(value).as_bytes());
    }
    // JSON allows these control characters in a string, and a terminal would obey them.
    let text = format!("{value:#}\n");
    for piece in text.split_inclusive(|c| ('\u{7f}'..='\u{9f}').contains(&c)) {
        match piece.char_indices().next_back() {
            Some((at, last @ '\u{7f}'..='\u{9f}')) => {
                write!(out, "{}\\u{:04x}", &piece[..at], u32::from(last))?
            }
            _ => out.write_all(piece.as_bytes())?,
        }
    }
    Ok(())
}

/// Logs each object that is still failing, and says whether there is one.
pub fn log_troubles(engine: &Engine) -> bool {
    engine
        .troubles()
        .for_each(|trouble| tracing::error!("{}: {}: {}", trouble.module, trouble.object, trouble.message));
    engine.troubles().next().is_some()
}
