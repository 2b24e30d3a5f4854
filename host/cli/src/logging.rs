//! Logs, on standard error.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;
use trimtab_engine::{Decision, Secrets};

use crate::render::{self, paint};

/// Starts logging. A command that keeps running stamps its lines and logs changes too.
pub fn init(verbose: u8, long_running: bool) {
    let level = match (verbose, long_running) {
        (0, false) => Level::WARN,
        (0, true) => Level::INFO,
        _ => Level::DEBUG,
    };
    let format = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(anstream::stderr)
        .log_internal_errors(false);
    format.event_format(Line { stamped: long_running }).init();
}

struct Line {
    stamped: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N>
    for Line
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        // Libraries log request and reply bodies, which can hold Secrets.
        if !event.metadata().target().starts_with("trimtab") {
            return Ok(());
        }
        let mut message = String::new();
        event.record(&mut |_: &tracing::field::Field, value: &dyn fmt::Debug| {
            message.push_str(&format!("{value:?}"))
        });
        let (style, label) = match *event.metadata().level() {
            Level::ERROR => (render::BAD, "error"),
            Level::WARN => (render::CHANGED, "warning"),
            Level::INFO => (render::ADDED, "info"),
            _ => (render::FAINT, "debug"),
        };
        if self.stamped {
            write!(out, "{} ", paint(render::FAINT, format!("{:.3}", jiff::Timestamp::now())))?;
        }
        writeln!(out, "{} {}", paint(style, format!("{label}:")), render::plain(message))
    }
}

/// Passes on what a module logged or printed during `decision`.
pub fn module_lines(decision: &Decision, secrets: &Secrets) {
    let (module, object) = (&decision.input.module.name, decision.input.object.key());
    for line in &decision.logs {
        let message = || secrets.scrub(&line.message);
        match line.level {
            trimtab_engine::Level::Debug => tracing::debug!("{module}: {object}: {}", message()),
            trimtab_engine::Level::Info => tracing::info!("{module}: {object}: {}", message()),
            trimtab_engine::Level::Warn => tracing::warn!("{module}: {object}: {}", message()),
            trimtab_engine::Level::Error => tracing::error!("{module}: {object}: {}", message()),
        }
    }
}
