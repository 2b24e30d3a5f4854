//! `trimtab test`.

use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::json;
use trimtab_api::API_VERSION;
use trimtab_loader::Loader;

use super::setup;
use crate::Verdict;
use crate::args::{Format, Test};
use crate::progress::Spinner;
use crate::render::{self, ADDED, BAD, FAINT, STRONG, paint, plain};
use crate::scenarios::{self, Outcome, live};

pub fn run(args: &Test, loader: &Loader) -> Result<Verdict> {
    let (connects, format) = (
        args.connection.kubeconfig.is_some() || args.connection.context.is_some(),
        args.scenarios.output,
    );
    ensure!(args.live || !connects, "to run on the cluster, add --live");
    let scripts = scenarios::load(loader, &args.scenarios)?;
    let runtime = args.live.then(tokio::runtime::Runtime::new).transpose()?;
    let cluster = runtime
        .as_ref()
        .map(|runtime| runtime.block_on(live::connect(&args.connection)))
        .transpose()?;
    scripts
        .iter()
        .filter(|_| args.live)
        .try_for_each(live::check)?;

    let (mut out, mut outcomes) = (render::stdout(), Vec::new());
    for script in &scripts {
        let spinner = Spinner::new(&script.scenario.name);
        let outcome = match runtime.as_ref().zip(cluster.as_ref()) {
            Some((runtime, cluster)) => {
                runtime.block_on(live::play(script, cluster, args.timeout))?
            }
            None => scenarios::play(script, &script.scenario.faults, args.scenarios.seed),
        };
        drop(spinner);
        if format == Format::Text {
            write(&mut out, &outcome)?;
        }
        outcomes.push(outcome);
    }
    let failed = outcomes
        .iter()
        .filter(|outcome| outcome.result.is_err())
        .count();
    match format {
        Format::Text => writeln!(
            out,
            "\n{}",
            paint(
                STRONG,
                format!("{} passed, {failed} failed.", outcomes.len() - failed)
            )
        )?,
        _ => render::data(
            &mut out,
            format,
            &json!({"apiVersion": API_VERSION, "scenarios": Vec::from_iter(outcomes.iter().map(render::scenario::json))}),
        )?,
    }
    out.flush()?;
    args.junit
        .iter()
        .try_for_each(|path| setup::write_file(path, render::junit::report(&outcomes)))?;
    args.scenarios.html.iter().try_for_each(|path| {
        render::html::write(
            path,
            &Vec::from_iter(outcomes.iter().map(render::scenario::page)),
        )
    })?;
    Ok(Verdict::finding_if(failed > 0))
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
        render::scenario::write_violation(out, violation)?;
    }
    out.flush()
}
