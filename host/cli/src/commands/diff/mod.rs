//! `trimtab diff`.

mod journal;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_engine::Decision;
use trimtab_loader::{Loader, ModuleSet};

use super::decide;
use super::sides::Sides;
use crate::args::{Diff, Format, PreviewFormat};
use crate::render::difference::{Difference, Pair};
use crate::{Verdict, installed, modules, render};

pub fn run(args: &Diff, loader: &Loader) -> Result<Verdict> {
    let (settings, mut pairs) = match &args.journal {
        Some(folder) => (Vec::new(), journal::pairs(args, folder, loader)?),
        None => {
            let loader = installed::loader(loader, &args.live);
            let sides = Sides::load(args, &modules::in_namespace(&loader, &args.modules))?;
            (sides.settings()?, decide_on_state(args, &sides)?)
        }
    };
    let compared = pairs.len();
    pairs.retain(|pair| pair.doubt.is_some() || gist(args, &pair.old) != gist(args, &pair.new));
    let difference = Difference {
        settings,
        pairs,
        compared,
        show_secrets: args.files.show_secrets,
    };

    let mut out = render::stdout();
    match args.output {
        PreviewFormat::Text => difference.write(&mut out)?,
        PreviewFormat::Markdown => difference.write_markdown(&mut out)?,
        PreviewFormat::Json => render::data(&mut out, Format::Json, &difference.json())?,
        PreviewFormat::Yaml => render::data(&mut out, Format::Yaml, &difference.json())?,
    }
    out.flush()?;
    Ok(Verdict::finding_if(difference.is_found()))
}

/// What is compared of a decision. That includes the values of Secrets, which are not shown.
fn gist(args: &Diff, side: &Option<Arc<Decision>>) -> Option<Value> {
    let mut value = json!(render::json::decision(&render::record(
        side.as_ref()?,
        true
    )));
    value["module"] = Value::Null;
    if args.ignore_reasons {
        value["reason"] = Value::Null;
    }
    for action in value["actions"].as_array_mut()? {
        action["index"] = Value::Null;
    }
    Some(value)
}

/// Both sides decide on one reading of the state, at one time.
fn decide_on_state(args: &Diff, sides: &Sides) -> Result<Vec<Pair>> {
    let namespace = args.modules.namespace.as_deref();
    let both = ModuleSet::new(&[&sides.old[..], &sides.new].concat(), namespace)?;
    let (mut preview, _) = decide::preview(&both, &args.files, &args.live)?;
    let old = ModuleSet::new(&sides.old, namespace)?;
    let mut new = ModuleSet::new(&sides.new, namespace)?;
    new.modules = trimtab_engine::succeed(&new.modules, &old.modules);
    let given = preview.cluster.clone();
    let mut decide = |set: &ModuleSet| {
        preview.cluster = given.clone();
        let at_admission = preview.admit_through(&set.modules);
        let mut decisions = Vec::new();
        for (is_stored, own) in [(false, at_admission), (true, decide::all(&preview, set))] {
            for decision in own {
                // A canary's decision is compared with that of the module whose place it takes.
                let input = &decision.input;
                let module = input.module.stable_name().clone();
                decisions.push(((module, input.object.key().clone(), is_stored), decision));
            }
        }
        decisions
    };

    let mut pairs: BTreeMap<_, Pair> = BTreeMap::new();
    for (subject, decision) in decide(&old) {
        pairs.entry(subject).or_default().old = Some(decision);
    }
    for (subject, decision) in decide(&new) {
        pairs.entry(subject).or_default().new = Some(decision);
    }
    Ok(pairs.into_values().collect())
}
