//! Logs decisions through `tracing`, with the fields `module` and `object`.

use trimtab_engine::{Level, LogLine, Report};
use trimtab_journal::{Record, StepEnd};
use trimtab_model::Key;

/// Passes on what a module logged or printed. `lines` must be those of a [`Record`], which are masked.
pub fn module_lines(module: &str, object: &Key, lines: &[LogLine]) {
    for LogLine { level, message } in lines {
        match level {
            Level::Debug => tracing::debug!(%module, %object, "{message}"),
            Level::Info => tracing::info!(%module, %object, "{message}"),
            Level::Warn => tracing::warn!(%module, %object, "{message}"),
            Level::Error => tracing::error!(%module, %object, "{message}"),
        }
    }
}

/// Logs what became of a decision on a cluster.
pub(crate) fn report(report: &Report) {
    let record = Record::of_report(report, report.decision.secrets());
    let (module, object) = (record.module(), record.object());

    module_lines(module, object, &record.logs());
    if let Ok(reason) = record.reason() {
        let writes = describe_writes(&record);
        if writes.is_empty() {
            tracing::debug!(%module, %object, "no write: {reason}");
        } else if record.is_shadow() {
            tracing::info!(%module, %object, "{reason}: in shadow mode, would {writes}");
        } else {
            tracing::info!(%module, %object, "{reason}: {writes}");
        }
    }
    for step in record.steps() {
        if let Some(StepEnd::Dropped(cause)) = step.end() {
            tracing::warn!(%module, %object, "{step} was refused: {cause}");
        }
    }
    for warning in &report.warnings {
        tracing::warn!(%module, %object, "{warning}");
    }
    if let Some(complaint) = &report.slowed {
        tracing::warn!(%module, %object, "it is slowed: {complaint}");
    }
    if let Some(problem) = report.problem() {
        if let Some(delay) = report.retry_in {
            tracing::warn!(%module, %object, "{problem}; next try in {delay:.1?}");
        } else if report.is_stale() {
            tracing::debug!(%module, %object, "{problem}; deciding again");
        } else {
            tracing::warn!(%module, %object, "{problem}");
        }
    }
}

/// The writes that were made, or in shadow mode those that would be.
fn describe_writes(record: &Record<'_>) -> String {
    let writes: Vec<_> = if record.is_shadow() {
        record
            .steps_that_act()
            .filter(|own| own.is_write())
            .collect()
    } else {
        record.steps().filter(|own| own.has_written()).collect()
    };
    Vec::from_iter(writes.iter().map(ToString::to_string)).join(", ")
}
