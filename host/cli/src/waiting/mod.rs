//! What `trimtab wait` makes of each version of an object.

mod history;
mod reaction;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use jiff::Timestamp;
use serde_json::Value;
use trimtab_conventions::conditions::{self, describe, is_about};
use trimtab_conventions::health::{self, Health};
use trimtab_conventions::object;
use trimtab_conventions::rollout::{self, Rollout};

/// The work to wait for, once the generation is observed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Generation,
    /// The condition of this type has this status.
    Condition(String, String),
    /// The judge of health calls it ready.
    Health,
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
        let condition = |kind: &str, status: &str| Self::Condition(kind.into(), status.into());
        match text.split('=').collect::<Vec<_>>()[..] {
            ["generation"] => Ok(Self::Generation),
            ["ready"] => Ok(Self::Health),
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
                "write ready, condition=TYPE, condition=TYPE=False, rollout, deployed, history, history=VERSION or generation",
            ),
        }
    }
}

impl Goal {
    /// The work that an object's kind and status speak of.
    fn infer(object: &Value) -> Self {
        let status = &object["status"];
        let is_refused = object::condition(object, "ReleaseAccepted")
            .is_some_and(|own| own["status"] == "False");
        let has_release = is_refused || object["spec"]["desiredUpdate"].is_object();
        let has_updates = ["Completed", "Partial"].contains(&text(&status["history"][0]["state"]));
        let has_run = status["deployed"].is_boolean()
            || object::annotation(object, "trimtab.dev/run").is_some();
        if has_release || (has_updates && status["desired"].is_object()) {
            Self::History(None)
        } else if has_run && !rollout::is_workload(object) {
            Self::Deployed
        } else {
            Self::Health
        }
    }
}

pub struct Waiter {
    goal: Option<Goal>,
    generation: Option<i64>,
    uid: Option<String>,
    can_have_status: bool,
    history: history::Memory,
    reaction: reaction::Reaction,
}

impl Waiter {
    pub fn new(goal: Option<Goal>, generation: Option<i64>, can_have_status: bool) -> Self {
        Self {
            goal,
            generation,
            uid: None,
            can_have_status,
            history: history::Memory::default(),
            reaction: reaction::Reaction::default(),
        }
    }

    /// Takes the next version of the object, or none if it does not exist.
    pub fn judge(&mut self, object: Option<&trimtab_model::Object>, now: Timestamp) -> Standing {
        let Some(object) = object else {
            return Standing::Failed(
                if self.uid.is_some() {
                    "it was deleted"
                } else {
                    "it does not exist"
                }
                .into(),
            );
        };
        let object = &conditions::with_annotated_statuses(object.whole());
        if self.uid.get_or_insert_with(|| object::uid(object).into()) != object::uid(object) {
            return Standing::Failed("it was deleted, and a namesake has taken its place".into());
        }
        if object::is_deleting(object) {
            return Standing::Failed("it is being deleted".into());
        }
        let generation = *self.generation.get_or_insert(object::generation(object));
        if object::generation(object) < generation {
            return Standing::Waiting(format!(
                "it is still at generation {}",
                object::generation(object)
            ));
        }
        let unobserved = object::observed_generation(object).unwrap_or(0) < generation;
        // Not every status has the field, as a Job's has not. Then each condition speaks for itself.
        let is_behind = unobserved && object::observed_generation(object).is_some();
        let may_be_stale = self.reaction.is_awaited(object, now);
        let waiting = Standing::Waiting(why_behind(object, generation));
        let standing = match self.goal.clone().unwrap_or_else(|| Goal::infer(object)) {
            Goal::History(version) => self
                .history
                .judge(object, generation, version, may_be_stale)
                .unwrap_or(waiting),
            Goal::Rollout if !rollout::is_workload(object) => {
                Standing::Failed("only a Deployment, DaemonSet or StatefulSet has a rollout".into())
            }
            Goal::Condition(kind, status) if !is_behind => {
                has_status(object, generation, &kind, &status)
            }
            Goal::Health if !is_behind => self.by_health(object, generation, may_be_stale),
            Goal::Deployed => deployed(object, generation, is_behind).unwrap_or(waiting),
            _ if unobserved => waiting,
            Goal::Rollout => match rollout::state(object) {
                Rollout::Complete => Standing::Done(format!(
                    "generation {} is rolled out",
                    object::generation(object)
                )),
                Rollout::Waiting(why) => {
                    Standing::Waiting(format!("waiting for the rollout: {why}"))
                }
                Rollout::Stuck(why) => Standing::Failed(why),
            },
            Goal::Generation | Goal::Condition(..) | Goal::Health => {
                Standing::Done(format!("generation {generation} is observed"))
            }
        };
        match standing {
            Standing::Failed(why) if may_be_stale && object["kind"] == "Deployment" => {
                Standing::Waiting(format!("before its last edit, {why}"))
            }
            other => other,
        }
    }

