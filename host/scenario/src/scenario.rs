//! A scenario that has been read and checked, and one that is ready to run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde_json::{Map, Value, json};
use trimtab_engine::{Module, Observations, Snapshot};
use trimtab_files::{CLUSTER_FIELD, Document, Error, Lines, Place};
use trimtab_memory::Course;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, Pattern, Propagation, Request, Verb, names, text};

use crate::expect::Expect;
use crate::fault::{Injection, USER};
use crate::format;
use crate::invariant::Invariant;
use crate::reader::Reader;

/// What a step does.
#[derive(Clone)]
pub enum Act {
    /// Applies an object.
    Apply(Value),
    /// Merges a patch into objects.
    Patch(Pattern, Value),
    /// Deletes objects.
    Delete(Pattern),
    /// Moves the clock on.
    Advance(SignedDuration),
    /// Lets present rollouts or Jobs succeed.
    Complete(Pattern),
    /// Holds or fails rollouts or Jobs.
    Steer(Pattern, Course),
    /// Changes config.
    Set(Map<String, Value>),
    /// Replaces a module.
    Swap(format::Swap),
    /// Starts a new host.
    Restart,
    /// Changes the results of probes.
    Observe(Observations),
}

/// One step, with what is expected once it has settled.
#[derive(Clone)]
pub struct Step {
    /// What it does.
    pub act: Act,
    /// Where it is written.
    pub place: Place,
    /// What must hold afterwards.
    pub expects: Vec<Expect>,
    pub(crate) wait_for_quiet: bool,
}

/// A scenario that has been read and checked.
#[derive(Clone)]
pub struct Scenario {
    /// What it shows.
    pub name: String,
    /// It as it is written.
    pub file: format::File,
    /// The same as JSON, to write a changed copy from.
    pub source: Value,
    /// The lines of its values.
    pub lines: Lines,
    /// What its paths start from.
    pub folder: PathBuf,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The time at the start.
    pub now: Timestamp,
    /// How rollouts and Jobs go.
    pub course: Course,
    /// The results of probes at the start.
    pub observations: Observations,
    /// What must hold once the starting state has settled.
    pub opening: Vec<Expect>,
    /// Its steps.
    pub steps: Vec<Step>,
    /// The faults that it injects.
    pub faults: Vec<Injection>,
    pub(crate) invariants: Vec<Invariant>,
    /// The kinds that it names, and where.
    kinds: Vec<(String, Place)>,
}

impl Reader<'_> {
    fn observations(
        &self,
        pointer: &str,
        entries: &[format::Observed],
    ) -> Result<Observations, Error> {
        format::Observed::resolve(entries)
            .map_err(|(index, cause)| self.error(&format!("{pointer}/{index}"), cause))
    }

    fn act(&mut self, at: &str, step: &format::Step) -> Result<Option<Act>, Error> {
        let mut acts = Vec::new();
        if let Some(object) = &step.apply {
            Object::key_of("", object)
                .map_err(|cause| self.error(at, format!("apply: {cause}")))?;
            acts.push(Act::Apply(object.clone()));
        }
        if let Some(partial) = &step.patch {
            let (pattern, patch) = self.partial(at, partial)?;
            acts.push(Act::Patch(pattern, patch));
        }
        let named = [
            (&step.delete, Act::Delete as fn(Pattern) -> Act),
            (&step.complete, Act::Complete),
            (&step.hold, |pattern| Act::Steer(pattern, Course::Hold)),
            (&step.fail, |pattern| Act::Steer(pattern, Course::Fail)),
        ];
        for (text, act) in named {
            acts.extend(
                text.as_ref()
                    .map(|text| self.pattern(at, text).map(act))
                    .transpose()?,
            );
        }
        if let Some(text) = &step.advance {
            let span = text
                .parse::<Span>()
                .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
            let duration = span.ok().filter(SignedDuration::is_positive);
            acts.push(Act::Advance(duration.ok_or_else(|| {
                self.error(at, "advance: write a duration such as 30s, 10m or 31d")
            })?));
        }
        acts.extend(step.set.clone().map(Act::Set));
        acts.extend(step.swap.clone().map(Act::Swap));
        acts.extend((step.restart == Some(true)).then_some(Act::Restart));
        acts.extend(
            step.observe
                .as_ref()
                .map(|entries| {
                    self.observations(&format!("{at}/observe"), entries)
                        .map(Act::Observe)
                })
                .transpose()?,
        );
        match acts.len() + usize::from(step.expect.is_some()) {
            1 => Ok(acts.pop()),
            _ => Err(self.error(at, "a step has exactly one of apply, patch, delete, advance, complete, hold, fail, set, swap, restart, observe and expect")),
        }
    }
}

