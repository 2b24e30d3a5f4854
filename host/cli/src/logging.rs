//! Logs, on standard error.

use std::collections::BTreeMap;
use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::render::{self, paint};

/// Starts logging. A command that keeps running stamps its lines and logs changes too.
pub fn init(verbose: u8, long_running: bool, json: bool) {
    let level = match (verbose, long_running) {
        (0, false) => Level::WARN,
        (0, true) => Level::INFO,
        _ => Level::DEBUG,
    };
    let coloured = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    let format = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    format
        .event_format(Line {
            stamped: long_running,
            json,
            coloured,
        })
        .init();
}

struct Line {
    stamped: bool,
    json: bool,
    /// Stripping the colours afterwards would take a system call for each piece of a line.
    coloured: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        // Libraries log request and reply bodies, which can hold Secrets.
        if !event.metadata().target().starts_with("trimtab") {
            return Ok(());
        }
        let mut fields = BTreeMap::new();
        event.record(
            &mut |field: &tracing::field::Field, value: &dyn fmt::Debug| {
                drop(fields.insert(field.name(), format!("{value:?}")))
            },
        );
        let (style, label) = match *event.metadata().level() {
            Level::ERROR => (render::BAD, "error"),
            Level::WARN => (render::CHANGED, "warning"),
            Level::INFO => (render::ADDED, "info"),
            _ => (render::FAINT, "debug"),
        };
        if self.json {
            fields.extend([
                ("level", label.into()),
                ("time", format!("{:.3}", jiff::Timestamp::now())),
            ]);
            return writeln!(
                out,
                "{}",
                render::escape_controls(&serde_json::json!(fields).to_string())
            );
        }
        let message = Vec::from_iter(
            ["module", "object", "message"]
                .iter()
                .filter_map(|name| fields.remove(name)),
        )
        .join(": ");
        let paint = |style, text: String| {
            if self.coloured {
                paint(style, text)
            } else {
                text
            }
        };
        if self.stamped {
            write!(
                out,
                "{} ",
                paint(render::FAINT, format!("{:.3}", jiff::Timestamp::now()))
            )?;
        }
        writeln!(
            out,
            "{} {}",
            paint(style, format!("{label}:")),
            render::plain(message)
        )
    }
}
