//! The client's side of `cluster-version`.

use serde_json::{Value, json};
use trimtab_sdk::Object;

use super::{Standing, current, describe, text};

/// The target of the generation that is waited for, once some version of the object has shown it.
#[derive(Default)]
pub(super) struct Memory(Option<Value>);

fn named(target: &Value) -> Option<Value> {
    (!name(target).is_empty()).then(|| target.clone())
}

fn name(target: &Value) -> &str {
    Some(text(&target["version"])).filter(|version| !version.is_empty()).unwrap_or(text(&target["image"]))
}

fn is_met_by(target: &Value, other: &Value) -> bool {
    ["version", "image"].iter().all(|field| ["", text(&other[field])].contains(&text(&target[field]).trim()))
}

impl Memory {
    /// None means that the status has yet to observe `generation`.
    pub fn judge(&mut self, object: &Object, generation: i64, version: Option<String>) -> Option<Standing> {
        let (observed, wanted) =
            (object.observed_generation().unwrap_or(0), &object["spec"]["desiredUpdate"]);
        let head = &object["status"]["history"][0];
        self.0 = (self.0.take().or(version.map(|version| json!({"version": version}))))
            .or_else(|| named(wanted).filter(|_| object.generation() == generation))
            .or_else(|| named(&object["status"]["desired"]).filter(|_| observed == generation));
        if observed < generation {
            let refusal =
                object.condition("ReleaseAccepted").filter(|condition| condition["status"] == "False")?;
            // Some CRDs drop a condition's observedGeneration, so the message starts with it too.
            let told =
                || text(&refusal["message"]).strip_prefix("generation ")?.split_once(':')?.0.parse().ok();
            let refused =
                refusal["observedGeneration"].as_i64().or_else(told).filter(|own| *own >= generation)?;
            let same =
                refused == generation || self.0.as_ref().is_some_and(|target| is_met_by(target, wanted));
            return Some(Standing::Failed(match same {
                true => format!("the target is refused: {}", text(&refusal["message"])),
                false => {
                    format!("generation {generation} is superseded by generation {refused}, which is refused")
                }
            }));
        }
        let Some(target) = &self.0 else {
            return Some(Standing::Failed(match observed == generation {
                true => format!("generation {generation} names no target"),
                false => format!(
                    "generation {generation} is superseded by generation {observed}; if that kept the target, name it with --for history=VERSION"
                ),
            }));
        };
        Some(match (is_met_by(target, head), head["state"] == "Completed") {
            (true, true) => Standing::Done(format!("the update to {} is Completed", name(head))),
            (false, _) if observed > generation => Standing::Failed(format!(
                "the update to {} is superseded by one to {}",
                name(target),
                name(head)
            )),
            _ => {
                let failing =
                    current(object, "Failing", generation).filter(|condition| condition["status"] == "True");
                let news = failing.or(current(object, "Progressing", generation)).map(describe);
                Standing::Waiting(
                    news.unwrap_or_else(|| format!("the update to {} is not complete", name(target))),
                )
            }
        })
    }
}
