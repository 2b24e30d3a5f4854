//! `trimtab test`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::runtime::Runtime;
use trimtab_api::API_VERSION;
use trimtab_kube::Clusters;
use trimtab_loader::Loader;
use trimtab_scenario::{Outcome, Script};

use super::setup;
use crate::Verdict;
use crate::args::{Format, Test};
use crate::progress::Spinner;
use crate::render::{self, ADDED, BAD, FAINT, STRONG, paint, plain};
use crate::{scenarios, signals};

pub fn run(args: &Test, loader: &Loader) -> Result<Verdict> {
    let names_cluster = args.connection.kubeconfig.is_some() || args.connection.context.is_some();
    ensure!(
        args.live || !names_cluster,
        "to run on the cluster, add --live"
    );
    let scripts = scenarios::load(loader, &args.scenarios)?;

    let mut live = None;
    if args.live {
        ensure!(
            names_cluster,
            "--live writes to a cluster, so name it with --context or --kubeconfig"
        );
        let runtime = Runtime::new()?;
        let clusters = runtime.block_on(setup::own_cluster(&args.connection))?;
        for script in &scripts {
            trimtab_live::check(script)?;
        }
        live = Some(Live { runtime, clusters });
    }

    let format = args.output;
    let mut out = render::stdout();
    let mut outcomes = Vec::new();
    let mut durations = Vec::new();
    for script in &scripts {
        let start = Instant::now();
        let outcome = play(args, script, live.as_ref())?;
        durations.push(start.elapsed());

        if format == Format::Text {
            write(&mut out, &outcome)?;
        }
        outcomes.push(outcome);
    }

    let passed = outcomes
        .iter()
        .filter(|outcome| outcome.result.is_ok())
        .count();
    let failed = outcomes.len() - passed;
    if format == Format::Text {
        let summary = format!("{passed} passed, {failed} failed.");
        writeln!(out, "\n{}", paint(STRONG, summary))?;
    } else {
        let listed: Vec<_> = outcomes.iter().map(render::scenario::json).collect();
        let document = json!({"apiVersion": API_VERSION, "scenarios": listed});
        render::data(&mut out, format, &document)?;
    }
    out.flush()?;

    if let Some(path) = &args.junit {
        setup::write_file(path, render::junit::of_scenarios(&outcomes, &durations))?;
    }
    if let Some(path) = &args.scenarios.html {
        let pages: Vec<_> = outcomes.iter().map(render::scenario::page).collect();
        render::html::write(path, &pages)?;
    }
    Ok(Verdict::finding_if(failed > 0))
}

/// The cluster of `--live`.
struct Live {
    runtime: Runtime,
    clusters: Clusters,
}

fn play<'a>(args: &Test, script: &'a Script, live: Option<&Live>) -> Result<Outcome<'a>> {
    let _spinner = Spinner::new(&script.scenario.name);
    match live {
        Some(Live { runtime, clusters }) => {
            trimtab_live::play(script, clusters, runtime, args.timeout, signals::stop())
        }
        None => {
            let faults = &script.scenario.faults;
            Ok(trimtab_scenario::play(script, faults, args.scenarios.seed))
        }
    }
}

fn write(out: &mut impl Write, outcome: &Outcome<'_>) -> std::io::Result<()> {
    let scenario = &outcome.script.scenario;
    let verdict = if outcome.result.is_ok() {
        paint(ADDED, "ok  ")
    } else {
        paint(BAD, "FAIL")
    };
    writeln!(
        out,
        "{verdict} {} {}",
        plain(&scenario.name),
        paint(FAINT, format!("({})", scenario.lines.place("").file))
    )?;
    if let Err(violation) = &outcome.result {
        if !scenario.faults.is_empty() {
            render::scenario::write_story(out, outcome)?;
        }
        render::scenario::write_violation(out, violation, &outcome.secrets)?;
    }
    out.flush()
}
