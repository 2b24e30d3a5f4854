//! Where the record of a run is kept: in the status, or in an annotation if the CRD would drop it there.
//! A condition then holds its [`revision`], and a record that is behind that is never acted on.

use super::Config;
use super::run::Run;
use crate::patterns::revision;
use crate::prelude::*;

/// The type of the condition that holds the revision.
pub(super) const RECORDED: &str = "RunRecorded";
/// An object's annotations may have 256 KiB in all, and the record grows as Jobs start and end.
const MAX_FIRST_RECORD_BYTES: usize = 128 << 10;

fn annotation(config: &Config) -> String {
    format!("{}-record", config.mark_annotation)
}

pub(super) enum Stored {
    Nothing,
    Run(Box<Run>),
    /// The status knows of a later record than the annotation holds.
    Lost,
}

pub(super) fn read(owner: &Object, config: &Config, status: &Status<'_>) -> Result<Stored> {
    let in_status = status.get(&config.run_field);
    let place = format!("status.{}", config.run_field);
    if !in_status.is_null()
        && let Some(run) = Run::read(owner, in_status, &place)?
    {
        return Ok(Stored::Run(Box::new(run)));
    }

    let name = annotation(config);
    let mut run = None;
    if let Some(text) = owner.annotation(&name) {
        let value = text.parse().unwrap_or_default();
        run = Run::read(owner, &value, &format!("the annotation {name}"))?;
    }

    // None is less than any revision, so an annotation that was removed counts as behind.
    let revision = run.as_ref().and_then(|run| run.revision);
    if revision < revision::read(status, RECORDED) {
        return Ok(Stored::Lost);
    }
    match run {
        Some(run) => Ok(Stored::Run(Box::new(run))),
        None => Ok(Stored::Nothing),
    }
}

/// The record that the owner had before its cluster was restored, if that is further on than `stored`.
pub(super) fn lost_in_restore(cx: &Context, config: &Config, stored: &Stored) -> Option<Run> {
    let earlier = cx.before_restore()?;
    let Ok(Stored::Run(lost)) = read(&earlier, config, &Status::of_version(cx, &earlier)) else {
        return None;
    };
    let is_further = match stored {
        Stored::Run(run) => lost.moves() > run.moves(),
        Stored::Nothing | Stored::Lost => true,
    };
    (is_further && lost.uid == cx.object().uid()).then_some(*lost)
}

/// Chooses where a new run is kept until it ends. A run with a revision is kept in the annotation.
pub(super) fn choose_place(
    config: &Config,
    status: &Status<'_>,
    run: &mut Run,
) -> Result<(), Condition> {
    if !config.run_field.is_empty() && fits_status(config, status, run) {
        return Ok(());
    }

    let size = json!(run).to_string().len();
    if size > MAX_FIRST_RECORD_BYTES {
        let message = format!(
            "its record has {size} bytes, and an annotation may hold {MAX_FIRST_RECORD_BYTES}; \
             divide its lanes among several objects"
        );
        return Err(config.not_ready("StatusNotStored", message));
    }
    run.revision = Some(0);
    Ok(())
}

fn fits_status(config: &Config, status: &Status<'_>, run: &Run) -> bool {
    let Some(stored) = status.would_store(json!({&config.run_field: run})) else {
        return true;
    };
    let is_stored = |field: &&str| {
        let wanted = format!("/{}/{field}", config.run_field);
        stored.iter().any(|pointer| pointer.starts_with(&wanted))
    };
    ["uid", "lanes", "job/spec"].iter().all(is_stored)
}

/// Puts `run` into the status, or gives the write of its annotation, which must go before the status.
pub(super) fn write(
    owner: &Object,
    config: &Config,
    status: &mut Status<'_>,
    run: &mut Run,
    has_changed: bool,
) -> Option<Action> {
    let Some(old) = run.revision else {
        status.set(&config.run_field, &*run);
        return None;
    };

    let name = annotation(config);
    let revision = if has_changed { old + 1 } else { old };
    run.revision = Some(revision);
    status.set_condition(revision::condition(RECORDED, revision, &name));
    if !has_changed {
        return None;
    }

    let record = json!(run).to_string();
    Some(Action::annotate(owner, &name, &record).if_unchanged(owner))
}
