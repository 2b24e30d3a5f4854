//! The oracles `noFight` and `noOverride`: a module and a tool such as Argo CD that each put their own value back.

use serde_json::Value;
use trimtab_conventions::object::{annotation, label};
use trimtab_model::{Key, Object, Request, Verb};

use super::rest::Rest;
use crate::as_new::without_last_applied;
use crate::format::Oracle;
use crate::fresh::MAX_ROUNDS;
use crate::leaves;
use crate::violation::Violation;

/// The labels and annotations with which a tool marks the objects that it keeps applying.
const APPLIERS: [(&str, &str); 4] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
];

fn applier_of(object: &Value) -> Option<&'static str> {
    let has = |mark: &str| label(object, mark).or(annotation(object, mark)).is_some();
    let (_, tool) = APPLIERS.iter().find(|(mark, _)| has(mark))?;
    Some(tool)
}

impl Rest<'_> {
    pub(super) fn check_appliers(&self) -> Result<(), Violation> {
        let script = self.present.script;
        for object in self.present.objects.iter() {
            let key = object.key();
            let sample = script.start().1.get(key);
            let (Some(sample), Some(manifest)) = (sample, self.present.user_objects.get(key))
            else {
                continue;
            };
            let mut modules = self.modules.iter();
            let is_mutated =
                modules.any(|own| own.manifest.mutates && own.manifest.selects(object));
            let (oracle, applier) = match applier_of(manifest) {
                Some(tool) => (Oracle::NoFight, tool),
                None if is_mutated => (Oracle::NoOverride, "a tool such as Argo CD"),
                None => continue,
            };
            if script.scenario.asks(oracle)
                && let Some(mut details) = self.fight_over(key, sample, manifest)
            {
                details.push(format!(
                    "{applier} would put the manifest's value back each time; leave the field out of the manifest, or mutate it at admission"
                ));
                return Err(Violation::of(oracle, "a module fights an applier", details));
            }
        }
        Ok(())
    }

    /// Applies `manifest` again, and tells of a field that a module then takes away from it once more.
    ///
    /// Only a field that the sample has counts. The others are made up.
    fn fight_over(&self, key: &Key, sample: &Value, manifest: &Value) -> Option<Vec<String>> {
        let (sample, mut wanted) = (leaves::of(sample), leaves::of(manifest));
        let stored = leaves::of(&self.fresh.get(key)?.value());
        wanted.retain(|path, value| {
            sample.contains_key(path)
                && !leaves::is_routine(path)
                && stored.get(path) != Some(value)
        });
        if wanted.is_empty() {
            return None;
        }

        let mut simulation = self.fresh.simulation.clone();
        let body = without_last_applied(manifest);
        let apply = Request::new("applier", key.clone(), Verb::Apply { body, force: true });
        simulation.request(&apply).ok()?;
        simulation.run(simulation.cluster().now, MAX_ROUNDS, |_, _| {});

        for change in simulation.take_changes() {
            let Some(decision) = change.by.as_ref().filter(|_| change.key == *key) else {
                continue;
            };
            let side = |object: &Object| leaves::of(&object.value());
            let (mut before, mut after) =
                (side(change.before.as_ref()?), side(change.after.as_ref()?));
            before
                .retain(|path, value| wanted.contains_key(path) && after.get(path) != Some(value));
            after.retain(|path, _| before.contains_key(path));
            if !before.is_empty() {
                let mut details = self.differences(key, "in its manifest", &before, &after);
                let module = &decision.input.module.name;
                details[0] = format!("{key} differs (- in its manifest, + as {module} writes it):");
                return Some(details);
            }
        }
        None
    }
}
