//! Carries a plan out on the fake cluster, under the same guards as the host.

use std::collections::BTreeMap;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Decision, Fake};
use crate::export::wit::Source;
use crate::prelude::*;
use crate::{Failure, FailureCause, Operation};

type Refusal = (FailureCause, String);

impl Fake {
    /// Carries out a decision, which may be stale by now, and gives the writes that it made.
    /// To test a crash, shorten its plan first.
    pub fn execute(&mut self, Decision { plan, object, read }: &Decision) -> Vec<String> {
        let actions = read.with_pruning(plan);
        actions.iter().for_each(|action| read.check(action));
        let is_write = |action: &&Action| {
            !matches!(
                action.operation,
                Operation::Event { .. } | Operation::Assert
            )
        };
        let mut writes = actions.iter().filter(is_write).peekable();
        let idle = writes.peek().is_some() && writes.all(|write| read.changes(write).is_empty());

        let (mut written, mut failures, mut results) = (Vec::new(), Vec::new(), Vec::new());
        let failure = |action: &Action, (cause, message): Refusal| Failure {
            target: action.target.clone(),
            cause,
            message,
            generation: object.generation(),
        };
        let mut known: BTreeMap<&Ref, Option<Object>> = BTreeMap::new();
        for (index, action) in actions.iter().enumerate() {
            let in_run = action.independent && index > 0 && actions[index - 1].independent;
            if !failures.is_empty() && !in_run {
                break;
            }
            let run = actions[index..]
                .iter()
                .take_while(|action| action.preflight);
            let mut refused = run.filter(|action| !read.changes(action).is_empty());
            if let Some((action, message)) = refused
                .find_map(|action| Some((action, self.refusals.get(&action.target.kind.kind)?)))
            {
                failures.push(failure(action, (FailureCause::Refused, message.clone())));
                break;
            }
            let expected = known
                .get(&action.target)
                .cloned()
                .unwrap_or_else(|| read.get(&action.target));
            let mut later = actions[index..]
                .iter()
                .filter(|later| later.target == action.target);
            let strict =
                later.any(|later| later.status || later.precondition.resource_version.is_some());
            let outcome = match &action.operation {
                Operation::Event {
                    reason, message, ..
                } => {
                    self.events
                        .extend((!idle).then(|| format!("{reason}: {message}")));
                    Ok(None)
                }
                _ => self
                    .check_guard(action, expected.as_ref(), strict)
                    .and_then(|()| {
                        read.marked(action)
                            .map_err(|why| (FailureCause::Refused, why))
                    })
                    .and_then(|action| self.write(&action, &results)),
            };
            match outcome {
                Ok(None) => {}
                Ok(Some(verb)) => {
                    written.push(format!(
                        "{verb} {}{}",
                        if action.status { "status of " } else { "" },
                        action.target
                    ));
                    known.insert(&action.target, self.get(&action.target));
                }
                Err(refusal) => failures.push(failure(action, refusal)),
            }
            results.push(self.get(&action.target));
        }
        self.failures.insert(object.into(), failures);
        written
    }

    fn check_guard(
        &self,
        action: &Action,
        expected: Option<&Object>,
        strict: bool,
    ) -> Result<(), Refusal> {
        let identity = |object: &Object| {
            (
                object.uid().to_owned(),
                strict.then(|| object.resource_version().to_owned()),
            )
        };
        let expected = expected.filter(|_| !action.precondition.absent);
        match expected.map(identity) == self.get(&action.target).as_ref().map(identity) {
            true => Ok(()),
            false => Err((FailureCause::Stale, "it changed after it was read".into())),
        }
    }

    /// Gives the verb, if the action changed something.
    fn write(
        &mut self,
        action: &Action,
        results: &[Option<Object>],
    ) -> Result<Option<&'static str>, Refusal> {
        let (target, current) = (&action.target, self.get(&action.target));
        let refused = |message: String| (FailureCause::Refused, message);
        let body = action
            .body()
            .map(|body| bound(body, action, results, self.store.revision));
        let result = body
            .as_ref()
            .map(|body| self.store.result(action, body))
            .transpose()
            .map_err(refused)?;
        let verb = match action.operation {
            Operation::Delete(_)
                if current.as_ref().is_some_and(|object| !object.is_deleting()) =>
            {
                "delete"
            }
            _ if result.is_none() || result.as_ref() == current.as_deref() => return Ok(None),
            Operation::Create(_) => "create",
            Operation::Apply { .. } => "apply",
            _ => "patch",
        };
        if let Some(message) = self.refusals.get(&target.kind.kind) {
            return Err(refused(message.clone()));
        }
        let store = Rc::make_mut(&mut self.store);
        match result {
            Some(result) => store.update(target, result),
            None => store.delete(target),
        }
        store.applied.extend(
            body.filter(|_| verb == "apply")
                .map(|body| ((target.clone(), action.status), body)),
        );
        Ok(Some(verb))
    }
}

fn bound(body: &Value, action: &Action, results: &[Option<Object>], seed: u64) -> Value {
    let mut body = body.clone();
    for (source, pointer) in &action.bindings {
        let result = |index: &u32| {
            results
                .get(*index as usize)
                .and_then(Option::as_ref)
                .expect("a binding refers to an earlier write")
        };
        let value = match source {
            Source::Generation(index) => json!(result(index).generation()),
            Source::Uid(index) => json!(result(index).uid()),
            // It differs from write to write, and is the same in each run of a test.
            Source::Random(random) => {
                let alphabet: Vec<_> = random.alphabet.chars().collect();
                let pick = |place| {
                    let digest = crate::names::digest(&format!("{seed} {pointer} {place}"), 6);
                    alphabet[usize::from_str_radix(&digest, 16).unwrap_or(0) % alphabet.len()]
                };
                json!(BASE64_STANDARD.encode(String::from_iter((0..random.length).map(pick))))
            }
        };
        let op = if body.pointer(pointer).is_some() {
            "replace"
        } else {
            "add"
        };
        let patch = serde_json::from_value::<json_patch::Patch>(
            json!([{"op": op, "path": pointer, "value": value}]),
        );
        assert!(
            patch.is_ok_and(|patch| json_patch::patch(&mut body, &patch).is_ok()),
            "`{pointer}` names no place in the body"
        );
    }
    body
}