impl Scenario {
    /// Whether a document is meant to be a scenario.
    pub fn is_one(value: &Value) -> bool {
        value["kind"] == "Scenario"
            && value["apiVersion"]
                .as_str()
                .is_none_or(|version| version.starts_with("trimtab"))
    }

    /// Reads a document of the file at `path`.
    pub fn read(
        Document {
            value: mut source,
            place,
        }: Document,
        lines: Lines,
        path: &Path,
    ) -> Result<Self, Error> {
        if source["apiVersion"] != "trimtab.dev/v1" {
            return Err(place.error(format!(
                "its apiVersion is {}, and this host reads trimtab.dev/v1",
                source["apiVersion"]
            )));
        }
        // A key with nothing after it is null, and means what no key means.
        source
            .as_object_mut()
            .into_iter()
            .for_each(|map| map.retain(|_, value| !value.is_null()));
        let mut reader = Reader {
            lines: &lines,
            kinds: Vec::new(),
        };
        let file: format::File = serde_path_to_error::deserialize(&source).map_err(|error| {
            let pointer = format!("/{}", error.path())
                .replace(['.', '['], "/")
                .replace(']', "");
            reader.error(&pointer, error)
        })?;
        let (mut opening, mut steps) = (Vec::new(), Vec::<Step>::new());
        for (index, step) in file.steps.iter().enumerate() {
            let at = format!("/steps/{index}");
            if let Some(act) = reader.act(&at, step)? {
                steps.push(Step {
                    act,
                    place: lines.place(&at),
                    expects: Vec::new(),
                    wait_for_quiet: step.wait_for_quiet,
                });
            } else if let Some(expect) = &step.expect {
                let expect = Expect::read(&mut reader, &format!("{at}/expect"), expect)?;
                steps
                    .last_mut()
                    .map_or(&mut opening, |step| &mut step.expects)
                    .push(expect);
            }
        }
        let invariants = file.invariants.iter().enumerate();
        let invariants = invariants.map(|(index, rule)| {
            Invariant::read(&mut reader, &format!("/invariants/{index}"), rule)
        });
        let invariants: Vec<_> = invariants.collect::<Result<_, _>>()?;
        if opening.is_empty()
            && invariants.is_empty()
            && steps.iter().all(|step| step.expects.is_empty())
        {
            return Err(
                place.error("the scenario expects nothing; add an `expect` step or an invariant")
            );
        }
        let faults = file.faults.iter().enumerate();
        let faults = faults.map(|(index, fault)| {
            Injection::read(fault).map_err(|cause| reader.error(&format!("/faults/{index}"), cause))
        });
        let namespace = file.namespace.clone().unwrap_or("default".into());
        if !names::is_dns_label(&namespace) {
            return Err(reader.error(
                "/namespace",
                "a namespace is lowercase letters, digits and `-`",
            ));
        }
        Ok(Self {
            name: file.name.clone().unwrap_or_else(|| {
                path.file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into()
            }),
            folder: path.parent().unwrap_or(Path::new("")).into(),
            namespace,
            now: file
                .now
                .as_deref()
                .unwrap_or("2026-01-01T00:00:00Z")
                .parse()
                .map_err(|cause| reader.error("/now", cause))?,
            course: match file.workloads {
                format::Workloads::Succeed => Course::Succeed,
                format::Workloads::Hold => Course::Hold,
                format::Workloads::Fail => Course::Fail,
                format::Workloads::Frozen => Course::Frozen,
            },
            observations: reader.observations("/observations", &file.observations)?,
            faults: faults.collect::<Result<_, _>>()?,
            kinds: reader.kinds,
            opening,
            steps,
            invariants,
            file,
            source,
            lines,
        })
    }

    /// What must hold once `done` steps have settled.
    pub fn expects(&self, done: usize) -> &[Expect] {
        done.checked_sub(1)
            .map_or(&self.opening, |index| &self.steps[index].expects)
    }
}

/// A scenario with its modules and its starting state.
pub struct Script {
    /// The scenario.
    pub scenario: Scenario,
    /// The kinds that its objects define.
    pub catalog: Catalog,
    /// The starting state.
    pub objects: Vec<(Key, Value)>,
    /// The modules that run once so many steps are done, for 0 and for each step that changes them.
    pub lineups: BTreeMap<usize, Vec<Arc<Module>>>,
}

