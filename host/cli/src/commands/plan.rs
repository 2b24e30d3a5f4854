//! `trimtab plan`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use trimtab_engine::Decision;
use trimtab_loader::{Loader, ModuleSet};

use super::decide::{self, Source};
use super::setup;
use crate::args::{Format, Plan, PreviewFormat};
use crate::{Verdict, installed, modules, render};

pub fn run(args: &Plan, loader: &Loader) -> Result<Verdict> {
    let set = modules::load_set(&installed::loader(loader, &args.live), &args.modules)?;
    let source = Source::read(&set, &args.files, &args.live)?;
    let engine = source.engine(&set);
    render::ending::warn_of_missing(&engine);
    let decisions = source.decide(engine);
    warn_of_budgets(&set, &decisions);
    let failed = decide::log(&decisions, args.files.show_secrets);

    let (mut out, secrets) = (render::stdout(), |decision: &Decision| {
        render::secrets(decision, args.files.show_secrets)
    });
    let document = || render::json::plan(&decisions, secrets);
    match args.output {
        PreviewFormat::Text => render::plan::write(&mut out, &decisions, secrets)?,
        PreviewFormat::Markdown => render::plan::write_markdown(&mut out, &decisions, secrets)?,
        PreviewFormat::Json => render::data(&mut out, Format::Json, &document())?,
        PreviewFormat::Yaml => render::data(&mut out, Format::Yaml, &document())?,
    }
    out.flush()?;
    if let Some(path) = &args.junit {
        setup::write_file(path, render::junit::of_plan(&decisions, secrets))?;
    }
    let has_violations = decisions.iter().any(|decision| decision.has_violations());
    Ok(Verdict::finding_if(failed || has_violations))
}

fn warn_of_budgets(set: &ModuleSet, decisions: &[Arc<Decision>]) {
    for module in &set.modules {
        let Some(budget) = module.delete_budget else {
            continue;
        };
        let deletes = decisions
            .iter()
            .filter(|decision| *decision.input.module.stable_name() == module.name)
            .flat_map(|decision| decision.steps())
            .filter(|step| step.deletes())
            .count();
        if deletes > budget.count {
            tracing::warn!(
                "{}: its deleteBudget is {}, so of these {deletes} deletes some would wait for a release",
                module.name,
                budget.count
            );
        }
    }
}
