//! `trimtab run`.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use trimtab_loader::Loader;
use trimtab_runtime::{Config, Ending, Host, LeaderElection, Modules, Webhook};

use super::setup;
use crate::args::Run;
use crate::{Verdict, modules, render, signals};

/// What a shell reports for a process that an interrupt has ended.
const INTERRUPTED: i32 = 130;

pub fn run(args: &Run, loader: &Loader) -> Result<Verdict> {
    let loader = &loader.with_default_namespace(args.modules.namespace.as_deref());
    let modules = modules_to_run(args, loader)?;
    let timeout = if args.once {
        args.timeout
    } else {
        Duration::MAX
    };
    setup::block_on(async {
        // A container's first process ignores a signal that it does not listen for, so it listens from the start.
        let mut stop = pin!(signal_or_timeout(timeout));
        let mut host = tokio::select! {
            host = Host::start(config(args), loader.clone(), modules) => host?,
            () = &mut stop => {
                tracing::error!("stopped before the cluster had answered");
                return Ok(Verdict::finding_if(args.once));
            }
        };
        let ending = host.serve(stop).await?;
        if !args.once {
            return Ok(Verdict::Done);
        }
        let is_unfinished = ending == Ending::Stopped;
        if is_unfinished {
            tracing::error!(
                "stopped before the cluster was quiet; `trimtab simulate` can name a loop"
            );
        }
        let is_failing = render::ending::log(host.engine());
        Ok(Verdict::finding_if(is_failing || is_unfinished))
    })
}

fn modules_to_run(args: &Run, loader: &Loader) -> Result<Modules> {
    let list = modules::list(&args.modules);
    if list.modules.is_empty() {
        ensure!(
            !args.watch && list.settings.is_empty(),
            "--watch and --set need modules from -m"
        );
        return Ok(Modules::FromCluster);
    }
    Ok(Modules::Given {
        modules: modules::load(loader, &args.modules)?,
        reload: args.watch.then_some(list),
    })
}

fn config(args: &Run) -> Config {
    let shares_work = args.leader_elect || args.shards.is_some();
    let leader_election = LeaderElection {
        shards: args.shards.unwrap_or(1).into(),
        lease_duration: args.lease_duration,
    };
    Config {
        cluster: setup::target(&args.connection),
        host_namespace: args.host_namespace.clone(),
        namespace: args.modules.namespace.clone(),
        once: args.once,
        listen: args.listen,
        webhook: args.admission_listen.map(|listen| Webhook {
            listen,
            url: args.admission_url.clone(),
            certificate_lifetime: args.admission_certificate_lifetime,
        }),
        write_rate: args.write_rate,
        watch_period: args.watch_period,
        leader_election: shares_work.then_some(leader_election),
        journal: args.recording.config(),
        history: args.history.clone(),
        policy: args.policy.config(),
    }
}

/// Ends when the host should stop. A signal after that ends the process at once.
async fn signal_or_timeout(timeout: Duration) {
    tokio::select! {
        () = signals::stop() => {
            tracing::info!("finishing the plans in flight; a second signal stops at once");
        }
        () = tokio::time::sleep(timeout) => {}
    }
    tokio::spawn(async {
        signals::stop().await;
        std::process::exit(INTERRUPTED);
    });
}
