//! `trimtab plan`.

use std::io::Write;

use anyhow::Result;
use trimtab_engine::Decision;
use trimtab_loader::Loader;

use super::decide::{self, Source};
use super::setup;
use crate::args::{Format, Plan};
use crate::{Verdict, modules, render};

pub fn run(args: &Plan, loader: &Loader) -> Result<Verdict> {
    let set = modules::load_set(loader, &args.modules)?;
    let source = Source::read(&set, &args.files, &args.live)?;
    let engine = source.engine(&set);
    render::ending::warn_of_missing(&engine);
    let decisions = source.decide(engine);
    let failed = decide::log(&decisions, args.files.show_secrets);

    let (mut out, secrets) = (render::stdout(), |decision: &Decision| {
        render::secrets(decision, args.files.show_secrets)
    });
    match args.output {
        Format::Text => render::plan::write(&mut out, &decisions, secrets)?,
        format => render::data(&mut out, format, &render::json::plan(&decisions, secrets))?,
    }
    out.flush()?;
    if let Some(path) = &args.junit {
        setup::write_file(path, render::junit::of_plan(&decisions, secrets))?;
    }
    let has_violations = decisions.iter().any(|decision| decision.has_violations());
    Ok(Verdict::finding_if(failed || has_violations))
}
