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

/// What the owner holds of a run.
pub(super) enum Stored {
    Nothing,
    Run(Box<Run>),
    /// The status knows of a later record than the annotation holds.
    Lost,
}

pub(super) fn read(owner: &Object, config: &Config, status: &Status<'_>) -> Result<Stored> {
    let in_status = status.get(&config.run_field);
    if !in_status.is_null()
        && let Some(run) = Run::read(owner, in_status, &format!("status.{}", config.run_field))?
    {
        return Ok(Stored::Run(run.into()));
    }
    let name = annotation(config);
    let run = match owner.annotation(&name) {
        Some(text) => Run::read(
            owner,
            &text.parse().unwrap_or_default(),
            &format!("the annotation {name}"),
        )?,
        None => None,
    };
    if run.as_ref().and_then(|run| run.revision) < revision::read(status, RECORDED) {
        return Ok(Stored::Lost);
    }
    Ok(run.map_or(Stored::Nothing, |run| Stored::Run(run.into())))
}

/// Settles where a new run will be kept, or says why it cannot be. It stays there to its end.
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
        return Err(config.unready("StatusNotStored", message));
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
    Some(Action::annotate(owner, &name, &json!(run).to_string()).if_unchanged(owner))
}
