//! Strings edits together into short scenarios.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_conventions::{names, rollout};
use trimtab_model::{Key, Request, Verb};

use super::namesakes::Namesake;
use super::probe::{Edit, Variant};
use super::story::{self, Story, Weight, delete, merge_keeping_nulls, patch};
use super::survey::Survey;
use super::values;
use crate::script::{Script, USER};

/// The most stories of one edit, and of two.
const MAX_SINGLES: usize = 200;
const MAX_PAIRS: usize = 60;
/// The most stories of an edit that no module reacted to.
const MAX_IDLE: usize = 400;
/// The most edits, each with another effect, that are also tried under faults.
const MAX_FAULTED: usize = 6;
/// The most stories of a user's object with a child's name.
const MAX_NAMESAKES: usize = 40;
/// The longest names that a label's value and a DNS subdomain can have.
const LONG_NAMES: [usize; 2] = [63, 253];

struct Writer<'a> {
    script: &'a Script,
    survey: &'a Survey,
    stories: Vec<Story>,
}

pub(super) fn write(script: &Script, survey: &Survey, seed: u64) -> Vec<Story> {
    let mut writer = Writer {
        script,
        survey,
        stories: Vec::new(),
    };
    writer
        .add(story::SAMPLES_ALONE, Vec::new(), Weight::NoFault)
        .has_good_specs = true;
    for (index, owner) in survey.owners.iter().enumerate() {
        let is_first = index == 0;
        writer.add_life(owner, is_first);
        writer.add_neighbours(owner, is_first);
        writer.add_named_in_config(owner);
        writer.add_rollout(owner);
    }
    for input in survey.removable_inputs() {
        let steps = vec![delete(input), writer.apply(input, input)];
        writer.add(
            &format!("{input} goes and comes back"),
            steps,
            Weight::NoFault,
        );
    }
    for Variant {
        target,
        field,
        object,
    } in survey.variants.iter().take(MAX_SINGLES)
    {
        let steps = vec![delete(target), json!({"apply": object}), delete(target)];
        writer.add(
            &format!("{target} is made again with another {field}"),
            steps,
            Weight::NoFault,
        );
    }
    writer.add_singles();
    for edit in survey.idle_edits.iter().take(MAX_IDLE) {
        let name = format!("{} of {} is edited", edit.field, edit.target);
        writer.add(&name, vec![edit.there()], Weight::NoFault);
    }
    writer.add_pairs(seed);
    writer.add_switches();
    writer.add_namesakes();
    writer.add_owners_of_inputs();
    writer.stories
}

