//! `trimtab plan`.

use std::io::Write;

use anyhow::{Result, ensure};
use trimtab_engine::{Decision, Engine};
use trimtab_kube::Driver;

use super::{decide, setup};
use crate::args::{Connection, Files, Format, Plan};
use crate::modules::ModuleSet;
use crate::{Verdict, render};

pub fn run(args: &Plan) -> Result<Verdict> {
    let set = ModuleSet::load(&args.modules)?;
    let engine = filled_engine(&set, &args.files, args.live, &args.connection)?;
    let decisions = decide::all(engine, setup::now(&args.files))?;
    let failed = decide::log(&decisions, args.files.show_secrets);

    let (mut out, secrets) =
        (render::stdout(), |decision: &Decision| render::secrets(decision, args.files.show_secrets));
    match args.output {
        Format::Text => render::plan::write(&mut out, &decisions, secrets)?,
        format => render::data(&mut out, format, &render::json::plan(&decisions, secrets))?,
    }
    out.flush()?;
    Ok(Verdict::finding_if(failed))
}

/// An engine that has read the files or the cluster, and will only decide.
pub fn filled_engine(set: &ModuleSet, files: &Files, live: bool, connection: &Connection) -> Result<Engine> {
    let connects = connection.kubeconfig.is_some() || connection.context.is_some();
    ensure!(live || !connects || !files.files.is_empty(), "to read the cluster, add --live");
    let observations = setup::observations(files)?;
    let mut engine = match live {
        true => setup::block_on(async {
            let clusters = setup::kube_clusters(connection, set).await?;
            Ok(Driver::new(clusters, set.shadowed(), 1).await?.into_filled_engine().await?)
        })?,
        false => trimtab_memory::start(&setup::memory_cluster(files, set)?, set.shadowed()).0,
    };
    observations.into_iter().for_each(|observations| engine.observe(observations));
    Ok(engine)
}
