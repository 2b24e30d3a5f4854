//! Tries each edit once on the settled samples, to find those that the modules react to.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde_json::{Value, json};
use trimtab_conventions::status::merge_patch;
use trimtab_engine::Secrets;
use trimtab_memory::{Change, Happening, Simulation, Workloads};
use trimtab_model::{Key, Object, Propagation, Request, Verb};

use super::fields::{self, Field, Step};
use super::hints::Hints;
use super::namesakes::Namesake;
use super::values;
use crate::as_new::{is_owner, without_last_applied};
use crate::leaves;
use crate::script::{Script, USER};

/// Of each kind, this many owners and this many of the objects that they read are edited.
const MAX_SAMPLES: usize = 2;
/// For one object.
const MAX_FIELDS: usize = 600;
const MAX_ROUNDS: usize = 100;

/// A valid edit, and how the modules react to it.
#[derive(Clone)]
pub(super) struct Edit {
    pub target: Key,
    pub field: String,
    /// The merge patch that makes it, and the one that takes it back.
    pub patch: Value,
    pub undo: Value,
    /// The kinds and fields that modules wrote for it, and how that went.
    pub effect: BTreeSet<String>,
    /// Whether some owner then fails.
    pub is_refused: bool,
    /// Whether it only makes a `when` false, for which no owner should fail.
    pub turns_off: bool,
    /// One for each child that modules made for it.
    pub namesakes: Vec<Namesake>,
}

/// An owner with a value that the server takes only in a new one.
pub(super) struct Variant {
    pub target: Key,
    pub field: String,
    pub object: Value,
}

/// What the edits of the samples have shown.
#[derive(Default)]
pub(super) struct Survey {
    pub owners: Vec<Key>,
    /// The users' other objects that a decision read.
    pub inputs: Vec<Key>,
    pub edits: Vec<Edit>,
    /// The valid edits that no module reacted to, although it may have had to. Those of busy fields are first.
    pub idle_edits: Vec<Edit>,
    /// The edits of labels with which a selector starts or stops matching. They are among `edits` too.
    pub switches: Vec<Edit>,
    pub variants: Vec<Variant>,
    /// One for each child of the samples.
    pub namesakes: Vec<Namesake>,
    /// The owners' fields, each after its kind: those that were edited, and those of them that changed nothing.
    pub tried: BTreeSet<String>,
    pub idle: BTreeSet<String>,
    /// How many of the owners' fields got no valid edit, or were over the limit.
    pub untried: usize,
}

pub(super) fn survey(script: &Script, expired: &(dyn Fn() -> bool + Sync)) -> Survey {
    let (cluster, user_objects) = script.start();
    let modules = script.modules(0);
    let mut settled = Simulation::new(cluster.clone(), modules.clone(), Workloads::default(), 0);
    settled.observe(script.scenario.observations.clone());
    settled.take_changes();
    let mut read = BTreeSet::new();
    settled.run(cluster.now, MAX_ROUNDS, |_, happenings| {
        for happening in happenings {
            if let Happening::Decided(report) = happening {
                read.extend(
                    report
                        .decision
                        .reads
                        .answers()
                        .map(|object| object.key().clone()),
                );
            }
        }
    });

    let changes = settled.take_changes();
    let mut survey = Survey {
        namesakes: changes.iter().filter_map(Namesake::of).collect(),
        ..Survey::default()
    };
    for object in cluster.objects().iter() {
        let key = object.key();
        let list = if is_owner(object, &modules) {
            &mut survey.owners
        } else {
            &mut survey.inputs
        };
        let has_room = list.iter().filter(|own| own.kind == key.kind).count() < MAX_SAMPLES;
        if has_room
            && key.kind.cluster.is_empty()
            && read.contains(key)
            && user_objects.get(key).is_some()
        {
            list.push(key.clone());
        }
    }

    let hints = Hints::of(script);
    let mut busy = BTreeSet::new();
    for key in survey.owners.clone().iter().chain(&survey.inputs.clone()) {
        let is_owner = survey.owners.contains(key);
        let sample = user_objects.get(key).expect("it is a user's");
        let mentioned = if is_owner {
            hints.paths(script, &key.kind)
        } else {
            Vec::new()
        };
        let schema = if is_owner {
            schema_of(script, key)
        } else {
            &Value::Null
        };
        let fields = fields::of(sample, schema, &mentioned);

        let prober = Prober {
            settled: &settled,
            hints: &hints,
            key,
            sample,
            end: OnceLock::new(),
        };
        if is_owner {
            let switches = prober.switches();
            survey.edits.extend(switches.clone());
            survey.switches.extend(switches);
        }
        let try_field = |(index, field)| {
            if index < MAX_FIELDS && !expired() {
                prober.edits(field)
            } else {
                Vec::new()
            }
        };
        let results: Vec<_> = fields.par_iter().enumerate().map(try_field).collect();
        for (field, edits) in fields.iter().zip(results) {
            let name = format!("{} {}", key.kind.name, field.name());
            // A CRD may forbid every change to a field.
            let may_be_immutable = is_owner && edits.is_empty() && !schema.is_null() && !expired();
            let variants = if may_be_immutable {
                prober.variants(script, field)
            } else {
                Vec::new()
            };
            if is_owner && edits.is_empty() && variants.is_empty() {
                survey.untried +=
                    usize::from(!field.schema().is_null() || !field.value(sample).is_null());
            } else if is_owner {
                survey.tried.insert(name.clone());
            }
            for (variant, _) in variants.into_iter().filter(|(_, has_effect)| *has_effect) {
                busy.insert(name.clone());
                survey.variants.push(variant);
            }
            for edit in edits {
                if edit.effect.is_empty() {
                    survey.idle_edits.push(edit);
                } else {
                    busy.insert(name.clone());
                    survey.edits.push(edit);
                }
            }
        }
    }
    let is_busy = |edit: &Edit| busy.contains(&format!("{} {}", edit.target.kind.name, edit.field));
    survey.idle_edits.sort_by_key(|edit| !is_busy(edit));
    survey.idle = survey.tried.difference(&busy).cloned().collect();
    survey
}

