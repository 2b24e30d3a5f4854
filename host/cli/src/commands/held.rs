//! `trimtab held`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, ensure};
use trimtab_engine::split_module_name;
use trimtab_kube::{Clusters, Target};
use trimtab_model::text::count;
use trimtab_runtime::held::{self, Holding, State};

use super::setup;
use crate::Verdict;
use crate::args::Held;
use crate::render::{self, STRONG, paint, plain};

pub fn run(args: &Held) -> Result<Verdict> {
    setup::block_on(async {
        let mut clusters = connect(args).await?;
        let namespace = args.namespace.as_deref().unwrap_or_default();
        let mut survey = held::survey(&mut clusters, namespace).await?;
        for failure in &survey.failures {
            tracing::error!("{failure}");
        }
        choose(&mut survey.holdings, args)?;

        let mut out = render::stdout();
        let mut left = 0;
        for holding in &survey.holdings {
            describe(&mut out, holding)?;
            let is_chosen = holding.state == State::Deleted || !args.modules.is_empty();
            if !args.release || !is_chosen {
                let flag = match &args.namespace {
                    Some(namespace) => format!(" -n {namespace}"),
                    None => String::new(),
                };
                let module = plain(&holding.module);
                writeln!(
                    out,
                    "  To let go with no clean-up: trimtab held{flag} --release {module}"
                )?;
                left += 1;
            } else if let Err(error) = holding.release(&mut clusters).await {
                tracing::error!("{}: {error:#}", holding.module);
                left += 1;
            } else {
                writeln!(out, "  Released.")?;
            }
            writeln!(out)?;
        }

        let total = match (left, survey.failures.is_empty() && !survey.is_partial) {
            (0, true) => "Nothing is held.".into(),
            (0, false) => "Nothing is held where it could look.".into(),
            _ => format!("Something waits for {}.", count(left, "module")),
        };
        writeln!(out, "{}", paint(STRONG, total))?;
        out.flush()?;
        Ok(Verdict::finding_if(left > 0 || !survey.failures.is_empty()))
    })
}

async fn connect(args: &Held) -> Result<Clusters> {
    let mut targets = BTreeMap::from([(String::new(), setup::target(&args.connection))]);
    for (name, kubeconfig) in &args.cluster {
        let target = Target {
            kubeconfig: Some(kubeconfig.clone()),
            context: None,
        };
        targets.insert(name.clone(), target);
    }
    let clusters = Clusters::connect(&targets).await?;
    clusters.greet().await?;
    Ok(clusters)
}

/// Keeps the modules that are named, if any are. With `-n`, a team's module may go by its resource's name.
fn choose(holdings: &mut Vec<Holding>, args: &Held) -> Result<()> {
    let mut chosen = Vec::new();
    for name in &args.modules {
        let is_exact = |own: &&Holding| own.module == *name;
        let is_teams =
            |own: &&Holding| args.namespace.is_some() && split_module_name(&own.module).1 == name;
        let found = holdings
            .iter()
            .find(is_exact)
            .or(holdings.iter().find(is_teams));
        ensure!(found.is_some(), "no module called {name} holds anything");
        chosen.extend(found.map(|own| own.module.clone()));
    }
    holdings.retain(|own| chosen.is_empty() || chosen.contains(&own.module));
    Ok(())
}

fn describe(out: &mut impl Write, holding: &Holding) -> Result<()> {
    let state = match holding.state {
        State::Deleted => "is being deleted",
        State::Present => "exists, and if its host runs, it is still cleaning up",
        State::Unknown => {
            "is a ReconcileModule, which you may not see; ask the platform why it has not cleaned up"
        }
        State::Absent => "has no resource: it has gone, or runs under `run -m`",
    };
    writeln!(out, "{} {state}.", paint(STRONG, plain(&holding.module)))?;
    if let Some(resource) = holding.resource() {
        writeln!(
            out,
            "  {}",
            plain(format!("{resource}: the host's finalizer"))
        )?;
    }
    for (object, names) in &holding.objects {
        let deleting = if object.is_deleting() {
            ", which is being deleted"
        } else {
            ""
        };
        let line = format!("{}{deleting}: {}", object.key(), names.join(", "));
        writeln!(out, "  {}", plain(line))?;
    }
    Ok(())
}
