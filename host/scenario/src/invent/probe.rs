//! Tries values in one sample, and notes how the modules react to each.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::{Value, json};
use trimtab_conventions::status::merge_patch;
use trimtab_engine::{Report, Secrets};
use trimtab_memory::{Change, Happening, Simulation, Workloads};
use trimtab_model::schema::Origin;
use trimtab_model::write::MODULE_MANAGER_PREFIX;
use trimtab_model::{Key, Object, Propagation, Request, Verb};

use super::fields::{Field, Step};
use super::hints::Hints;
use super::namesakes::Namesake;
use super::trace::{plain_words, words_of};
use super::{story, strings, values};
use crate::as_new::without_last_applied;
use crate::leaves;
use crate::oracles::is_denial;
use crate::script::{Script, USER};

/// The most guessed values that a field keeps.
const MAX_GUESSES: usize = 5;
pub(super) const MAX_ROUNDS: usize = 100;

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
    /// Whether admission denies the edit itself.
    pub is_denied: bool,
    /// Whether it only makes a `when` false, for which no owner should fail.
    pub turns_off: bool,
    /// One for each child that modules made for it.
    pub namesakes: Vec<Namesake>,
    /// What the field held, if that was a text of a few letters or more.
    pub old_text: Option<String>,
    /// The reasons and errors of the decisions that followed it, one to a line.
    pub said: String,
    /// Those without names and values.
    pub reason: String,
}

impl Edit {
    /// The step that makes it.
    pub fn there(&self) -> Value {
        story::patch(&self.target, &self.patch)
    }

    /// The step that takes it back.
    pub fn back(&self) -> Value {
        story::patch(&self.target, &self.undo)
    }
}

/// An owner with a value that the server takes only in a new one.
pub(super) struct Variant {
    pub target: Key,
    pub field: String,
    pub object: Value,
}

pub(super) struct Prober<'a> {
    pub settled: &'a Simulation,
    pub hints: &'a Hints<'a>,
    pub key: &'a Key,
    pub sample: &'a Value,
    /// What [`Self::end_with`] gives for the sample itself.
    pub end: OnceLock<Option<Vec<leaves::Leaves>>>,
}

