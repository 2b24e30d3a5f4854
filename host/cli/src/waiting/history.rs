//! The client's side of `cluster-version`.

use serde_json::{Value, json};
use trimtab_conventions::object;

use super::{Standing, current, describe, text};

/// The target of the generation that is waited for, once some version of the object has shown it.
#[derive(Default)]
pub(super) struct Memory(Option<Value>);

fn named(target: &Value) -> Option<Value> {
    (!name(target).is_empty()).then(|| target.clone())
}

fn name(target: &Value) -> &str {
    Some(text(&target["version"]))
        .filter(|version| !version.is_empty())
        .unwrap_or(text(&target["image"]))
}

fn is_met_by(target: &Value, other: &Value) -> bool {
    ["version", "image"]
        .iter()
        .all(|field| ["", text(&other[field])].contains(&text(&target[field]).trim()))
}

/// The generation that a refusal is about. Some CRDs drop a condition's observedGeneration, so
/// `cluster-version` starts the message with it too.
fn generation_of(refusal: &Value) -> Option<i64> {
    let told = || {
        text(&refusal["message"])
            .strip_prefix("generation ")?
            .split_once(':')?
            .0
            .parse()
            .ok()
    };
    refusal["observedGeneration"].as_i64().or_else(told)
}

/// Whether a message of OpenShift's operator, which quotes its release as `version="4.18.0" image="…"`,
/// is about a release other than `target`.
fn quotes_another(message: &str, target: &Value) -> bool {
    ["version", "image"].iter().any(|field| {
        let quoted = message
            .split_once(&format!("{field}=\""))
            .and_then(|(_, rest)| rest.split_once('"'));
        let quoted = quoted.map_or("", |(value, _)| value);
        let wanted = text(&target[field]).trim();
        !quoted.is_empty() && !wanted.is_empty() && quoted != wanted
    })
}

impl Memory {
    /// Why the target will not be reached, if `ReleaseAccepted` says so.
    fn refusal(&self, object: &Value, generation: i64, may_be_stale: bool) -> Option<String> {
        let refusal = object::condition(object, "ReleaseAccepted")
            .filter(|condition| condition["status"] == "False")?;
        let refused = format!("the target is refused: {}", text(&refusal["message"]));
        let wanted = &object["spec"]["desiredUpdate"];
        let is_still_wanted = self
            .0
            .as_ref()
            .is_some_and(|target| is_met_by(target, wanted));
        let is_observed = object::observed_generation(object) >= Some(generation);
        match generation_of(refusal) {
            // As when a user has just forced the target that was refused.
            None if may_be_stale && !is_observed => None,
            // On an install the spec names no target.
            None if name(wanted).is_empty() => Some(refused),
            None => {
                let is_about_target =
                    is_still_wanted && !quotes_another(text(&refusal["message"]), wanted);
                is_about_target.then_some(refused)
            }
            // The work for an observed generation goes on, whatever later one is refused.
            Some(about) if about < generation || is_observed => None,
            Some(about) if about == generation || is_still_wanted => Some(refused),
            Some(about) => Some(format!(
                "generation {generation} is superseded by generation {about}, which is refused"
            )),
        }
    }

    /// None means that the status has yet to observe `generation`.
    pub fn judge(
        &mut self,
        object: &Value,
        generation: i64,
        version: Option<String>,
        may_be_stale: bool,
    ) -> Option<Standing> {
        let (observed, wanted) = (
            object::observed_generation(object).unwrap_or(0),
            &object["spec"]["desiredUpdate"],
        );
        let head = &object["status"]["history"][0];
        self.0 = (self
            .0
            .take()
            .or(version.map(|version| json!({"version": version}))))
        .or_else(|| named(wanted).filter(|_| object::generation(object) == generation))
        .or_else(|| named(&object["status"]["desired"]).filter(|_| observed == generation));
        let is_done = |target: &Value| is_met_by(target, head) && head["state"] == "Completed";
        if (observed < generation || !self.0.as_ref().is_some_and(is_done))
            && let Some(failure) = self.refusal(object, generation, may_be_stale)
        {
            return Some(Standing::Failed(failure));
        }
        if observed < generation {
            return None;
        }
        let Some(target) = &self.0 else {
            return Some(Standing::Failed(match observed == generation {
                true => format!("generation {generation} names no target"),
                false => format!(
                    "generation {generation} is superseded by generation {observed}; if that kept the target, name it with --for history=VERSION"
                ),
            }));
        };
        let failing = current(object, "Failing", generation);
        let failing = failing.filter(|condition| condition["status"] == "True");
        Some(
            match (is_met_by(target, head), head["state"] == "Completed") {
                (true, true) if failing.is_none() => {
                    Standing::Done(format!("the update to {} is Completed", name(head)))
                }
                (false, _) if observed > generation => Standing::Failed(format!(
                    "the update to {} is superseded by one to {}",
                    name(target),
                    name(head)
                )),
                _ => {
                    let news = failing
                        .or(current(object, "Progressing", generation))
                        .map(describe);
                    Standing::Waiting(news.unwrap_or_else(|| {
                        format!("the update to {} is not complete", name(target))
                    }))
                }
            },
        )
    }
}
