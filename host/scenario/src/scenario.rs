//! Reads a scenario's document, and checks all that can be checked without its modules.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;
use trimtab_engine::Observations;
use trimtab_files::{Document, Error, Lines, Place};
use trimtab_memory::Course;
use trimtab_model::names;

use crate::expect::Expect;
use crate::fault::Injection;
use crate::format;
use crate::invariant::Invariant;
use crate::reader::Reader;
use crate::step::{Step, StepKind};

const DEFAULT_START: &str = "2026-01-01T00:00:00Z";

/// A scenario that has been read and checked.
#[derive(Clone)]
pub struct Scenario {
    /// Its `name`, or else its file's.
    pub name: String,
    /// The document, with no defaults filled in.
    pub file: format::File,
    /// The document as JSON, to write a changed copy from.
    pub source: Value,
    /// The line of each value in the document.
    pub lines: Lines,
    /// The folder that its relative paths start from.
    pub folder: PathBuf,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The time at the start.
    pub now: Timestamp,
    /// How rollouts and Jobs go, unless a step says otherwise.
    pub course: Course,
    /// The results of probes at the start.
    pub observations: Observations,
    /// What must hold once the starting state has settled.
    pub initial_expects: Vec<Expect>,
    /// Its steps. An `expect` is none: it belongs to the step before it.
    pub steps: Vec<Step>,
    /// The faults that `test` injects, in order.
    pub faults: Vec<Injection>,
    pub(crate) invariants: Vec<Invariant>,
    /// The kinds that it names, and where.
    pub(crate) kinds: Vec<(String, Place)>,
}

impl Scenario {
    /// Whether a document is meant to be a scenario, if perhaps of a version that cannot be read.
    pub fn is_one(value: &Value) -> bool {
        let api_version = value["apiVersion"].as_str();
        value["kind"] == "Scenario"
            && api_version.is_none_or(|version| version.starts_with("trimtab"))
    }

    /// Reads a document of the file at `path`.
    pub fn read(document: Document, lines: Lines, path: &Path) -> Result<Self, Error> {
        let mut source = document.value;
        if source["apiVersion"] != "trimtab.dev/v1" {
            return Err(document.place.error(format!(
                "its apiVersion is {}, and this host reads trimtab.dev/v1",
                source["apiVersion"]
            )));
        }

        // A key with nothing after it is null, and means what no key means.
        if let Some(map) = source.as_object_mut() {
            map.retain(|_, value| !value.is_null());
        }

        let mut reader = Reader {
            lines: &lines,
            kinds: Vec::new(),
        };
        let file = deserialize(&reader, &source)?;
        let (initial_expects, steps) = read_steps(&mut reader, &file.steps)?;
        let invariants = read_invariants(&mut reader, &file.invariants)?;

        let has_expects =
            !initial_expects.is_empty() || steps.iter().any(|step| !step.expects.is_empty());
        if !has_expects && invariants.is_empty() && file.oracles.is_empty() {
            let help = "the scenario expects nothing; add an `expect` step or an invariant";
            return Err(document.place.error(help));
        }

        let namespace = file.namespace.clone().unwrap_or("default".into());
        if !names::is_dns_label(&namespace) {
            let help = "a namespace is lowercase letters, digits and `-`";
            return Err(reader.error("/namespace", help));
        }

        let now = file.now.as_deref().unwrap_or(DEFAULT_START);
        let now = now.parse().map_err(|cause| reader.error("/now", cause))?;
        let observations = reader.observations("/observations", &file.observations)?;
        let faults = read_faults(&reader, &file.faults)?;

        let name = match &file.name {
            Some(name) => name.clone(),
            None => path.file_stem().unwrap_or_default().display().to_string(),
        };
        let course = match file.workloads {
            format::Workloads::Succeed => Course::Succeed,
            format::Workloads::Hold => Course::Hold,
            format::Workloads::Fail => Course::Fail,
            format::Workloads::Frozen => Course::Frozen,
        };
        Ok(Self {
            name,
            folder: path.parent().unwrap_or(Path::new("")).into(),
            namespace,
            now,
            course,
            observations,
            faults,
            kinds: reader.kinds,
            initial_expects,
            steps,
            invariants,
            file,
            source,
            lines,
        })
    }

    pub(crate) fn asks(&self, oracle: format::Oracle) -> bool {
        self.file.oracles.contains(&oracle)
    }

    /// What must hold once so many steps have settled.
    pub fn expects(&self, steps_done: usize) -> &[Expect] {
        match steps_done {
            0 => &self.initial_expects,
            _ => &self.steps[steps_done - 1].expects,
        }
    }
}

fn deserialize(reader: &Reader<'_>, source: &Value) -> Result<format::File, Error> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        // From `steps[2].expect` to `/steps/2/expect`.
        let path = error.path().to_string();
        let pointer = format!("/{}", path.replace(['.', '['], "/").replace(']', ""));
        reader.error(&pointer, error)
    })
}

/// The expectations that come before the first step, and the steps.
fn read_steps(
    reader: &mut Reader<'_>,
    entries: &[format::Step],
) -> Result<(Vec<Expect>, Vec<Step>), Error> {
    let mut initial_expects = Vec::new();
    let mut steps: Vec<Step> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let pointer = format!("/steps/{index}");
        if let Some(kind) = StepKind::read(reader, &pointer, entry)? {
            steps.push(Step {
                kind,
                place: reader.lines.place(&pointer),
                expects: Vec::new(),
                user: entry.user.as_ref().map(|own| serde_json::json!(own).into()),
                wait_for_quiet: entry.wait_for_quiet,
            });
        } else if let Some(expect) = &entry.expect {
            let expect = Expect::read(reader, &format!("{pointer}/expect"), expect)?;
            match steps.last_mut() {
                Some(step) => step.expects.push(expect),
                None => initial_expects.push(expect),
            }
        }
    }
    Ok((initial_expects, steps))
}

fn read_invariants(
    reader: &mut Reader<'_>,
    entries: &[format::Invariant],
) -> Result<Vec<Invariant>, Error> {
    let mut invariants = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let pointer = format!("/invariants/{index}");
        invariants.push(Invariant::read(reader, &pointer, entry)?);
    }
    Ok(invariants)
}

fn read_faults(reader: &Reader<'_>, entries: &[format::Fault]) -> Result<Vec<Injection>, Error> {
    let mut faults = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let pointer = format!("/faults/{index}");
        let injection = Injection::read(entry).map_err(|cause| reader.error(&pointer, cause))?;
        faults.push(injection);
    }
    Ok(faults)
}