impl Script {
    /// Refuses a kind that nothing in the scenario could make. What is expected of it would hold in vain.
    pub fn check_kinds(&self) -> Result<(), Error> {
        let scopes = self
            .lineups
            .values()
            .flatten()
            .flat_map(|module| module.manifest.scopes());
        let kinds = scopes
            .map(|scope| &scope.kind)
            .chain(self.objects.iter().map(|(key, _)| &key.kind));
        let applied = self.scenario.steps.iter().filter_map(|step| {
            if let Act::Apply(object) = &step.act {
                object["kind"].as_str()
            } else {
                None
            }
        });
        let known: BTreeSet<_> = kinds
            .map(|kind| &*kind.name)
            .chain(applied)
            .chain(["Event"])
            .collect();
        match self
            .scenario
            .kinds
            .iter()
            .find(|(kind, _)| !known.iter().any(|own| own.eq_ignore_ascii_case(kind)))
        {
            Some((kind, place)) => Err(place.error(format!(
                "no module or object of the scenario has the kind `{kind}`{}",
                text::suggestion(kind, known)
            ))),
            None => Ok(()),
        }
    }

    /// The modules that run once `done` steps are done.
    pub fn modules(&self, done: usize) -> Vec<Arc<Module>> {
        self.lineups
            .range(..=done)
            .next_back()
            .map(|(_, modules)| modules.clone())
            .unwrap_or_default()
    }

    /// The requests that a step makes of a cluster that holds `objects`.
    pub fn requests(&self, act: &Act, objects: &Snapshot) -> Result<Vec<Request>, String> {
        let request = |key: &Key, verb| Request::new(USER, key.clone(), verb);
        let with_status = |key: &Key, mut body: Value, verb: fn(Value) -> Verb| {
            let status = body
                .as_object_mut()
                .filter(|_| self.catalog.get(&key.kind).status)
                .and_then(|map| map.remove("status"));
            let status = status.map(|status| Request {
                status: true,
                ..request(key, Verb::MergePatch(json!({"status": status})))
            });
            (body != json!({}))
                .then(|| request(key, verb(body)))
                .into_iter()
                .chain(status)
        };
        Ok(match act {
            Act::Apply(object) => {
                let mut body = object.clone();
                let cluster = body
                    .as_object_mut()
                    .and_then(|map| map.remove(CLUSTER_FIELD))
                    .unwrap_or_default();
                let given = Object::key_of(cluster.as_str().unwrap_or_default(), &body)
                    .map_err(|error| error.to_string())?;
                let key = given.kind.key(
                    self.catalog
                        .get(&given.kind)
                        .namespace(&given.namespace, &self.scenario.namespace),
                    &given.name,
                );
                json_patch::merge(
                    &mut body,
                    &json!({"metadata": {"namespace": Some(&key.namespace).filter(|name| !name.is_empty())}}),
                );
                with_status(&key, body, |body| Verb::Apply { body, force: true }).collect()
            }
            Act::Patch(pattern, patch) => Self::matching(pattern, objects)?
                .iter()
                .flat_map(|object| with_status(object.key(), patch.clone(), Verb::MergePatch))
                .collect(),
            Act::Delete(pattern) => Self::matching(pattern, objects)?
                .iter()
                .map(|object| request(object.key(), Verb::Delete(Propagation::Background)))
                .collect(),
            _ => Vec::new(),
        })
    }

    /// The objects that a step names. There must be one.
    pub fn matching(pattern: &Pattern, objects: &Snapshot) -> Result<Vec<Object>, String> {
        let found: Vec<_> = objects
            .iter()
            .filter(|object| pattern.matches(object.key()))
            .cloned()
            .collect();
        if found.is_empty() {
            Err(format!("there is no {pattern}"))
        } else {
            Ok(found)
        }
    }
}

impl std::fmt::Display for Act {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Apply(object) => {
                let field = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                write!(
                    f,
                    "a user applies {}/{}",
                    field(&object["kind"]),
                    field(&object["metadata"]["name"])
                )
            }
            Self::Patch(pattern, _) => write!(f, "a user patches {pattern}"),
            Self::Delete(pattern) => write!(f, "a user deletes {pattern}"),
            Self::Advance(duration) => write!(f, "{duration:#} pass"),
            Self::Complete(pattern) => write!(f, "the Pods of {pattern} may now succeed"),
            Self::Steer(pattern, Course::Fail) => write!(f, "the Pods of {pattern} now fail"),
            Self::Steer(pattern, _) => write!(f, "the Pods of {pattern} are now held"),
            Self::Set(settings) => write!(
                f,
                "the config changes: {}",
                Vec::from_iter(settings.keys().map(String::as_str)).join(", ")
            ),
            Self::Swap(_) => f.write_str("a module is swapped"),
            Self::Restart => f.write_str("the host restarts"),
            Self::Observe(_) => f.write_str("a probe's result changes"),
        }
    }
}
