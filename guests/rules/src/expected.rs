//! Tells the host which fields of which kinds a policy names, so that it can warn of one that no schema has.

use std::collections::BTreeSet;

use trimtab_cel::{Path, Step};
use trimtab_sdk::prelude::*;

use crate::config::{Config, Items, Match, Rule};
use crate::namespace;
use crate::scope::{CHILD, ITEM};
use crate::sites::{Expression, Part};
use crate::template::OPENING;

/// The kinds that a value can be a part of, and the steps to that part.
type Field = (Vec<Kind>, Vec<Step>);

/// Variables that each choose among others could lead to very many.
const MAX_FIELDS: usize = 1000;

pub fn declare(mut manifest: Manifest, config: &Config, all: &[Expression<'_>]) -> Manifest {
    let mut seen = BTreeSet::new();
    for expression in all {
        let paths = expression.program.named_paths().into_iter();
        let mut open = Vec::from_iter(paths.map(|path| (path, expression.site.part)));
        for _ in 0..MAX_FIELDS {
            let Some((path, part)) = open.pop() else {
                break;
            };
            open.extend(sources(&path, part, config, all).unwrap_or_default());
            let (kinds, steps) = field(&path, part, config).unwrap_or_default();
            let names = Vec::from_iter(steps.iter().filter_map(name_of));
            if !names.is_empty() && seen.insert((kinds.clone(), names.clone())) {
                manifest = manifest.expects_field(kinds, names, &expression.site.path);
            }
        }
    }
    declare_mutated(manifest, config)
}

/// The server drops an unknown field from a patch, where it refuses one in a child.
fn declare_mutated(mut manifest: Manifest, config: &Config) -> Manifest {
    let kinds = Vec::from_iter(config.matches().iter().map(Match::kind));
    for (index, rule) in config.rules.iter().enumerate() {
        let mut paths = BTreeSet::new();
        for (name, value) in rule.mutate.iter().flatten() {
            add_leaves(&mut paths, vec![name.clone()], value);
        }
        let place = format!("rules[{index}].mutate");
        for path in paths {
            manifest = manifest.expects_field(kinds.clone(), path, &place);
        }
    }
    manifest
}

/// Adds the path of each innermost value of `template`, which is at `path`. A key with an expression ends a path.
fn add_leaves(paths: &mut BTreeSet<Vec<String>>, path: Vec<String>, template: &Value) {
    if path.last().is_some_and(|name| name.contains(OPENING)) {
        paths.insert(path[..path.len() - 1].to_vec());
        return;
    }
    let below = |name: &str| [&path[..], &[name.to_owned()]].concat();
    match template {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                add_leaves(paths, below(name), value);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                add_leaves(paths, below("*"), item);
            }
        }
        _ => {
            paths.insert(path);
        }
    }
}

fn name_of(step: &Step) -> Option<String> {
    match step {
        Step::Field(name) => Some(name.to_string()),
        Step::Items => Some("*".into()),
        Step::Presence => None,
    }
}

fn rule_of<'a>(part: Part<'_>, config: &'a Config) -> Option<&'a Rule> {
    config
        .rules
        .iter()
        .find(|rule| Part::Rule(&rule.name) == part)
}

/// What `path`, which is in `part`, stands for if it leads into a variable or an `item`.
fn sources<'a>(
    path: &Path,
    part: Part<'_>,
    config: &Config,
    all: &[Expression<'a>],
) -> Option<Vec<(Path, Part<'a>)>> {
    let (definition, more) = match (&*path.variable, &path.steps[..]) {
        ("variables", [Step::Field(name), below @ ..]) => {
            let found = all.iter().find(|own| own.site.part == Part::Variable(name));
            (found?, below.to_vec())
        }
        (ITEM, steps) => {
            let Some(Items::Expression(text)) = &rule_of(part, config)?.for_each else {
                return None;
            };
            let found = all.iter().find(|own| own.text == text);
            (found?, [&[Step::Items], steps].concat())
        }
        _ => return None,
    };
    let extended = |mut origin: Path| {
        origin.steps.extend_from_slice(&more);
        (origin, definition.site.part)
    };
    Some(
        definition
            .program
            .origins()
            .into_iter()
            .map(extended)
            .collect(),
    )
}

/// The field that `path`, which is in `part`, names if it leads into an object.
fn field(path: &Path, part: Part<'_>, config: &Config) -> Option<Field> {
    let in_objects = |kind: Kind, is_list: bool, steps: &[Step]| match steps {
        [Step::Items, below @ ..] if is_list => Some((vec![kind], below.to_vec())),
        _ if is_list => None,
        _ => Some((vec![kind], steps.to_vec())),
    };
    match (&*path.variable, &path.steps[..]) {
        (namespace::VARIABLE, steps) => Some((vec![namespace::kind()], steps.to_vec())),
        ("object" | "oldObject", steps) => {
            let kinds = config.matches().iter().map(Match::kind);
            Some((kinds.collect(), steps.to_vec()))
        }
        ("reads", [Step::Field(name), below @ ..]) => {
            let read = config.reads.get(&**name)?;
            in_objects(read.kind(), read.name.is_none(), below)
        }
        ("children", [Step::Field(name), below @ ..]) => {
            let rule = rule_of(Part::Rule(name), config)?;
            in_objects(rule.generated_kind()?, rule.for_each.is_some(), below)
        }
        (CHILD, steps) => in_objects(rule_of(part, config)?.generated_kind()?, false, steps),
        _ => None,
    }
}
