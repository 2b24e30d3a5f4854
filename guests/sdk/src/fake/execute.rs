//! Carries a plan out on the fake cluster, under the same guards as the host.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Decision, Fake, Host, validate};
use crate::export::wit::{Random, Source};
use crate::prelude::*;
use crate::{Failure, FailureCause, Operation, Precondition, names};

type Refusal = (FailureCause, String);

fn refused(message: impl Into<String>) -> Refusal {
    (FailureCause::Refused, message.into())
}

/// A plan that is being carried out.
struct Execution<'a> {
    fake: &'a mut Fake,
    /// What the decision read.
    read: &'a Host,
    /// That, with the plan's own writes. The host judges each action by this, and not by the cluster.
    known: Host,
    /// The target after each action so far, for bindings.
    results: Vec<Option<Object>>,
    written: Vec<String>,
}

impl Fake {
    /// Carries out a decision, which may be stale by now, and gives the writes that it made.
    /// To test a crash, shorten its plan first.
    pub fn execute(&mut self, Decision { plan, object, read }: &Decision) -> Vec<String> {
        validate::plan(plan, read);
        let actions = read.with_pruning(plan);
        let key = Ref::from(object);
        let previous_events = self.previous_events.remove(&key).unwrap_or_default();

        let mut execution = Execution {
            fake: self,
            read,
            known: read.clone(),
            results: Vec::new(),
            written: Vec::new(),
        };
        let has_writes = actions.iter().any(is_write);
        let is_idle = execution.changes_nothing(&actions);

        let mut events = Vec::new();
        let mut failures = Vec::new();
        for (index, action) in actions.iter().enumerate() {
            let in_run = action.independent && index > 0 && actions[index - 1].independent;
            if !failures.is_empty() && !in_run {
                break;
            }
            if let Some((action, refusal)) = execution.failed_preflight(&actions[index..]) {
                failures.push(failure(action, refusal, object));
                break;
            }

            let mut result = None;
            if let Operation::Event {
                reason, message, ..
            } = &action.operation
            {
                let event = format!("{reason}: {message}");
                if !is_idle || (!has_writes && !previous_events.contains(&event)) {
                    execution.fake.events.push(event.clone());
                }
                events.push(event);
            } else {
                match execution.carry_out(&actions[index..]) {
                    Ok(()) => result = execution.known.whole(&action.target).cloned(),
                    Err(refusal) => failures.push(failure(action, refusal, object)),
                }
            }
            execution.results.push(result);
        }

        let written = execution.written;
        self.previous_events.insert(key.clone(), events);
        self.failures.insert(key, failures);
        written
    }
}

fn is_write(action: &Action) -> bool {
    !matches!(
        action.operation,
        Operation::Event { .. } | Operation::Assert
    )
}

fn failure(action: &Action, (cause, message): Refusal, reconciled: &Object) -> Failure {
    Failure {
        target: action.target.clone(),
        cause,
        message,
        generation: reconciled.generation(),
    }
}