    /// `may_be_stale` says that the status is no newer than the spec.
    fn by_health(&self, object: &Value, generation: i64, may_be_stale: bool) -> Standing {
        let (group, _) = object::group_and_kind(object);
        let is_in_doubt =
            may_be_stale && !health::names_generation(object) && !object::is_builtin_group(group);
        let only_observes = health::is_silent(object) && health::names_generation(object);
        match health::of_generation(object, generation, self.can_have_status) {
            Health::Ready(_) | Health::Failed(_) if is_in_doubt => Standing::Waiting(
                "its status names no generation, and is no newer than its spec".into(),
            ),
            Health::Ready(what) => Standing::Done(what),
            Health::Failed(why) => Standing::Failed(why),
            Health::Progressing(why) => Standing::Waiting(why),
            Health::Unknown(why) if only_observes => {
                Standing::Done(format!("generation {generation} is observed, and {why}"))
            }
            Health::Unknown(why) => {
                Standing::Waiting(format!("{why}; --for can say what to wait for"))
            }
        }
    }
}

/// A controller that fails may say why in a condition, and leave `observedGeneration` behind.
fn why_behind(object: &Value, generation: i64) -> String {
    let mut sentences = vec![format!(
        "waiting for its status to observe generation {generation}"
    )];
    for condition in conditions::of(object) {
        let is_current = conditions::generation(condition).is_some_and(|own| own >= generation);
        if is_current && !conditions::is_well(condition) {
            sentences.push(describe(condition));
        }
    }
    sentences.join("; ")
}

/// The condition of this type, unless it is about an older generation.
fn current<'a>(object: &'a Value, kind: &str, generation: i64) -> Option<&'a Value> {
    let found = conditions::of(object)
        .find(|condition| text(&condition["type"]).eq_ignore_ascii_case(kind))?;
    is_about(found, generation).then_some(found)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The condition that says that the object's work has ended for good, without success.
fn ending(object: &Value, generation: i64) -> Option<&Value> {
    conditions::of(object).find(|own| conditions::is_final(own) && is_about(own, generation))
}

fn has_status(object: &Value, generation: i64, kind: &str, status: &str) -> Standing {
    // Another controller's condition may have the type of one in a module's annotation. Both count.
    let of_kind =
        || conditions::of(object).filter(|own| text(&own["type"]).eq_ignore_ascii_case(kind));
    let is_met = |own: &Value| {
        is_about(own, generation) && text(&own["status"]).eq_ignore_ascii_case(status)
    };
    let unmet = of_kind().find(|own| !is_met(own));
    if unmet.is_none() && of_kind().next().is_some() {
        return Standing::Done(format!("{kind} is {status}"));
    }
    let condition = unmet.filter(|own| is_about(own, generation));
    match (ending(object, generation), condition) {
        (Some(ending), _) => Standing::Failed(describe(ending)),
        (None, Some(condition)) => Standing::Waiting(describe(condition)),
        (None, None) => Standing::Waiting(format!(
            "waiting for {kind} to be set for generation {generation}"
        )),
    }
}

/// None means that the status has yet to observe `generation`.
fn deployed(object: &Value, generation: i64, is_behind: bool) -> Option<Standing> {
    if object["status"]["deployed"] == true {
        return (!is_behind).then(|| Standing::Done("it is deployed".into()));
    }
    match (
        ending(object, generation),
        current(object, "Ready", generation),
    ) {
        (Some(ending), _) => Some(Standing::Failed(describe(ending))),
        (None, Some(ready)) => Some(Standing::Waiting(describe(ready))),
        (None, None) => {
            (!is_behind).then(|| Standing::Waiting("waiting for status.deployed".into()))
        }
    }
}
