//! Output for people and for programs.
//!
//! Text from objects and modules reaches a terminal only through [`plain`] or [`paint`], which
//! escape control characters.

pub mod changes;
pub mod difference;
pub mod ending;
pub mod html;
pub mod journal;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod module;
pub mod plan;
pub mod preview;
pub mod sarif;
pub mod scenario;
pub mod timeline;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use trimtab_engine::{Decision, Secrets};
use trimtab_journal::Record;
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
    BufWriter::new(UntilClosed(anstream::stdout().lock()))
}

/// Drops what is written after the reader, such as `head`, has gone.
///
/// The command then still runs to its end, writes its reports, and exits with its real verdict.
struct UntilClosed<W>(W);

impl<W: Write> Write for UntilClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            result => result,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.0.flush() {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }
}

pub fn plain(text: impl Display) -> String {
    text::printable(&text.to_string()).into_owned()
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// What may be shown of `decision`.
pub fn record(decision: &Decision, show_secrets: bool) -> Record<'_> {
    Record::new(decision, secrets(decision, show_secrets))
}

fn secrets(decision: &Decision, show: bool) -> Secrets {
    if show {
        Secrets::revealed()
    } else {
        decision.secrets()
    }
}

/// Writes JSON or YAML.
pub fn data(out: &mut impl Write, format: Format, value: &Value) -> io::Result<()> {
    if format == Format::Yaml {
        return out.write_all(trimtab_files::yaml::to_string(value).as_bytes());
    }
    writeln!(out, "{}", escape_controls(&format!("{value:#}")))
}

/// JSON allows these control and direction characters in a string, and a terminal would obey them.
pub fn escape_controls(json: &str) -> Cow<'_, str> {
    // JSON has escaped the controls below the space itself, and the ASCII from there to `~` is printable.
    let is_control = |c: char| c > '~' && text::is_unprintable(c);
    let escape = |c: char| {
        if is_control(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    if json.contains(is_control) {
        json.chars().map(escape).collect()
    } else {
        json.into()
    }
}
