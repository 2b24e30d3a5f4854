//! What `trimtab wait` makes of each version of an object.

mod history;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use serde_json::Value;
use trimtab_sdk::Object;
use trimtab_sdk::rollout::{self, Rollout};

/// The reasons for which `deployed-flag` will never set its flag.
const ENDED_RUNS: [&str; 6] =
    ["JobFailed", "JobVanished", "JobNameTaken", "Interrupted", "ForeignJobs", "UnreadableRecord"];

/// The work to wait for, once the generation is observed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Generation,
    /// Each of these conditions has its status.
    Conditions(Vec<(String, String)>),
    Rollout,
    Deployed,
    /// The newest history entry is this version's, or else the generation's target's, and is complete.
    History(Option<String>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Waiting(String),
    Done(String),
    Failed(String),
}

impl FromStr for Goal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let condition = |kind: &str, status: &str| Self::Conditions(vec![(kind.into(), status.into())]);
        match text.split('=').collect::<Vec<_>>()[..] {
            ["generation"] => Ok(Self::Generation),
            ["rollout"] => Ok(Self::Rollout),
            ["deployed"] => Ok(Self::Deployed),
            ["history"] => Ok(Self::History(None)),
            ["history", version] if !version.is_empty() => Ok(Self::History(Some(version.into()))),
            ["condition", kind] if !kind.is_empty() => Ok(condition(kind, "True")),
            ["condition", kind, status]
                if ["true", "false", "unknown"].contains(&&*status.to_lowercase()) =>
            {
                Ok(condition(kind, status))
            }
            _ => Err(
                "write condition=TYPE, condition=TYPE=False, rollout, deployed, history, history=VERSION or generation",
            ),
        }
    }
}

impl Goal {
    /// The work that an object's kind and status speak of.
    fn infer(object: &Object) -> Self {
        let status = &object["status"];
        let named =
            [("Ready", "True"), ("Reconciled", "True"), ("Available", "True"), ("Progressing", "False")];
        let present = named.into_iter().filter(|(kind, _)| object.condition(kind).is_some());
        match (object.kind().group(), object["kind"].as_str()) {
            _ if rollout::is_workload(&object.kind()) => Self::Rollout,
            ("batch", Some("Job")) => Self::Conditions(vec![("Complete".into(), "True".into())]),
            _ if object["spec"]["desiredUpdate"].is_object() || status["history"].is_array() => {
                Self::History(None)
            }
            _ if status["deployed"].is_boolean() || object.annotation("trimtab.dev/run").is_some() => {
                Self::Deployed
            }
            _ => match present.map(|(kind, status)| (kind.into(), status.into())).collect::<Vec<_>>() {
                none if none.is_empty() => Self::Generation,
                some => Self::Conditions(some),
            },
        }
    }
}

pub struct Waiter {
    goal: Option<Goal>,
    generation: Option<i64>,
    uid: Option<String>,
    history: history::Memory,
}

impl Waiter {
    pub fn new(goal: Option<Goal>, generation: Option<i64>) -> Self {
        Self { goal, generation, uid: None, history: history::Memory::default() }
    }

    /// Takes the next version of the object, or none if it does not exist.
    pub fn judge(&mut self, object: Option<&trimtab_model::Object>) -> Standing {
        let Some(object) = object.map(|object| Object::new(object.value(), None)) else {
            return Standing::Failed(
                if self.uid.is_some() { "it was deleted" } else { "it does not exist" }.into(),
            );
        };
        if self.uid.get_or_insert_with(|| object.uid().into()) != object.uid() {
            return Standing::Failed("it was deleted, and a namesake has taken its place".into());
        }
        if object.is_deleting() {
            return Standing::Failed("it is being deleted".into());
        }
        let generation = *self.generation.get_or_insert(object.generation());
        if object.generation() < generation {
            return Standing::Waiting(format!("it is still at generation {}", object.generation()));
        }
        let unobserved = object.observed_generation().unwrap_or(0) < generation;
        let waiting = Standing::Waiting(format!("waiting for its status to observe generation {generation}"));
        match self.goal.clone().unwrap_or_else(|| Goal::infer(&object)) {
            Goal::History(version) => self.history.judge(&object, generation, version).unwrap_or(waiting),
            Goal::Rollout if !rollout::is_workload(&object.kind()) => {
                Standing::Failed("only a Deployment, DaemonSet or StatefulSet has a rollout".into())
            }
            // Not every kind has the field, as a Job has not. Then each condition speaks for itself.
            Goal::Conditions(wanted) if !unobserved || object.observed_generation().is_none() => {
                conditions(&object, generation, &wanted)
            }
            Goal::Deployed => deployed(&object, generation, unobserved).unwrap_or(waiting),
            _ if unobserved => waiting,
            Goal::Rollout => match rollout::state(&object) {
                Rollout::Complete => {
                    Standing::Done(format!("generation {} is rolled out", object.generation()))
                }
                Rollout::Waiting(why) => Standing::Waiting(format!("waiting for the rollout: {why}")),
                Rollout::Stuck(why) => Standing::Failed(why),
            },
            Goal::Generation | Goal::Conditions(_) => {
                Standing::Done(format!("generation {generation} is observed"))
            }
        }
    }
}

/// The condition of this type, unless it is about an older generation.
fn current<'a>(object: &'a Object, kind: &str, generation: i64) -> Option<&'a Value> {
    let mut all = object["status"]["conditions"].as_array()?.iter();
    let found = all.find(|condition| text(&condition["type"]).eq_ignore_ascii_case(kind))?;
    found["observedGeneration"].as_i64().is_none_or(|own| own >= generation).then_some(found)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn describe(condition: &Value) -> String {
    let head = format!("{} is {}", text(&condition["type"]), text(&condition["status"]));
    let parts = [&head, text(&condition["reason"]), text(&condition["message"])];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}

fn conditions(object: &Object, generation: i64, wanted: &[(String, String)]) -> Standing {
    for (kind, status) in wanted {
        match current(object, kind, generation) {
            Some(condition) if text(&condition["status"]).eq_ignore_ascii_case(status) => {}
            _ if object["kind"] == "Job" && object.is("Failed") => {
                return Standing::Failed(object.condition("Failed").map(describe).unwrap_or_default());
            }
            Some(condition) => return Standing::Waiting(describe(condition)),
            None => {
                return Standing::Waiting(format!(
                    "waiting for {kind} to be set for generation {generation}"
                ));
            }
        }
    }
    let met = wanted.iter().map(|(kind, status)| format!("{kind} is {status}"));
    Standing::Done(Vec::from_iter(met).join(" and "))
}

fn deployed(object: &Object, generation: i64, unobserved: bool) -> Option<Standing> {
    match current(object, "Ready", generation) {
        _ if object["status"]["deployed"] == true => {
            (!unobserved).then(|| Standing::Done("it is deployed".into()))
        }
        Some(ready) if ENDED_RUNS.contains(&text(&ready["reason"])) => {
            Some(Standing::Failed(describe(ready)))
        }
        Some(ready) => Some(Standing::Waiting(describe(ready))),
        None => (!unobserved).then(|| Standing::Waiting("waiting for status.deployed".into())),
    }
}