impl Execution<'_> {
    fn changes_nothing(&self, actions: &[Action]) -> bool {
        let read = |action: &Action| self.read.whole(&action.target).cloned();
        let results: Vec<_> = actions.iter().map(read).collect();
        actions.iter().filter(|own| is_write(own)).all(|action| {
            let prepared = self.prepare(action, &results);
            prepared.is_ok_and(|action| self.read.changes_of_marked(&action).is_empty())
        })
    }

    /// The write that the host would send for `action`.
    fn prepare(&self, action: &Action, results: &[Option<Object>]) -> Result<Action, Refusal> {
        let mut action = self.read.marked(action).map_err(refused)?;
        bind(&mut action, results, self.fake.store.revision).map_err(refused)?;
        Ok(action)
    }

    /// The first action that the server would refuse, in the run of preflight actions at the start of `rest`.
    fn failed_preflight<'b>(&self, rest: &'b [Action]) -> Option<(&'b Action, Refusal)> {
        for action in rest.iter().take_while(|action| action.preflight) {
            let Ok(prepared) = self.prepare(action, &self.results) else {
                continue;
            };
            if self.known.changes_of_marked(&prepared).is_empty() {
                continue;
            }
            if let Some(message) = self.fake.refusals.get(&action.target.kind.kind) {
                return Some((action, refused(message)));
            }
            // What is missing may be made by an earlier action of the run.
            if matches!(action.operation, Operation::JsonPatch(_))
                && self.fake.get(&action.target).is_some()
                && let Err(message) = self.fake.store.result(&prepared)
            {
                return Some((action, refused(message)));
            }
        }
        None
    }

    /// Carries out the first of `rest`, which is a write or an assert.
    fn carry_out(&mut self, rest: &[Action]) -> Result<(), Refusal> {
        let action = self.prepare(&rest[0], &self.results)?;
        let target = &action.target;
        let stored = self.fake.get(target);
        let guard = self.guard(&action, rest);
        if !is_write(&action) {
            // To the module, an object outside its selector does not exist.
            let visible = stored.filter(|object| self.read.sees(object));
            return self.check_guard(&guard, visible.as_ref());
        }

        if self.known.changes_of_marked(&action).is_empty() {
            return Ok(());
        }
        let exists = self.known.whole(target).is_some();
        match action.operation {
            Operation::Create(_) if exists => return Err(refused("it already exists")),
            Operation::Create(_) => {}
            Operation::Apply { .. } if !action.status => {}
            _ if !exists => return Err(refused("it does not exist")),
            _ => {}
        }

        let is_delete = matches!(action.operation, Operation::Delete(_));
        if stored.is_some() || !is_delete {
            self.check_guard(&guard, stored.as_ref())?;
        }
        if let Some(message) = self.fake.refusals.get(&target.kind.kind) {
            return Err(refused(message));
        }
        let store = Rc::make_mut(&mut self.fake.store);
        store.write(&action).map_err(refused)?;
        Rc::make_mut(&mut self.known.store).copy_from(store, target);

        let verb = match action.operation {
            Operation::Create(_) => "create",
            Operation::Apply { .. } => "apply",
            Operation::Delete(_) => "delete",
            _ => "patch",
        };
        let subresource = if action.on_subresource() {
            "status of "
        } else {
            ""
        };
        self.written.push(format!("{verb} {subresource}{target}"));
        Ok(())
    }

    /// The action's own precondition, with what the host adds to it. `rest` starts with the action.
    fn guard(&self, action: &Action, rest: &[Action]) -> Precondition {
        let mut guard = action.precondition.clone();
        let known = self.known.whole(&action.target).filter(|_| !guard.absent);
        let Some(known) = known else {
            guard.absent = guard.uid.is_none() && guard.resource_version.is_none();
            return guard;
        };
        guard.uid.get_or_insert_with(|| known.uid().into());

        // A version that the module did not get from its read stays as it gave it.
        let read_version = self
            .read
            .whole(&action.target)
            .map(Object::resource_version);
        let given_version = guard.resource_version.as_deref();
        if given_version.is_some() && given_version != read_version {
            return guard;
        }

        // A write is guarded as strictly as any later one to its target.
        let is_strict = |later: &Action| {
            later.target == action.target
                && (later.on_subresource() || later.precondition.resource_version.is_some())
        };
        if is_strict(action) || rest.iter().any(is_strict) {
            guard.resource_version = Some(known.resource_version().into());
        }
        guard
    }

    fn check_guard(&self, guard: &Precondition, stored: Option<&Object>) -> Result<(), Refusal> {
        let differs = |wanted: &Option<String>, actual: &str| {
            wanted.as_ref().is_some_and(|wanted| wanted != actual)
        };
        let message = match stored {
            None if guard.absent => return Ok(()),
            None => "it no longer exists",
            Some(object) if guard.absent && !self.read.sees(object) => {
                return Err(refused("it exists, outside the module's label selector"));
            }
            Some(_) if guard.absent => "it exists, but was read as missing",
            Some(object) if differs(&guard.uid, object.uid()) => "it was replaced by a namesake",
            Some(object) if differs(&guard.resource_version, object.resource_version()) => {
                "it changed after it was read"
            }
            Some(_) => return Ok(()),
        };
        Err((FailureCause::Stale, message.into()))
    }
}

/// Puts the results of earlier actions, and random values, into the body of `action`.
fn bind(action: &mut Action, results: &[Option<Object>], seed: u64) -> Result<(), String> {
    for (source, pointer) in action.bindings.clone() {
        let result = |index: u32, field: &str| {
            let object = results.get(index as usize).and_then(Option::as_ref);
            object.ok_or_else(|| format!("action {index} gave no {field}"))
        };
        let value = match source {
            Source::Generation(index) => json!(result(index, "generation")?.generation()),
            Source::Uid(index) => json!(result(index, "uid")?.uid()),
            Source::Random(random) => json!(random_value(&random, &format!("{seed} {pointer}"))),
        };
        if let Some(slot) = validate::slot(action, &pointer) {
            *slot = value;
        }
    }
    Ok(())
}

/// It differs from write to write, and is the same in each run of a test.
fn random_value(random: &Random, seed: &str) -> String {
    let alphabet: Vec<_> = random.alphabet.chars().collect();
    let mut text = String::new();
    for place in 0..random.length {
        let digest = names::digest(&format!("{seed} {place}"), 6);
        let number = usize::from_str_radix(&digest, 16).unwrap_or(0);
        text.push(alphabet[number % alphabet.len()]);
    }
    BASE64_STANDARD.encode(text)
}
