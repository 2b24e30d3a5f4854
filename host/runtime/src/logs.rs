//! Logs decisions through `tracing`, with the fields `module` and `object`.

use trimtab_engine::{Decision, Forecast, Level, LogLine, Outcome, Report, Secrets};
use trimtab_model::Key;

/// Passes on what a module logged or printed during `decision`.
pub fn module_lines(decision: &Decision, secrets: &Secrets) {
    let input = &decision.input;
    lines(
        &input.module.name,
        input.object.key(),
        &decision.logs,
        secrets,
    );
}

/// As [`module_lines`], for lines that have outlived their decision.
pub fn lines(module: &str, object: &Key, lines: &[LogLine], secrets: &Secrets) {
    for line in lines {
        let message = || secrets.scrub(&line.message);
        match line.level {
            Level::Debug => tracing::debug!(%module, %object, "{}", message()),
            Level::Info => tracing::info!(%module, %object, "{}", message()),
            Level::Warn => tracing::warn!(%module, %object, "{}", message()),
            Level::Error => tracing::error!(%module, %object, "{}", message()),
        }
    }
}

/// Logs what became of a decision on a cluster.
pub(crate) fn report(report: &Report) {
    let decision = &report.decision;
    let module = &decision.input.module.name;
    let object = decision.input.object.key();
    let secrets = decision.secrets();

    module_lines(decision, &secrets);
    if let Ok(planned) = &decision.result {
        let writes = describe_writes(report);
        let reason = || secrets.scrub(&planned.reason);
        if writes.is_empty() {
            tracing::debug!(%module, %object, "no write: {}", reason());
        } else if decision.input.module.is_shadow() {
            tracing::info!(%module, %object, "{}: in shadow mode, would {writes}", reason());
        } else {
            tracing::info!(%module, %object, "{}: {writes}", reason());
        }
    }
    for (step, outcome) in report.steps() {
        if let Outcome::Dropped(cause) = outcome {
            tracing::warn!(%module, %object, "{} was refused: {cause}", step.action);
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
fn describe_writes(report: &Report) -> String {
    let mut writes = Vec::new();
    for (step, ..) in report.writes() {
        writes.push(step.action.to_string());
    }
    if report.decision.input.module.is_shadow() {
        for step in report.decision.steps() {
            if step.shown.is_some() && !matches!(step.forecast, Forecast::Nothing) {
                writes.push(step.action.to_string());
            }
        }
    }
    writes.join(", ")
}
