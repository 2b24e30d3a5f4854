//! Tries each edit once on the settled samples, to find those that the modules react to.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde_json::Value;
use trimtab_memory::{Happening, Simulation, Workloads};
use trimtab_model::Key;

use super::hints::Hints;
use super::namesakes::Namesake;
use super::probe::{Edit, MAX_ROUNDS, Prober, Variant};
use super::{Subject, fields};
use crate::as_new::is_owner;
use crate::script::Script;

/// Of each kind, this many owners and this many of the objects that they read are edited.
const MAX_SAMPLES: usize = 2;
/// For one object.
const MAX_FIELDS: usize = 600;
/// The fields of an owner that take any text share this many guessed values.
const GUESSES: usize = 400;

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
    /// What a config compares the name or the namespace of an owner with.
    pub named_in_config: Vec<String>,
    /// One for each child of the samples.
    pub namesakes: Vec<Namesake>,
    /// The owners' fields, each after its kind: those that were edited, and those of them that changed nothing.
    pub tried: BTreeSet<String>,
    pub idle: BTreeSet<String>,
    /// How many of the owners' fields got no valid edit, or were over the limit.
    pub untried: usize,
    /// Why it shows nothing if the stories hold.
    pub obstacle: Option<String>,
}

impl Survey {
    /// The inputs that a story may delete.
    pub fn removable_inputs(&self) -> impl Iterator<Item = &Key> {
        self.inputs
            .iter()
            .filter(|key| !key.kind.is("", "Namespace"))
    }

    /// The edits with an effect that no earlier one had, and the others.
    pub fn edits_by_novelty(&self) -> (Vec<&Edit>, Vec<&Edit>) {
        let mut effects = BTreeSet::new();
        self.edits
            .iter()
            .partition(|edit| effects.insert(&edit.effect))
    }

    pub fn edits_with_new_effects(&self) -> Vec<&Edit> {
        self.edits_by_novelty().0
    }

    /// The edit of `owner` that does most, among those that are not refused and remove nothing.
    pub fn main_edit(&self, owner: &Key) -> Option<&Edit> {
        let edits = self.edits.iter().rev();
        let good = edits.filter(|edit| edit.target == *owner && !edit.is_refused);
        good.max_by_key(|edit| {
            let is_gentle = !edit.patch.to_string().contains(":null")
                && !edit.effect.iter().any(|own| own.ends_with("deleted"));
            let kinds = BTreeSet::from_iter(edit.effect.iter().map(|own| own.split(' ').next()));
            (is_gentle, kinds.len())
        })
    }
}

/// It is an error if no sample is reconciled.
pub(super) fn survey(
    subject: &Subject,
    expired: &(dyn Fn() -> bool + Sync),
) -> Result<Survey, String> {
    let script = &subject.script;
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

    if survey.owners.is_empty() {
        return Err("no module reconciles any of the objects; give a sample with -f".into());
    }

    let hints = Hints::of(subject);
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
            survey.edits.extend(prober.guessed_keys());
        }
        let text_fields = fields
            .iter()
            .filter(|own| prober.takes_any_text(own))
            .count();
        let try_field = |(index, field)| {
            if index < MAX_FIELDS && !expired() {
                let mut edits = prober.edits(field);
                if is_owner && prober.takes_any_text(field) {
                    prober.add_guesses(field, GUESSES / text_fields, &mut edits);
                }
                edits
            } else {
                Vec::new()
            }
        };
        let results: Vec<_> = fields.par_iter().enumerate().map(try_field).collect();
        if let Some(Edit { said, .. }) = results.iter().flatten().next()
            && is_owner
            && results.iter().flatten().all(|edit| edit.is_denied)
        {
            survey.obstacle = Some(format!(
                "{key} cannot be edited, so nothing would be checked: {said}; mend the sample, or leave the policy out"
            ));
        }
        for (field, edits) in fields.iter().zip(results) {
            let name = format!("{} {}", key.kind.name, field.name());
            // A CRD may forbid every change to a field.
            let is_declared = !field.schema().is_null() || !field.value(sample).is_null();
            let may_be_immutable =
                is_owner && edits.is_empty() && is_declared && !schema.is_null() && !expired();
            let variants = if may_be_immutable {
                prober.variants(script, field)
            } else {
                Vec::new()
            };
            if is_owner && edits.is_empty() && variants.is_empty() {
                survey.untried += usize::from(is_declared);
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
    survey.named_in_config = hints.identities();
    Ok(survey)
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
