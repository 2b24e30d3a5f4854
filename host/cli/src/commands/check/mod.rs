//! `trimtab check`.

mod change;
mod report;
mod save;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_loader::Loader;
use trimtab_scenario::invent::{self, Exploration, Subject};
use trimtab_scenario::search::{self, Findings, Progress, Settings};
use trimtab_scenario::{Injection, Script};

use self::report::{Effort, Report};
use crate::args::{Check, Format, PreviewFormat};
use crate::progress::Spinner;
use crate::render::markdown::{self, Section};
use crate::render::{self, html};
use crate::scenarios::MadeUp;
use crate::{Verdict, scenarios};

/// How many random runs follow the exhaustive search when no time is given.
const RANDOM_RUNS: u64 = 100;

pub fn run(args: &Check, loader: &Loader) -> Result<Verdict> {
    let mut output = Output {
        args,
        listed: Vec::new(),
        items: Vec::new(),
        pages: Vec::new(),
        saved: Vec::new(),
    };
    let mut has_failed = false;
    if args.files.is_empty() {
        let modules = &args.modules;
        ensure!(
            modules.modules.is_empty()
                && modules.settings.is_empty()
                && modules.namespace.is_none(),
            "with -m, give the CRDs and a sample object with -f"
        );
        for script in &scenarios::load(loader, &args.scenarios)? {
            let (findings, effort) = timed(args, script, |settings, progress| {
                search::search(script, settings, progress)
            });
            has_failed |= findings.failure.is_some();
            output.add(script, &findings, &effort, None, false)?;
        }
    } else {
        let MadeUp { old, new } = scenarios::made_up(loader, args)?;
        if let Some(new) = new {
            return change::run(args, &old, &new).map(Verdict::finding_if);
        }
        has_failed = check_made_up(&old, &mut output)?;
    }
    output.finish(has_failed)?;
    Ok(Verdict::finding_if(has_failed))
}

/// Says whether it has found a failure.
fn check_made_up(subject: &Subject, output: &mut Output<'_>) -> Result<bool> {
    let base = &subject.script;
    let (result, effort) = timed(output.args, base, |settings, progress| {
        invent::explore(subject, settings, progress)
    });
    let Exploration {
        coverage,
        failures,
        warnings,
    } = result.map_err(|cause| anyhow!(cause))?;
    let findings = |faults: Option<&Vec<Injection>>| Findings {
        proved: None,
        injected: coverage.injected.clone(),
        failure: faults.cloned(),
    };
    for warning in &warnings {
        output.add(
            &warning.script,
            &findings(Some(&warning.faults)),
            &effort,
            None,
            true,
        )?;
    }
    let failure = failures.first();
    let script = failure.map_or(base, |failure| &failure.script);
    let faults = failure.map(|failure| &failure.faults);
    output.add(script, &findings(faults), &effort, Some(&coverage), false)?;
    Ok(failure.is_some())
}

/// Runs `search` under `--time`, with a spinner.
fn timed<T>(
    args: &Check,
    script: &Script,
    search: impl FnOnce(&Settings<'_>, &Progress) -> T,
) -> (T, Effort) {
    let start = Instant::now();
    let spinner = Spinner::new(&script.scenario.name);
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let settings = Settings {
        depth: args.depth.into(),
        seed: args.scenarios.seed,
        random_runs: if args.time.is_some() {
            u64::MAX
        } else {
            RANDOM_RUNS
        },
        threads: threads.min(trimtab_sandbox::MAX_CALLS),
        expired: &|| args.time.is_some_and(|limit| start.elapsed() > limit),
        has_time_limit: args.time.is_some(),
    };

    let progress = &Progress::default();
    let result = std::thread::scope(|scope| {
        let (_running, ended) = channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let (stage, states) = (progress.stage(), progress.states.load(Relaxed));
                spinner.say(|| format!("{stage}: {states} states"));
            }
        });
        search(&settings, progress)
    });
    (result, Effort::of(progress, start.elapsed()))
}

/// Prints each result as it comes, and keeps what is written at the end.
struct Output<'a> {
    args: &'a Check,
    listed: Vec<Value>,
    /// The results as text, for Markdown.
    items: Vec<String>,
    pages: Vec<html::Story>,
    saved: Vec<PathBuf>,
}

impl Output<'_> {
    fn add(
        &mut self,
        script: &Script,
        findings: &Findings,
        effort: &Effort,
        coverage: Option<&invent::Coverage>,
        is_warning: bool,
    ) -> Result<()> {
        let faults = findings.failure.as_deref();
        let outcome =
            trimtab_scenario::play(script, faults.unwrap_or_default(), self.args.scenarios.seed);
        let saved = faults
            .map(|faults| save::save(self.args, script, faults, &self.saved))
            .transpose()?;
        self.saved.extend(saved.clone());
        self.pages.push(render::scenario::page(&outcome));

        let report = Report {
            depth: self.args.depth.into(),
            outcome,
            findings,
            effort,
            coverage,
            is_warning,
            saved,
        };
        match self.args.output {
            PreviewFormat::Text => {
                let mut out = render::stdout();
                report.write(&mut out)?;
                out.flush()?;
            }
            PreviewFormat::Markdown => self.items.push(without_colour(|text| report.write(text))?),
            PreviewFormat::Json | PreviewFormat::Yaml => self.listed.push(report.json()),
        }
        Ok(())
    }

    fn finish(self, has_failed: bool) -> Result<()> {
        let mut out = render::stdout();
        let all = json!({"apiVersion": API_VERSION, "scenarios": self.listed});
        match self.args.output {
            PreviewFormat::Text => {}
            PreviewFormat::Json => render::data(&mut out, Format::Json, &all)?,
            PreviewFormat::Yaml => render::data(&mut out, Format::Yaml, &all)?,
            PreviewFormat::Markdown => {
                let total = match has_failed {
                    true => "It has found a failure.",
                    false => "It has found no failure in what it tried.",
                };
                let mut items = self.items;
                // Those at the end may not fit.
                items.sort_by_key(|item| !item.starts_with("FAIL"));
                let heading = "Results".into();
                markdown::write(&mut out, "check", total, &[Section { heading, items }])?;
            }
        }
        out.flush()?;
        if let Some(path) = &self.args.scenarios.html {
            html::write(path, &self.pages)?;
        }
        Ok(())
    }
}

/// What `write` writes for a terminal, as plain text.
fn without_colour(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<String> {
    let mut text = Vec::new();
    write(&mut text)?;
    Ok(anstream::adapter::strip_str(&String::from_utf8_lossy(&text)).to_string())
}
