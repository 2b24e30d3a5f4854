//! `trimtab run`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use trimtab_loader::{Loader, ModuleSet};

use super::setup;
use crate::args::Run;
use crate::host::{self, Ending, Host};
use crate::{Verdict, modules, render, signals};

pub fn run(args: &Run, loader: &Loader) -> Result<Verdict> {
    let from_files =
        !args.modules.modules.is_empty() || !modules::listed_in("TRIMTAB_MODULES").is_empty();
    ensure!(
        from_files || (!args.watch && args.modules.settings.is_empty()),
        "--watch and --set need modules from -m"
    );
    let loaded = from_files
        .then(|| host::files::load(loader, &args.modules))
        .transpose()?;
    let set = ModuleSet::new(
        loaded.as_deref().unwrap_or_default(),
        args.modules.namespace.as_deref(),
    )?;
    setup::block_on(async {
        let clusters = setup::kube_clusters(&args.connection, &set).await?;
        clusters.greet().await?;
        let mut host = Host::new(args, loader.clone(), clusters).await?;
        match loaded {
            Some(loaded) => host.run_files(loaded),
            None => host.run_resources().await.context("without -m, the host runs the cluster's ReconcileModules; `trimtab manifests` prints their definition")?,
        }
        let stop = async {
            tokio::select! {
                () = signals::stop() => tracing::info!("finishing the plans in flight; a second signal stops at once"),
                () = tokio::time::sleep(if args.once { args.timeout } else { Duration::MAX }) => {}
            }
            tokio::spawn(async {
                signals::stop().await;
                std::process::exit(130);
            });
        };
        let ending = host.serve(stop).await?;
        if args.once && ending == Ending::Stopped {
            tracing::error!(
                "stopped before the cluster was quiet; `trimtab simulate` can name a loop"
            );
        }
        Ok(Verdict::finding_if(
            args.once && (render::ending::log(host.engine()) || ending == Ending::Stopped),
        ))
    })
}
