//! Turns a plan's mutations into one patch of the reconciled object, and undoes those that it no longer has (rule 10).

use serde_json::{Value, json};
use trimtab_conventions::marks::{self, MODULE_LABEL, MUTATIONS, module_label};
use trimtab_model::schema::KindInfo;
use trimtab_model::write::{Conflict, Mutation};
use trimtab_model::{Object, Verb};

use super::view::View;
use super::{bind, lasting};
use crate::manifest::Standing;
use crate::plan::{Action, Role};
use crate::templates;

/// The bodies of a plan's mutations.
#[derive(Default)]
struct Layers {
    undone_later: Vec<Value>,
    kept: Vec<Value>,
}

impl Layers {
    /// Adds `action`, if it is a mutation.
    fn add(&mut self, action: &Action, view: &View) -> Result<(), String> {
        let is_own = action.target == *view.object.key() && !action.is_status();
        let Role::Mutation { keep } = action.role else {
            let is_apply = matches!(action.verb_of_write(), Some(Verb::Apply { .. }));
            if is_own && is_apply && view.module.manifest.mutates {
                return Err("a module that mutates its objects cannot also apply to them".into());
            }
            return Ok(());
        };
        let Some(Verb::MergePatch(body)) = action.verb_of_write().filter(|_| is_own) else {
            return Err("a mutation is a merge patch of the reconciled object".into());
        };
        if !action.bindings.is_empty() || !action.random.is_empty() {
            return Err("a mutation takes no binding".into());
        }
        if !keep && !view.module.manifest.mutates {
            return Err("the manifest does not say that it mutates".into());
        }

        let mut body = body.clone();
        marks::strip(&mut body);
        if let Some(Value::Object(spec)) = body.get_mut("spec")
            && templates::is_deployments_copy(&view.object)
        {
            spec.remove("template");
        }
        if keep {
            self.kept.push(body);
        } else {
            self.undone_later.push(body);
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.undone_later.is_empty() && self.kept.is_empty()
    }
}

/// `actions`, with the patch in the place of the first mutation.
///
/// A plan with no mutation leaves the fields as they are, as one with no prune leaves the children. They are undone
/// all the same if the object is no longer selected, or the module no longer mutates.
pub(super) fn expand(
    mut actions: Vec<Action>,
    standing: Standing,
    view: &View,
) -> Result<Vec<Action>, String> {
    let mut layers = Layers::default();
    for (index, action) in actions.iter().enumerate() {
        if let Err(cause) = layers.add(action, view) {
            return Err(format!("action {index} ({action}): {cause}"));
        }
    }
    if layers.is_empty() {
        let has_ended = match standing {
            Standing::Active => !view.module.manifest.mutates,
            Standing::Unselected => true,
            Standing::Deleting => false,
        };
        if has_ended && has_record(view) {
            for write in writes(&layers, view)? {
                bind::prepend(&mut actions, write);
            }
        }
        return Ok(actions);
    }

    let mut writes = writes(&layers, view)?;
    bind::rewrite(actions, |action| {
        if !matches!(action.role, Role::Mutation { .. }) {
            return Ok(vec![action]);
        }
        for write in &mut writes {
            write.independent = action.independent;
        }
        Ok(std::mem::take(&mut writes))
    })
}

/// Makes a mutation the patch that would set only its own fields, so that a module can ask what it changes.
pub(super) fn alone(action: &mut Action, view: &View) -> Result<(), String> {
    if !matches!(action.role, Role::Mutation { .. }) {
        return Ok(());
    }
    let mut layers = Layers::default();
    layers.add(action, view)?;
    layers.kept.extend(layers.undone_later);
    let info = view.kind_info();
    let patch = Mutation::patch_for(&info, &view.object.value(), &layers.kept);
    *action = Action::guarded_patch(&view.object, patch.unwrap_or_else(|| json!({})));
    Ok(())
}

/// The reconciled object without the module's mutations and those that it may take over, if it has any.
pub(super) fn original(view: &View) -> Option<Object> {
    if !view.module.manifest.mutates || !(has_record(view) || has_gone_modules_record(view)) {
        return None;
    }
    let original = with_mutation(view, &view.kind_info(), |mutation| mutation.original());
    Object::new(&view.object.key().kind.cluster, original.ok()?).ok()
}

fn has_record(view: &View) -> bool {
    let name = MUTATIONS.name(view.module.writes_as());
    view.object.has_record(&name)
}

fn has_gone_modules_record(view: &View) -> bool {
    let records = view.object.records();
    let mut modules = records.filter_map(|name| MUTATIONS.module_in(name));
    modules.any(|module| !view.living_modules.contains(module))
}

/// Whether there is plainly nothing to do, as for most objects of a policy.
fn is_untouched(layers: &Layers, view: &View) -> bool {
    let mut all = layers.undone_later.iter().chain(&layers.kept);
    all.all(|layer| *layer == json!({}))
        && !has_record(view)
        && !view.object.whole_json().contains(&view.module.manager())
}

fn writes(layers: &Layers, view: &View) -> Result<Vec<Action>, String> {
    if is_untouched(layers, view) {
        return Ok(Vec::new());
    }
    let plan = |mutation: Mutation<'_>| mutation.plan(&layers.undone_later, &layers.kept);
    let info = view.kind_info();
    let mut outcome = with_mutation(view, &info, plan)?;

    let mutates_at_admission = view.module.admission.is_some_and(|own| own.mutates);
    if mutates_at_admission
        && !has_record(view)
        && let Some(patch) = &outcome.patch
        && !lasting::can_be_undone(patch, &view.object, &info)
    {
        let Some(review) = view.review() else {
            return Ok(Vec::new());
        };
        let object = view.object.value();
        let patch = Mutation::patch_for_good(&info, &object, &layers.undone_later, &layers.kept);
        outcome.patch = match &review.old {
            Some(old) => patch.and_then(|own| lasting::in_update(&own, &object, old, &info)),
            None => patch,
        };
    }

    let mut writes = Vec::from_iter(outcome.patch.map(|patch| Action {
        is_temporary: layers.kept.is_empty(),
        ..Action::guarded_patch(&view.object, patch)
    }));
    let mut causes = Vec::new();
    if !outcome.refused_keys.is_empty() {
        causes.push(format!(
            "it has a value under {}, which could not be put back; to replace that for good, use `keep`",
            outcome.refused_keys.join(", ")
        ));
    }
    for Conflict { field, module } in outcome.conflicts {
        causes.push(format!(
            "the module {module} keeps another value in {field}"
        ));
    }
    if !causes.is_empty() {
        let mut refused = Action::guarded_patch(&view.object, json!({}));
        refused.blocked = Some(causes.join("; "));
        writes.push(refused);
    }
    Ok(writes)
}

fn with_mutation<T>(
    view: &View,
    info: &KindInfo,
    work: impl FnOnce(Mutation<'_>) -> T,
) -> Result<T, String> {
    let (object, module) = (&view.object, &view.module);
    let whole = object.whole();
    let manager = module.manager();
    let label = module_label(module.writes_as());
    let name = MUTATIONS.name(&label);

    let mut mutation = Mutation::new(info, &whole, &manager, &name)?;
    if let Some(review) = view.review() {
        mutation.make_at_admission(review.old.is_none());
    }
    for other in MUTATIONS.modules_on(&whole) {
        if other != label {
            let is_gone = !view.living_modules.contains(other);
            mutation.add_neighbour(other, &MUTATIONS.name(other), is_gone);
        }
    }
    for earlier in &view.witnessed {
        if earlier.uid() == object.uid() && !earlier.is_deleting() {
            mutation.recall(&earlier.value());
        }
    }
    // What the module has applied to its own child is that child, and no mutation.
    let is_own_child = object.label(MODULE_LABEL) == Some(&label);
    if module.manifest.mutates && !is_own_child {
        mutation.take_over_applied();
    }
    Ok(work(mutation))
}
