//! `trimtab plan`.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use trimtab_engine::{Decision, Engine};
use trimtab_kube::Driver;

use super::setup;
use crate::args::{Format, Plan};
use crate::modules::ModuleSet;
use crate::{Verdict, logging, render};

pub fn run(args: &Plan) -> Result<Verdict> {
    let connects = args.connection.kubeconfig.is_some() || args.connection.context.is_some();
    ensure!(args.live || !connects || !args.files.files.is_empty(), "to read the cluster, add --live");
    let set = ModuleSet::load(&args.modules)?;
    let engine = if args.live {
        setup::block_on(async {
            let clusters = setup::kube_clusters(&args.connection, &set).await?;
            Ok(Driver::new(clusters, set.shadowed(), 1).await?.into_filled_engine().await?)
        })?
    } else {
        trimtab_memory::start(
            &setup::memory_cluster(&args.files, &set, args.modules.namespace.as_deref())?,
            set.shadowed(),
        )
        .0
    };
    let decisions = decide_all(engine, setup::now(&args.files));

    let secrets = |decision: &Decision| render::secrets(decision, args.files.show_secrets);
    for decision in &decisions {
        logging::module_lines(decision, &secrets(decision));
        if let Err(fault) = &decision.result {
            tracing::error!(
                "{}: {}: {}",
                decision.input.module.name,
                decision.input.object.key(),
                secrets(decision).scrub(&fault.message)
            );
        }
    }
    let mut out = render::stdout();
    match args.output {
        Format::Text => render::plan::write(&mut out, &decisions, secrets)?,
        format => render::data(&mut out, format, &render::json::plan(&decisions, secrets))?,
    }
    out.flush()?;
    Ok(Verdict::finding_if(decisions.iter().any(|decision| decision.result.is_err())))
}

/// One decision for each object, by module and then by object. The modules must be in shadow mode.
pub fn decide_all(mut engine: Engine, now: Timestamp) -> Vec<Arc<Decision>> {
    while let Some(job) = engine.poll_job(now) {
        engine.handle_decision(job.run(), now);
    }
    let mut decisions: Vec<_> =
        std::iter::from_fn(|| engine.poll_report()).map(|report| report.decision).collect();
    decisions.sort_by_cached_key(|decision| {
        (decision.input.module.name.clone(), decision.input.object.key().clone())
    });
    decisions
}