impl Prober<'_> {
    /// The valid edits of `field`, with or without an effect.
    pub fn edits(&self, field: &Field<'_>) -> Vec<Edit> {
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

    pub fn takes_any_text(&self, field: &Field<'_>) -> bool {
        let schema = field.schema();
        let is_text = schema["type"] == "string" || field.value(self.sample).is_string();
        is_text && schema.get("enum").is_none() && !Secrets::is_secret(&self.key.kind)
    }

    /// Tries `count` of the module's own strings in `field`, and adds those that it takes otherwise than any other value.
    pub fn add_guesses(&self, field: &Field<'_>, count: usize, edits: &mut Vec<Edit>) {
        let said = String::from_iter(edits.iter().map(|edit| edit.said.as_str()));
        let mut guesses = strings::in_complaint(&said, field.key());
        guesses.extend(self.hints.strings_near(field.key()));
        guesses.truncate(count);

        let limit = edits.len() + MAX_GUESSES;
        for guess in guesses {
            let Some(edit) = self.try_value(field, guess.into()) else {
                continue;
            };
            // A reason that only quotes the value is no other.
            let reason = plain_words(&edit.said.replace(guess, "")).join(" ");
            let is_known = |own: &Edit| own.effect == edit.effect && own.reason == reason;
            let is_new = !edit.is_refused && !edits.iter().any(is_known);
            if is_new && edits.len() < limit {
                edits.push(Edit { reason, ..edit });
            }
        }
    }

    /// The edits that give the sample a label or an annotation that a module's component names, and have an effect.
    pub fn guessed_keys(&self) -> Vec<Edit> {
        let metadata = Field::root(&Value::Null).inner(Step::Key("metadata".into()));
        let mut edits = Vec::new();
        for key in self.hints.string_keys() {
            for map in ["labels", "annotations"] {
                let field = metadata
                    .inner(Step::Key(map.into()))
                    .inner(Step::Key(key.into()));
                if field.value(self.sample).is_null() {
                    edits.extend(self.try_value(&field, "true".into()));
                }
            }
        }
        edits.retain(|edit| !edit.effect.is_empty());
        edits
    }

    /// The edits that give the sample the labels of a selector, and have an effect.
    pub fn switches(&self) -> Vec<Edit> {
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
    pub fn variants(&self, script: &Script, field: &Field<'_>) -> Vec<(Variant, bool)> {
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
        let is_secret =
            Secrets::is_secret(&self.key.kind) && !field.name().starts_with("metadata.");
        let old_text = field.value(self.sample).as_str();
        let mut edit = Edit {
            target: self.key.clone(),
            field: field.name(),
            undo: if is_secret {
                patch.clone()
            } else {
                merge_patch(&edited, self.sample)?
            },
            patch,
            effect: BTreeSet::new(),
            is_refused: false,
            is_denied: false,
            turns_off,
            old_text: old_text.filter(|text| text.len() > 2).map(String::from),
            said: String::new(),
            reason: String::new(),
            namesakes: Vec::new(),
        };
        if !self.is_valid(&edit.patch) {
            let wider = self.without_siblings(field, &edit.patch);
            edit.patch = wider.filter(|patch| self.is_valid(patch))?;
        }

        let mut simulation = self.settled.clone();
        let request = Request::new(USER, self.key.clone(), Verb::MergePatch(edit.patch.clone()));
        if let Err(refusal) = simulation.request(&request) {
            // Another version of a policy may let it in.
            edit.said = refusal.to_string();
            edit.effect.insert(plain_words(&edit.said).join(" "));
            (edit.is_refused, edit.is_denied) = (true, true);
            return is_denial(&edit.said).then_some(edit);
        }
        let change = simulation.take_changes().pop()?;
        // A field that the CRD does not declare is dropped, and one that is removed may get its default.
        let [before, after] = [change.before?, change.after?].map(|object| object.value());
        if field.value(&before) == field.value(&after) {
            return None;
        }

        let mut said = String::new();
        simulation.run(simulation.cluster().now, MAX_ROUNDS, |_, happenings| {
            for happening in happenings {
                if let Happening::Decided(Report { decision, .. }) = happening {
                    said += &decision.secrets().scrub(words_of(&decision));
                    said.push('\n');
                }
            }
        });
        let changes = simulation.take_changes();
        edit.effect = writes(&changes);
        let (before, after) = (outcomes(self.settled), outcomes(&simulation));
        edit.effect
            .extend(before.symmetric_difference(&after).cloned());
        edit.is_refused = simulation.engine().failing_objects().next().is_some();
        edit.namesakes = changes.iter().filter_map(Namesake::of).collect();
        edit.reason = plain_words(&said).join(" ");
        edit.said = said;
        Some(edit)
    }

    /// Whether a server would take `patch` for the built-in kind. The memory cluster checks that only for a module.
    fn is_valid(&self, patch: &Value) -> bool {
        let cluster = self.settled.cluster();
        if cluster.catalog().get(&self.key.kind).origin != Origin::Builtin {
            return true;
        }
        let verb = Verb::MergePatch(patch.clone());
        let request = Request::new(MODULE_MANAGER_PREFIX, self.key.clone(), verb);
        match cluster.clone().handle(&request) {
            Ok(_) => true,
            Err(refusal) => is_denial(&refusal.to_string()),
        }
    }

    /// A `type` may rule out the fields beside it, as `Recreate` does `rollingUpdate`. This patch removes those too.
    fn without_siblings(&self, field: &Field<'_>, patch: &Value) -> Option<Value> {
        let mut parent = field.clone();
        parent.steps.pop().filter(|_| field.key() == "type")?;
        let stored = self.settled.cluster().objects().get(self.key)?.value();
        let mut patch = patch.clone();
        let own = patch
            .pointer_mut(parent.pointer().as_str())?
            .as_object_mut()?;
        for name in parent.value(&stored).as_object()?.keys() {
            own.entry(name).or_insert(Value::Null);
        }
        Some(patch)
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
