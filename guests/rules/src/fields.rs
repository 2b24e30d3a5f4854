//! Asks the host for only those fields of each kind that the expressions can read.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_cel::{Path, Step};
use trimtab_sdk::prelude::*;

use crate::config::{Config, Read};
use crate::namespace;
use crate::sites::Expression;

/// Stands for the whole object among a kind's paths.
const WHOLE: &str = "";
/// The host shows these in any case.
const ALWAYS_SHOWN: [&str; 3] = ["apiVersion", "kind", "metadata"];

pub fn narrow(mut manifest: Manifest, config: &Config, expressions: &[Expression<'_>]) -> Manifest {
    let paths = Vec::from_iter(expressions.iter().flat_map(|own| own.program.paths()));
    let mut wanted: BTreeMap<Kind, BTreeSet<String>> = BTreeMap::new();
    for own in config.matches() {
        wanted
            .entry(own.kind())
            .or_default()
            .extend(of_object(config, &paths));
    }
    for (name, read) in &config.reads {
        wanted
            .entry(read.kind())
            .or_default()
            .extend(of_read(name, read, &paths));
    }
    if namespace::is_read(config, expressions) {
        let own = paths
            .iter()
            .filter(|path| path.variable == namespace::VARIABLE);
        let fields = own.filter_map(|path| field_of(&path.steps));
        wanted.entry(namespace::kind()).or_default().extend(fields);
    }
    // Any field of a child may bear on its readiness.
    for kind in config.child_kinds() {
        wanted.remove(&kind);
    }

    for (kind, fields) in wanted {
        if !fields.contains(WHOLE) {
            manifest = manifest.fields(kind, &Vec::from_iter(fields.iter().map(String::as_str)));
        }
    }
    manifest
}

fn of_object(config: &Config, paths: &[Path]) -> Vec<String> {
    let own = paths
        .iter()
        .filter(|path| matches!(&*path.variable, "object" | "oldObject"));
    let mut fields = Vec::from_iter(own.filter_map(|path| field_of(&path.steps)));
    if config.has_status_rule() {
        fields.push("status".into());
    }
    fields
}

fn of_read(name: &str, read: &Read, paths: &[Path]) -> Vec<String> {
    let mut fields = Vec::new();
    for path in paths.iter().filter(|path| path.variable == "reads") {
        let steps = match &path.steps[..] {
            [Step::Field(other), ..] if **other != *name => continue,
            [_, Step::Items, below @ ..] if read.name.is_none() => below,
            [_, below @ ..] => below,
            [] => &[],
        };
        fields.extend(field_of(steps));
    }
    fields
}

/// The dotted path that covers `steps` from an object. None if the object's metadata is enough.
fn field_of(steps: &[Step]) -> Option<String> {
    if steps == [Step::Presence] {
        return None;
    }
    let mut names = Vec::new();
    for step in steps {
        match step {
            Step::Field(name) if !name.is_empty() && !name.contains('.') => names.push(&**name),
            _ => break,
        }
    }
    if names.first().is_some_and(|top| ALWAYS_SHOWN.contains(top)) {
        return None;
    }
    Some(names.join("."))
}