impl Writer<'_> {
    fn add(&mut self, name: &str, steps: Vec<Value>, weight: Weight) -> &mut Story {
        self.stories.push_mut(Story {
            weight,
            ..Story::new(name, steps)
        })
    }

    fn sample(&self, key: &Key) -> &Value {
        self.script.start().1.get(key).expect("it is a user's")
    }

    fn apply(&self, sample: &Key, key: &Key) -> Value {
        story::apply(self.script, sample, key)
    }

    fn is_valid(&self, step: &Value, key: &Key) -> bool {
        let create = Request::new(USER, key.clone(), Verb::Create(step["apply"].clone()));
        self.script.start().0.clone().handle(&create).is_ok()
    }

    fn add_life(&mut self, owner: &Key, is_first: bool) {
        let steps = vec![delete(owner), self.apply(owner, owner)];
        self.add(
            &format!("{owner} is deleted and made again"),
            steps,
            Weight::NoFault,
        );

        let edit = Vec::from_iter(
            self.survey
                .main_edit(owner)
                .map(|edit| patch(owner, &edit.patch)),
        );
        let [most, some] = if is_first {
            [Weight::Full, Weight::OneFault]
        } else {
            [Weight::OneFault; 2]
        };
        self.add(&format!("{owner} is edited"), edit.clone(), most);
        self.add(
            &format!("{owner} is edited and deleted"),
            [&edit[..], &[delete(owner)]].concat(),
            some,
        );

        let labels = self.sample(owner)["metadata"]["labels"].clone();
        if labels.is_object() {
            let mut leave = vec![patch(owner, &json!({"metadata": {"labels": null}}))];
            leave.extend(edit);
            let back = patch(owner, &json!({"metadata": {"labels": labels}}));
            self.add(
                &format!("{owner} loses its labels for a while"),
                [&leave[..], &[back]].concat(),
                Weight::NoFault,
            );
            self.add(
                &format!("{owner} loses its labels and is deleted"),
                [&leave[..], &[delete(owner)]].concat(),
                some,
            );
        }
    }

    fn add_neighbours(&mut self, owner: &Key, is_first: bool) {
        let edit = self.survey.main_edit(owner).map(|edit| edit.patch.clone());
        let mut places = vec![
            owner
                .kind
                .key(&owner.namespace, &values::changed(&owner.name)),
        ];
        if !owner.namespace.is_empty() {
            places.push(owner.kind.key("neighbour", &owner.name));
        }
        for (index, other) in places.iter().enumerate() {
            let arrival = self.apply(owner, other);
            if !self.is_valid(&arrival, other) {
                continue;
            }
            let mut steps = vec![arrival];
            steps.extend(edit.iter().map(|edit| patch(other, edit)));
            let weight = if is_first && index == 0 {
                Weight::OneFault
            } else {
                Weight::NoFault
            };
            self.add(
                &format!("{other} comes and goes"),
                [&steps[..], &[delete(other)]].concat(),
                weight,
            );
            self.add(
                &format!("{other} outlives {owner}"),
                [&steps[..], &[delete(owner)]].concat(),
                Weight::NoFault,
            );
        }

        // The two differ only in their last letters, which a module may cut off.
        for length in LONG_NAMES {
            let [a, b] = ["a", "b"].map(|end| {
                owner
                    .kind
                    .key(&owner.namespace, &("n".repeat(length - 1) + end))
            });
            let mut steps = vec![self.apply(owner, &a), self.apply(owner, &b)];
            if self.is_valid(&steps[0], &a) {
                let name = format!(
                    "two of the kind {} have names of {length} letters",
                    owner.kind.name
                );
                steps.push(delete(&a));
                let story = self.add(&name, steps, Weight::NoFault);
                story.has_good_specs = true;
                story.has_long_names = true;
            }
        }
    }

    /// A config may single out an owner by its namespace, or by how its name starts or ends.
    fn add_named_in_config(&mut self, owner: &Key) {
        let Key {
            kind,
            namespace,
            name,
        } = owner;
        for text in self.survey.named_in_config.iter().take(MAX_FAULTED) {
            let names = [
                text.clone(),
                format!("{text}{name}"),
                format!("{name}{text}"),
            ];
            let mut places = Vec::from(names.map(|name| kind.key(namespace, &name)));
            if !namespace.is_empty() && names::is_dns_label(text) {
                places.push(kind.key(text, name));
            }
            for other in places.iter().filter(|other| *other != owner) {
                let arrival = self.apply(owner, other);
                if names::is_subdomain(&other.name) && self.is_valid(&arrival, other) {
                    self.add(&format!("{other} comes"), vec![arrival], Weight::NoFault);
                }
            }
        }
    }

    /// A module of workloads may react to no edit of a Pod template alone, but to one that comes with another.
    fn add_rollout(&mut self, owner: &Key) {
        if !rollout::is_workload_kind(owner.kind.group(), &owner.kind.name) {
            return;
        }
        let mut both = story::restart();
        if let Some(edit) = self.survey.main_edit(owner) {
            merge_keeping_nulls(&mut both, &edit.patch);
        }
        self.add(
            &format!("{owner} is edited and rolls out"),
            vec![patch(owner, &both)],
            Weight::OneFault,
        );
    }

    fn add_singles(&mut self) {
        // Those with an effect that no earlier one had come first, in case there are too many.
        let (new, known) = self.survey.edits_by_novelty();
        for (index, edit) in new.iter().chain(&known).take(MAX_SINGLES).enumerate() {
            let Edit { target, field, .. } = edit;
            let (there, back) = (edit.there(), edit.back());
            let story = self.add(
                &format!("{field} of {target} is edited and put back"),
                vec![there.clone(), back],
                Weight::NoFault,
            );
            story.opening = Some(format!("{field} of {target} is edited"));
            story.has_good_specs = edit.turns_off;
            if index >= new.len() {
                continue;
            }
            if let Some(owner) = self
                .survey
                .owners
                .iter()
                .find(|own| *own == target)
                .or(self.survey.owners.first())
            {
                let name = format!("{field} of {target} is edited, and {owner} deleted");
                self.add(&name, vec![there.clone(), delete(owner)], Weight::NoFault);
            }
            if index < MAX_FAULTED {
                self.add(
                    &format!("{field} of {target} is edited"),
                    vec![there],
                    Weight::OneFault,
                );
            }
        }
    }

    /// A policy must end well even if its host fails on the way.
    fn add_switches(&mut self) {
        for edit in self.survey.switches.iter().take(MAX_FAULTED) {
            let target = &edit.target;
            self.add(
                &format!("{target} has the labels of a selector for a while"),
                vec![edit.there(), edit.back()],
                Weight::OneFault,
            );
        }
    }

    /// A user's object is there first, and a module then wants its name for a while.
    fn add_namesakes(&mut self) {
        let survey = self.survey;
        let mut stories = Vec::new();
        for namesake in &survey.namesakes {
            let Namesake { key, owner, .. } = namesake;
            let effect = format!("{} deleted", key.kind.name);
            let mut edits = survey.edits.iter();
            if let Some(edit) = edits.find(|it| it.target == *owner && it.effect.contains(&effect))
            {
                let (off, on) = (edit.there(), edit.back());
                stories.push((key, vec![off.clone(), namesake.apply(), on, off]));
            }
            if survey.owners.contains(owner) {
                let back = self.apply(owner, owner);
                let steps = vec![delete(owner), namesake.apply(), back, delete(owner)];
                stories.push((key, steps));
            }
        }

        let mut known = BTreeSet::from_iter(survey.namesakes.iter().map(|own| &own.key));
        for edit in &survey.edits {
            for namesake in edit.namesakes.iter().filter(|own| known.insert(&own.key)) {
                let (on, off) = (edit.there(), edit.back());
                stories.push((&namesake.key, vec![namesake.apply(), on, off]));
            }
        }

        for (key, steps) in stories.into_iter().take(MAX_NAMESAKES) {
            self.add(&format!("a user has made {key}"), steps, Weight::NoFault)
                .has_namesake = true;
        }
    }

    /// A policy that copies an object into namespaces meets the namespace of the original.
    fn add_owners_of_inputs(&mut self) {
        let survey = self.survey;
        let mut owners = survey.owners.iter();
        let Some(sample) = owners.find(|own| own.kind.is("", "Namespace") && self.has_labels(own))
        else {
            return;
        };
        let mut names = BTreeSet::from_iter(survey.inputs.iter().map(|key| &*key.namespace));
        names.remove("");
        for name in names {
            let namespace = sample.kind.key("", name);
            let leave = patch(&namespace, &json!({"metadata": {"labels": null}}));
            self.add(
                &format!("{namespace} is like {sample} for a while"),
                vec![self.apply(sample, &namespace), leave],
                Weight::NoFault,
            );
        }
    }

    fn has_labels(&self, key: &Key) -> bool {
        self.sample(key)["metadata"]["labels"].is_object()
    }

    fn add_pairs(&mut self, seed: u64) {
        let edits = &self.survey.edits;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pairs = BTreeSet::new();
        for _ in 0..MAX_PAIRS.min(edits.len() * edits.len()) {
            pairs.insert((rng.usize(..edits.len()), rng.usize(..edits.len())));
        }
        for (first, second) in pairs.into_iter().filter(|(first, second)| first != second) {
            let [first, second] = [&edits[first], &edits[second]];
            let steps = vec![first.there(), second.there(), first.back()];
            self.add(
                &format!("{} and then {} are edited", first.field, second.field),
                steps,
                Weight::NoFault,
            );
        }
    }
}
