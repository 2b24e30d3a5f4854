//! `trimtab run`.

use anyhow::Result;
use trimtab_engine::{Forecast, Outcome, Report};
use trimtab_kube::{Driver, Ending};

use super::setup;
use crate::args::Run;
use crate::modules::ModuleSet;
use crate::{Verdict, logging, render};

pub fn run(args: &Run) -> Result<Verdict> {
    let set = ModuleSet::load(&args.modules)?;
    setup::block_on(async {
        let clusters = setup::kube_clusters(&args.connection, &set).await?;
        let mut driver = Driver::new(clusters, set.modules.clone(), trimtab_sandbox::MAX_CALLS).await?;
        let mut signals = Signals::new()?;
        let names: Vec<_> = set.modules.iter().map(|module| &*module.name).collect();
        tracing::info!("reconciling with {}", names.join(", "));
        let stop = async {
            tokio::select! {
                () = signals.next() => tracing::info!("finishing the plans in flight; a second signal stops at once"),
                () = tokio::time::sleep(args.timeout), if args.once => {}
            }
            tokio::spawn(async move {
                signals.next().await;
                std::process::exit(130);
            });
        };
        let ending = driver.run(args.once, stop, |report| log(&report)).await?;
        if !args.once {
            return Ok(Verdict::Done);
        }
        if ending == Ending::Stopped {
            tracing::error!("stopped before the cluster was quiet; `trimtab simulate` can name a loop");
        }
        Ok(Verdict::finding_if(render::log_troubles(driver.engine()) || ending == Ending::Stopped))
    })
}

fn log(report: &Report) {
    let decision = &report.decision;
    let (module, object, secrets) = (&decision.input.module, decision.input.object.key(), decision.secrets());
    let name = &module.name;
    logging::module_lines(decision, &secrets);
    if let Ok(planned) = &decision.result {
        let done = report
            .steps()
            .filter(|(_, outcome)| matches!(outcome, Outcome::Done { .. }))
            .map(|(step, _)| step);
        let wanted =
            planned.steps.iter().filter(|step| module.shadow && !matches!(step.forecast, Forecast::Nothing));
        let writes: Vec<_> = done
            .chain(wanted)
            .filter(|step| step.shown.is_some())
            .map(|step| step.action.to_string())
            .collect();
        let (reason, writes) = (secrets.scrub(&planned.reason), writes.join(", "));
        match (writes.is_empty(), module.shadow) {
            (true, _) => tracing::debug!("{name}: {object}: no write: {reason}"),
            (false, true) => tracing::info!("{name} (shadow): {object}: {reason}: would {writes}"),
            (false, false) => tracing::info!("{name}: {object}: {reason}: {writes}"),
        }
    }
    for (step, outcome) in report.steps() {
        if let Outcome::Dropped(cause) = outcome {
            tracing::warn!("{name}: {object}: {} was refused: {}", step.action, secrets.scrub(cause));
        }
    }
    match (report.problem(), report.retry_in) {
        (None, _) => {}
        (Some(problem), None) if report.is_stale() => {
            tracing::debug!("{name}: {object}: {problem}; deciding again")
        }
        (Some(problem), None) => tracing::warn!("{name}: {object}: {problem}"),
        (Some(problem), Some(wait)) => tracing::warn!("{name}: {object}: {problem}; next try in {wait:.1?}"),
    }
}

/// Interrupt and, where there is one, SIGTERM.
struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    #[cfg(unix)]
    fn new() -> Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    #[cfg(unix)]
    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.streams;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }

    #[cfg(not(unix))]
    fn new() -> Result<Self> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    async fn next(&mut self) {
        let _ = tokio::signal::ctrl_c().await;
    }
}
