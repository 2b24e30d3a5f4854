//! Finds out whether an update is refused only for what admission did to the object at its creation.
//!
//! A webhook may rewrite a new Pod's probes, and no update can set them back. The object is as it should be
//! if the same body gives a new object those values too. A dry run under another name tells that.

use trimtab_model::write::Admitted;
use trimtab_model::{RefusalKind, Reply, Request, Verb};

use super::dry_run;
use crate::decision::{Decision, Forecast, WriteHistory};

const SUFFIX: &str = "-trial";
/// With the suffix, this fits a label.
const MAX_STEM_BYTES: usize = 40;

/// The dry run that creates a twin, if the one with this `number` was an apply that the server calls invalid.
pub(super) fn trial(
    decision: &Decision,
    number: usize,
    update: &Request,
    reply: &Reply,
) -> Option<Request> {
    let refusal = reply.as_ref().err()?;
    let is_apply = matches!(update.verb, Verb::Apply { .. }) && !update.status;
    if !is_apply || refusal.kind != RefusalKind::Invalid {
        return None;
    }
    dry_run::step(decision, number)?;

    let name = &update.target.name;
    let stem = &name[..name.floor_char_boundary(MAX_STEM_BYTES)];
    let name = format!("{}{SUFFIX}", stem.trim_end_matches(['-', '.']));
    let mut creation = update.clone();
    creation.verb.body_mut()?["metadata"]["name"] = name.as_str().into();
    creation.target.name = name.into();
    creation.guard = Default::default();
    creation.guard.absent = true;
    Some(creation)
}

/// Records what the twin shows of `update`, and says whether the decision must be made again.
pub(super) fn record_reply(
    decision: &Decision,
    number: usize,
    update: &Request,
    twin: Reply,
    history: &mut WriteHistory,
) -> Option<bool> {
    let step = dry_run::step(decision, number)?;
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return None;
    };
    let info = decision.catalog.get(&update.target.kind);
    let body = update.verb.body()?;
    let existing = step.read.as_ref()?.value();
    let twin = twin.ok()??.value();

    let fields = changes.iter().filter(|change| !change.is_release());
    let admitted =
        fields.filter_map(|own| Admitted::find(&info, &own.field, body, &existing, &twin));
    Some(history.record_admitted(update, admitted.collect()))
}