/// The schema of the object's kind, or null if the samples lack its CRD.
fn schema_of<'a>(script: &'a Script, key: &Key) -> &'a Value {
    for (_, crd) in script.objects.iter() {
        let spec = &crd["spec"];
        if spec["group"] != key.kind.group() || spec["names"]["kind"] != *key.kind.name {
            continue;
        }
        for version in spec["versions"].as_array().into_iter().flatten() {
            if key.kind.api_version.rsplit('/').next() == version["name"].as_str() {
                return &version["schema"]["openAPIV3Schema"];
            }
        }
    }
    &Value::Null
}

struct Prober<'a> {
    settled: &'a Simulation,
    hints: &'a Hints,
    key: &'a Key,
    sample: &'a Value,
    /// What [`Self::end_with`] gives for the sample itself.
    end: OnceLock<Option<Vec<leaves::Leaves>>>,
}

impl Prober<'_> {
    /// The valid edits of `field`, with or without an effect.
    fn edits(&self, field: &Field<'_>) -> Vec<Edit> {
        let (name, current) = (field.name(), field.value(self.sample));
        let groups = match name.split_once('.') {
            _ if !Secrets::is_secret(&self.key.kind) || name.starts_with("metadata.") => {
                values::of(field, current, self.hints.values(field, current))
            }
            Some((map, _)) => values::of_secret(map == "data"),
            None => Vec::new(),
        };

        let mut edits: Vec<Edit> = Vec::new();
        for group in groups {
            let edit = group
                .into_iter()
                .find_map(|value| self.try_value(field, value));
            edits.extend(edit.filter(|edit| edits.iter().all(|known| known.patch != edit.patch)));
        }
        edits
    }

    /// The edits that give the sample the labels of a selector, and have an effect.
    fn switches(&self) -> Vec<Edit> {
        let metadata = Field::root(&Value::Null).inner(Step::Key("metadata".into()));
        let field = metadata.inner(Step::Key("labels".into()));
        let mut edits = Vec::new();
        for more in &self.hints.labels {
            let mut labels = field.value(self.sample).clone();
            json_patch::merge(&mut labels, &json!(more));
            edits.extend(self.try_value(&field, labels));
        }
        edits.retain(|edit| !edit.effect.is_empty());
        edits
    }

    /// The valid new owners with another value in `field`, and whether each ends otherwise than the sample.
    fn variants(&self, script: &Script, field: &Field<'_>) -> Vec<(Variant, bool)> {
        let current = field.value(self.sample);
        let mut variants = Vec::new();
        for group in values::of(field, current, self.hints.values(field, current)) {
            let mut objects = group
                .into_iter()
                .filter_map(|value| field.with(self.sample, value));
            let found = objects.find_map(|object| Some((self.end_with(script, &object)?, object)));
            if let Some((end, object)) = found.filter(|(_, object)| object != self.sample) {
                let variant = Variant {
                    target: self.key.clone(),
                    field: field.name(),
                    object: without_last_applied(&object),
                };
                variants.push((
                    variant,
                    Some(&end)
                        != self
                            .end
                            .get_or_init(|| self.end_with(script, self.sample))
                            .as_ref(),
                ));
            }
        }
        variants
    }

    /// What modules write with `object` in the sample's place, or None if the server refuses it.
    fn end_with(&self, script: &Script, object: &Value) -> Option<Vec<leaves::Leaves>> {
        let mut cluster = script.start().0.clone();
        let delete = Verb::Delete(Propagation::Background);
        for verb in [delete, Verb::Create(object.clone())] {
            cluster
                .handle(&Request::new(USER, self.key.clone(), verb))
                .ok()?;
        }
        let now = cluster.now;
        let mut simulation = Simulation::new(cluster, script.modules(0), Workloads::default(), 0);
        simulation.take_changes();
        simulation.run(now, MAX_ROUNDS, |_, _| {});

        let mut written = Vec::new();
        for change in simulation.take_changes() {
            if let Some(after) = change
                .after
                .as_ref()
                .filter(|_| change.by.is_some() && !change.is_event())
            {
                let mut leaves = leaves::of(&after.value());
                let is_users = |path: &str| change.key == *self.key && !path.starts_with("status.");
                leaves.retain(|path, _| !leaves::is_routine(path) && !is_users(path));
                written.push(leaves);
            }
        }
        Some(written)
    }

    /// None if the server refuses the edit, or stores nothing new for it.
    fn try_value(&self, field: &Field<'_>, value: Value) -> Option<Edit> {
        let turns_off = self
            .hints
            .turns_off(field, field.value(self.sample), &value);
        let edited = field.with(self.sample, value)?;
        let patch = merge_patch(self.sample, &edited)?;
        let mut simulation = self.settled.clone();
        let request = Request::new(USER, self.key.clone(), Verb::MergePatch(patch.clone()));
        simulation.request(&request).ok()?;
        let change = simulation.take_changes().pop()?;
        // A field that the CRD does not declare is dropped, and one that is removed may get its default.
        let [before, after] = [change.before?, change.after?].map(|object| object.value());
        if field.value(&before) == field.value(&after) {
            return None;
        }

        simulation.run(simulation.cluster().now, MAX_ROUNDS, |_, _| {});
        let changes = simulation.take_changes();
        let mut effect = writes(&changes);
        let (before, after) = (outcomes(self.settled), outcomes(&simulation));
        effect.extend(before.symmetric_difference(&after).cloned());
        let is_secret =
            Secrets::is_secret(&self.key.kind) && !field.name().starts_with("metadata.");
        Some(Edit {
            target: self.key.clone(),
            field: field.name(),
            undo: if is_secret {
                patch.clone()
            } else {
                merge_patch(&edited, self.sample)?
            },
            patch,
            effect,
            is_refused: simulation.engine().failing_objects().next().is_some(),
            turns_off,
            namesakes: changes.iter().filter_map(Namesake::of).collect(),
        })
    }
}

/// What modules have written that is not routine.
fn writes(changes: &[Change]) -> BTreeSet<String> {
    let mut writes = BTreeSet::new();
    for change in changes {
        if change.by.is_none() || change.is_event() {
            continue;
        }
        let kind = &change.key.kind.name;
        let (Some(before), Some(after)) = (&change.before, &change.after) else {
            writes.insert(format!(
                "{kind} {}",
                if change.before.is_some() {
                    "deleted"
                } else {
                    "made"
                }
            ));
            continue;
        };
        let [before, after] = [before, after].map(|object: &Object| leaves::of(&object.value()));
        for (path, _, value) in leaves::differences(&before, &after) {
            if !leaves::is_routine(path) {
                writes.insert(format!(
                    "{kind} {path} {}",
                    if value.is_some() { "set" } else { "removed" }
                ));
            }
        }
    }
    writes
}

/// Who fails, and who breaks a rule.
fn outcomes(simulation: &Simulation) -> BTreeSet<String> {
    let engine = simulation.engine();
    let failing = engine
        .failing_objects()
        .map(|failing| format!("{} fails", failing.object));
    let breaking = engine
        .violators()
        .map(|own| format!("{} breaks {} rules", own.object, own.violations.len()));
    failing.chain(breaking).collect()
}
