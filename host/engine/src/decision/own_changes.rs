//! The part of a plan that admission can carry out: its changes to the object itself.

use serde_json::{Value, json};
use trimtab_model::{Verb, write};

use super::view::View;
use super::{Decision, Forecast, mutation, validate};
use crate::manifest::Standing;
use crate::plan::{Action, Operation, Role};

/// The checked writes to the object that need no other write first (rule 2). The rest waits for the watch.
pub(super) fn actions(all: Vec<Action>, view: &mut View) -> Result<Vec<Action>, String> {
    let mut own = Vec::new();
    let mut is_behind = false;
    let mut are_independent = true;
    for action in all {
        let Operation::Write { verb, status } = &action.operation else {
            continue;
        };
        let is_change = action.target.name == view.object.key().name
            && view.resolve_namespace(&action.target).as_ref() == Ok(view.object.key())
            && !status
            && !matches!(verb, Verb::Create(_) | Verb::Delete(_))
            && action.bindings.is_empty()
            && action.random.is_empty();
        if is_behind || !is_change {
            are_independent &= action.independent;
        }
        let can_go_now = match action.role {
            Role::Mutation { .. } => true,
            Role::Plain => !is_behind || are_independent,
            _ => false,
        };
        if is_change && can_go_now {
            own.push(action);
        } else {
            is_behind = true;
        }
    }

    validate::plan(&mut own, view)?;
    let early = own
        .extract_if(.., |action| has_stand_in(action, view))
        .count();
    let mut own = mutation::expand(own, Standing::Active, view)?;
    if early > 0 {
        let mut blocked = Action::guarded_patch(&view.object, json!({}));
        blocked.blocked = Some("it needs a name or a uid that the object does not have yet".into());
        own.push(blocked);
    }
    Ok(own)
}

/// Whether `action` would write a name or a uid that the stored object will not have.
fn has_stand_in(action: &Action, view: &View) -> bool {
    let (Some(review), Some(body)) = (view.review(), action.body()) else {
        return false;
    };
    let mut body = body.clone();
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.remove("name");
    }
    let text = body.to_string();
    review.stand_ins.iter().any(|own| text.contains(own))
}

impl Decision {
    /// Removes the steps that the host will not carry out, and says why for each.
    pub(crate) fn take_blocked(&mut self) -> Vec<String> {
        let Ok(planned) = &mut self.result else {
            return Vec::new();
        };
        let blocked = planned
            .steps
            .extract_if(.., |step| step.action.blocked.is_some());
        let causes = blocked.filter_map(|step| step.action.blocked);
        causes
            .map(|cause| format!("a change is left out: {cause}"))
            .collect()
    }

    /// The whole object after the steps of a decision at admission. None if they change nothing.
    pub(crate) fn changed_object(&self) -> Option<Value> {
        let object = &self.input.object;
        if self.steps().is_empty() {
            return None;
        }

        let before = object.whole();
        let mut after = before.clone();
        let steps = self.steps().iter();
        for step in steps.filter(|own| matches!(own.forecast, Forecast::Changes { .. })) {
            let mut request = self.shown_request(step)?;
            match &mut request.verb {
                // The sender keeps its fields. Were they the module's, its next apply would conflict.
                Verb::MergePatch(patch) => {
                    if let Some(Value::Object(metadata)) = patch.get_mut("metadata") {
                        metadata.remove("managedFields");
                    }
                    json_patch::merge(&mut after, patch);
                }
                Verb::JsonPatch(patch) => {
                    let patch: json_patch::Patch = serde_json::from_value(patch.take()).ok()?;
                    json_patch::patch(&mut after, &patch).ok()?;
                }
                // Only by owning a field can the module's later apply remove it.
                _ => {
                    let info = self.catalog.get(&object.key().kind);
                    after = write::perform(&info, Some(&after), &request).ok()?.object;
                    if let Some(generation) = object.generation() {
                        after["metadata"]["generation"] = generation.into();
                    }
                }
            }
        }
        (after != before).then_some(after)
    }
}
