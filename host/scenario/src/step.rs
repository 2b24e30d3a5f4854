//! The steps of a scenario: what a user or the cluster does while the host runs.

use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde_json::{Map, Value, json};
use trimtab_engine::{Observations, PAUSED};
use trimtab_files::{Error, Place};
use trimtab_memory::Course;
use trimtab_model::{Object, Pattern, text};

use crate::expect::Expect;
use crate::format;
use crate::reader::Reader;

/// A story shows this much of a patch.
const MAX_PATCH_BYTES: usize = 160;

/// One step, with the expectations that follow it in the file.
#[derive(Clone)]
pub struct Step {
    /// What the step does.
    pub kind: StepKind,
    /// Where it is written.
    pub place: Place,
    /// What must hold once host and cluster have settled after it.
    pub expects: Vec<Expect>,
    /// The `userInfo` of its requests, if it gives one.
    pub(crate) user: Option<Arc<Value>>,
    /// Whether the `earlyStep` fault must leave it alone.
    pub(crate) wait_for_quiet: bool,
}

/// What a step does.
#[derive(Clone)]
pub enum StepKind {
    /// Applies an object, server-side and with force.
    Apply(Value),
    /// Merges a patch into the objects that match.
    Patch(Pattern, Value),
    /// Deletes the objects that match, and leaves their dependents to the garbage collector.
    Delete(Pattern),
    /// Moves the clock on, through each timer on the way.
    Advance(SignedDuration),
    /// Lets the present rollouts or Jobs of the objects that match succeed.
    Complete(Pattern),
    /// Holds or fails rollouts or Jobs, also those to come.
    Steer(Pattern, Course),
    /// Changes config in the running host.
    Set(Map<String, Value>),
    /// Replaces a module in the running host.
    Swap(format::Swap),
    /// Starts another module, such as a canary.
    Add(Value),
    /// Ends the module with this name. Its objects stay as they are.
    Remove(String),
    /// Starts a new host, which remembers nothing.
    Restart,
    /// Changes the results of probes.
    Observe(Observations),
}

impl StepKind {
    /// Reads an entry of `steps`. None means that it is an `expect`.
    pub(crate) fn read(
        reader: &mut Reader<'_>,
        pointer: &str,
        given: &format::Step,
    ) -> Result<Option<Self>, Error> {
        let mut found = Vec::new();
        if let Some(object) = &given.apply {
            if let Err(cause) = Object::key_of("", object) {
                return Err(reader.error(pointer, format!("apply: {cause}")));
            }
            found.push(Self::Apply(object.clone()));
        }
        if let Some(partial) = &given.patch {
            let (pattern, patch) = reader.partial(pointer, partial)?;
            found.push(Self::Patch(pattern, patch));
        }
        for (text, value) in [(&given.pause, json!("true")), (&given.resume, Value::Null)] {
            if let Some(text) = text {
                let patch = json!({"metadata": {"annotations": {PAUSED: value}}});
                found.push(Self::Patch(reader.pattern(pointer, text)?, patch));
            }
        }
        if let Some(text) = &given.delete {
            found.push(Self::Delete(reader.pattern(pointer, text)?));
        }
        if let Some(text) = &given.complete {
            found.push(Self::Complete(reader.pattern(pointer, text)?));
        }
        if let Some(text) = &given.hold {
            found.push(Self::Steer(reader.pattern(pointer, text)?, Course::Hold));
        }
        if let Some(text) = &given.fail {
            found.push(Self::Steer(reader.pattern(pointer, text)?, Course::Fail));
        }
        if let Some(text) = &given.advance {
            let Some(duration) = parse_positive_duration(text) else {
                let help = "advance: write a duration such as 30s, 10m or 31d";
                return Err(reader.error(pointer, help));
            };
            found.push(Self::Advance(duration));
        }
        if let Some(settings) = &given.set {
            found.push(Self::Set(settings.clone()));
        }
        if let Some(swap) = &given.swap {
            found.push(Self::Swap(swap.clone()));
        }
        found.extend(given.add.clone().map(Self::Add));
        found.extend(given.remove.clone().map(Self::Remove));
        if given.restart == Some(true) {
            found.push(Self::Restart);
        }
        if let Some(entries) = &given.observe {
            let observations = reader.observations(&format!("{pointer}/observe"), entries)?;
            found.push(Self::Observe(observations));
        }

        if found.len() + usize::from(given.expect.is_some()) != 1 {
            let help = "a step has exactly one of apply, patch, delete, advance, complete, hold, \
                        fail, pause, resume, set, swap, add, remove, restart, observe and expect";
            return Err(reader.error(pointer, help));
        }
        let sends = matches!(
            found[..],
            [Self::Apply(_) | Self::Patch(..) | Self::Delete(_)]
        );
        if given.user.is_some() && !sends {
            return Err(reader.error(pointer, "`user` goes with apply, patch and delete"));
        }
        Ok(found.pop())
    }
}

fn parse_positive_duration(text: &str) -> Option<SignedDuration> {
    let span: Span = text.parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    duration.is_positive().then_some(duration)
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply(object) => {
                let kind = object["kind"].as_str().unwrap_or_default();
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                write!(f, "a user applies {kind}/{name}")
            }
            Self::Patch(pattern, _) if pattern.kind.eq_ignore_ascii_case("Secret") => {
                write!(f, "a user patches {pattern}")
            }
            Self::Patch(pattern, patch) => {
                let patch = text::shorten(patch.to_string(), MAX_PATCH_BYTES);
                write!(f, "a user patches {pattern} with {patch}")
            }
            Self::Delete(pattern) => write!(f, "a user deletes {pattern}"),
            Self::Advance(duration) => write!(f, "{duration:#} pass"),
            Self::Complete(pattern) => write!(f, "the Pods of {pattern} may now succeed"),
            Self::Steer(pattern, Course::Fail) => write!(f, "the Pods of {pattern} now fail"),
            Self::Steer(pattern, _) => write!(f, "the Pods of {pattern} are now held"),
            Self::Set(settings) => {
                let keys: Vec<_> = settings.keys().map(String::as_str).collect();
                write!(f, "the config changes: {}", keys.join(", "))
            }
            Self::Swap(_) => f.write_str("a module is swapped"),
            Self::Add(_) => f.write_str("a module is added"),
            Self::Remove(name) => write!(f, "the module {name} is removed"),
            Self::Restart => f.write_str("the host restarts"),
            Self::Observe(_) => f.write_str("a probe's result changes"),
        }
    }
}
