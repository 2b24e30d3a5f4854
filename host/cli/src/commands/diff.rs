//! `trimtab diff`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_engine::{Decision, Secrets};
use trimtab_loader::recorded::ReplayModules;
use trimtab_loader::{Loaded, Loader, ModuleSet, Resource};
use trimtab_model::text::count;

use super::decide::Source;
use crate::args::{Diff, Format};
use crate::progress::Spinner;
use crate::render::{self, CHANGED, NAME, STRONG, paint};
use crate::{Verdict, modules};

/// One object's decision on each side. A side that does not reconcile it has none.
struct Pair {
    sides: [Option<Arc<Decision>>; 2],
    /// Its number in a journal, and why the two cannot be compared.
    recorded: Option<(u64, Option<String>)>,
}

pub fn run(args: &Diff, loader: &Loader) -> Result<Verdict> {
    let pairs = match &args.journal {
        Some(journal) => from_journal(args, journal, loader)?,
        None => from_state(args, loader)?,
    };
    // Secret values are compared, and not shown.
    let gist = |side: &Option<Arc<Decision>>| {
        let mut value = render::json::decision(side.as_ref()?, &Secrets::revealed());
        value["reason"] = if args.ignore_reasons {
            Value::Null
        } else {
            value["reason"].take()
        };
        value["actions"]
            .as_array_mut()?
            .iter_mut()
            .for_each(|action| action["index"] = Value::Null);
        Some(value)
    };
    let (mut out, mut listed, mut differing) = (render::stdout(), Vec::new(), 0);
    for Pair { sides, recorded } in &pairs {
        let doubt = recorded.as_ref().and_then(|(_, doubt)| doubt.as_ref());
        let Some(any) = sides
            .iter()
            .flatten()
            .next()
            .filter(|_| doubt.is_some() || gist(&sides[0]) != gist(&sides[1]))
        else {
            continue;
        };
        differing += usize::from(doubt.is_none());
        let shown = |side: &Option<Arc<Decision>>| {
            side.as_ref().map(|own| {
                render::json::decision(own, &render::secrets(own, args.files.show_secrets))
            })
        };
        let ([old, new], id) = (
            sides.each_ref().map(shown),
            recorded.as_ref().map(|(id, _)| *id),
        );
        if args.output != Format::Text {
            let object = render::json::reference(any.input.object.key());
            listed.push(json!({"module": any.input.module.name, "object": object, "decision": id, "unknown": doubt, "old": old, "new": new}));
            continue;
        }
        let number = id.map(|id| format!("#{id} ")).unwrap_or_default();
        writeln!(
            out,
            "{number}{} {}",
            paint(STRONG, any.input.object.key()),
            paint(NAME, format!("({})", any.input.module.name))
        )?;
        match doubt {
            Some(doubt) => writeln!(out, "  {}", paint(CHANGED, doubt))?,
            None => {
                let [old, new] = sides.each_ref().map(|side| {
                    side.as_ref().map(|own| {
                        render::plan::body(own, &render::secrets(own, args.files.show_secrets))
                    })
                });
                render::changes::write_text_difference(&mut out, old.as_deref(), new.as_deref())?;
            }
        }
        writeln!(out)?;
    }
    match (args.output, differing) {
        (Format::Text, 0) => writeln!(
            out,
            "{}",
            paint(
                STRONG,
                format!("No difference in {}.", count(pairs.len(), "decision"))
            )
        )?,
        (Format::Text, _) => writeln!(
            out,
            "{}",
            paint(
                STRONG,
                format!(
                    "{differing} of {} would change.",
                    count(pairs.len(), "decision")
                )
            )
        )?,
        (format, _) => render::data(
            &mut out,
            format,
            &json!({"apiVersion": API_VERSION, "compared": pairs.len(), "differences": listed}),
        )?,
    }
    out.flush()?;
    Ok(Verdict::finding_if(differing > 0))
}

/// The new side: the old modules, with each of `--against` in the place of its counterpart.
fn against(args: &Diff, old: &[Loaded], loader: &Loader) -> Result<Vec<Loaded>> {
    let _spinner = Spinner::new("loading the new modules");
    let mut new = old.to_vec();
    let resources = args
        .against
        .iter()
        .map(|argument| Resource::find(argument, Path::new("")));
    let resources = resources.collect::<Result<Vec<_>>>()?.concat();
    let alone = old.len() == 1 && resources.len() == 1;
    for resource in resources {
        let candidate = loader.load(resource.clone())?;
        let name = candidate
            .spec()
            .replaces
            .as_ref()
            .unwrap_or(&candidate.name);
        let is_counterpart = |own: &Loaded| {
            alone
                || own.name == *name
                || (resource.name.is_none() && own.info.name == candidate.info.name)
        };
        match old.iter().position(is_counterpart) {
            Some(index) => new[index] = loader.load_replacement(&old[index], resource)?,
            None => new.push(candidate),
        }
    }
    trimtab_loader::check_names(&new)?;
    trimtab_loader::config::set_from_flag(&mut new, "--against-set", &args.against_set)?;
    Ok(new)
}

fn from_state(args: &Diff, loader: &Loader) -> Result<Vec<Pair>> {
    let (old, namespace) = (
        modules::load(loader, &args.modules)?,
        args.modules.namespace.as_deref(),
    );
    let new = against(args, &old, loader)?;
    // Both sides decide on one reading of the state, at one time.
    let both = ModuleSet::new(&[&old[..], &new].concat(), namespace)?;
    let source = Source::read(&both, &args.files, &args.live)?;
    let mut pairs = BTreeMap::new();
    for (side, loaded) in [old, new].iter().enumerate() {
        for decision in source.decide(source.engine(&ModuleSet::new(loaded, namespace)?)) {
            let subject = (
                decision.input.module.name.clone(),
                decision.input.object.key().clone(),
            );
            pairs
                .entry(subject)
                .or_insert(Pair {
                    sides: [None, None],
                    recorded: None,
                })
                .sides[side] = Some(decision);
        }
    }
    Ok(pairs.into_values().collect())
}

fn from_journal(args: &Diff, journal: &Path, loader: &Loader) -> Result<Vec<Pair>> {
    ensure!(
        args.modules.modules.len() < 2 && args.against.len() < 2,
        "with --journal, -m and --against take one module each"
    );
    let (old, settings) = (
        args.modules.modules.first().map(String::as_str),
        &args.modules.settings,
    );
    let new = args.against.first().map(String::as_str).or(old);
    let mut sides = [
        ReplayModules::new(loader, journal, old, settings.clone()),
        ReplayModules::new(
            loader,
            journal,
            new,
            [&settings[..], &args.against_set].concat(),
        ),
    ];
    let within = |namespace: &str| {
        args.modules
            .namespace
            .as_ref()
            .is_none_or(|wanted| wanted == namespace)
    };
    let mut pairs = Vec::new();
    for entry in trimtab_journal::read(journal, |entry| within(&entry.object.key().namespace))
        .context("cannot read the journal")?
    {
        let replays = [
            entry.replay(sides[0].module(&entry)?),
            entry.replay(sides[1].module(&entry)?),
        ];
        let doubt = replays
            .iter()
            .flatten()
            .find_map(|replay| render::journal::doubt(&replay.verdict));
        pairs.push(Pair {
            sides: replays.map(|replay| Some(Arc::new(replay?.decision))),
            recorded: Some((entry.id, doubt)),
        });
    }
    Ok(pairs)
}
