//! `trimtab check`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_loader::Loader;
use trimtab_model::text::count;
use trimtab_scenario::search::{self, Findings, Progress, Settings};
use trimtab_scenario::{Injection, Script};

use super::setup;
use crate::args::{Check, Format};
use crate::progress::Spinner;
use crate::render::{self, ADDED, BAD, CHANGED, FAINT, paint, plain};
use crate::{Verdict, scenarios};

/// How many random runs follow the exhaustive search when no time is given.
const RANDOM_RUNS: u64 = 100;

pub fn run(args: &Check, loader: &Loader) -> Result<Verdict> {
    let (scripts, seed) = (
        scenarios::load(loader, &args.scenarios)?,
        args.scenarios.seed,
    );
    let (mut out, mut listed, mut pages, mut saved) =
        (render::stdout(), Vec::new(), Vec::new(), Vec::new());
    for script in &scripts {
        let (start, progress) = (Instant::now(), Progress::default());
        let findings = explore(args, script, &progress);
        let (seconds, complete) = (
            start.elapsed().as_secs_f64(),
            findings.proved == Some(args.depth.into()),
        );
        let outcome = trimtab_scenario::play(
            script,
            findings.failure.as_deref().unwrap_or_default(),
            seed,
        );
        let file = findings
            .failure
            .as_ref()
            .map(|faults| save(args, script, faults, &saved))
            .transpose()?;
        saved.extend(file.clone());
        pages.push(render::scenario::page(&outcome));

        let [states, runs, merged, random] = [
            &progress.states,
            &progress.runs,
            &progress.merged,
            &progress.random,
        ]
        .map(|own| own.load(Relaxed));
        let name = |kind| json!(kind).as_str().unwrap_or_default().to_owned();
        if args.scenarios.output != Format::Text {
            let mut entry = render::scenario::json(&outcome);
            let story = render::scenario::story(&outcome.story, &script.catalog)
                .into_iter()
                .map(|(_, line)| line);
            entry["search"] = json!({"depth": args.depth, "complete": complete, "holdsUpTo": findings.proved, "states": states, "runs": runs,
                "merged": merged, "randomRuns": random, "seconds": seconds, "injected": findings.injected, "skipped": script.scenario.file.skip_faults,
                "faults": findings.failure.as_deref().map(written), "story": file.as_ref().map(|_| Vec::from_iter(story)), "saved": file});
            listed.push(entry);
            continue;
        }
        let (verdict, claim) = match (&findings.failure, findings.proved) {
            (Some(faults), _) => (
                paint(BAD, "FAIL"),
                format!("It breaks with {}:", count(faults.len(), "fault")),
            ),
            (None, Some(depth)) if complete => (
                paint(ADDED, "ok  "),
                format!(
                    "Complete: every run with up to {} holds.",
                    count(depth, "fault")
                ),
            ),
            (None, proved) => (
                paint(CHANGED, "CUT "),
                format!(
                    "Cut short by --time, so this is no proof: only the runs with up to {} were all tried.",
                    count(proved.unwrap_or(0), "fault")
                ),
            ),
        };
        writeln!(
            out,
            "{verdict} {} {}\n  {claim}",
            plain(&script.scenario.name),
            paint(FAINT, format!("({})", script.scenario.lines.place("").file))
        )?;
        if let (Err(violation), Some(file)) = (&outcome.result, &file) {
            render::scenario::write_story(&mut out, &outcome)?;
            render::scenario::write_violation(&mut out, violation)?;
            writeln!(
                out,
                "  Saved as {}, which `trimtab test` fails on.",
                plain(file.display())
            )?;
        }
        let injected = findings
            .injected
            .iter()
            .map(|(kind, times)| format!("{} {times}", name(*kind)));
        let skipped = script
            .scenario
            .file
            .skip_faults
            .iter()
            .map(|kind| format!("{} skipped", name(*kind)));
        let coverage = format!(
            "{states} states in {runs} runs ({merged} merged, {random} random), {seconds:.1} s"
        );
        writeln!(
            out,
            "  {}\n  {}\n",
            paint(FAINT, coverage),
            paint(
                FAINT,
                format!(
                    "faults: {}",
                    Vec::from_iter(injected.chain(skipped)).join(", ")
                )
            )
        )?;
        out.flush()?;
    }
    if args.scenarios.output != Format::Text {
        render::data(
            &mut out,
            args.scenarios.output,
            &json!({"apiVersion": API_VERSION, "scenarios": listed}),
        )?;
    }
    out.flush()?;
    args.scenarios
        .html
        .iter()
        .try_for_each(|path| render::html::write(path, &pages))?;
    Ok(Verdict::finding_if(!saved.is_empty()))
}

fn explore(args: &Check, script: &Script, progress: &Progress) -> Findings {
    let (start, spinner) = (Instant::now(), Spinner::new(&script.scenario.name));
    let settings = Settings {
        depth: args.depth.into(),
        seed: args.scenarios.seed,
        random_runs: if args.time.is_some() {
            u64::MAX
        } else {
            RANDOM_RUNS
        },
        threads: std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(trimtab_sandbox::MAX_CALLS),
        expired: &|| args.time.is_some_and(|limit| start.elapsed() > limit),
    };
    std::thread::scope(|scope| {
        let (done, ended) = std::sync::mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200))
                == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
            {
                spinner.say(|| {
                    format!(
                        "depth {}: {} states",
                        progress.depth.load(Relaxed),
                        progress.states.load(Relaxed)
                    )
                });
            }
        });
        let findings = search::search(script, &settings, progress);
        drop(done);
        findings
    })
}

fn written(faults: &[Injection]) -> Value {
    json!(Vec::from_iter(faults.iter().map(Injection::to_format)))
}

/// Writes the scenario with these faults, and with its paths starting from where it is written.
fn save(
    args: &Check,
    Script { scenario, .. }: &Script,
    faults: &[Injection],
    taken: &[PathBuf],
) -> Result<PathBuf> {
    let stem = Path::new(&*scenario.lines.place("").file)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(".failure", "");
    let first = args
        .save
        .clone()
        .unwrap_or_else(|| format!("{stem}.failure.yaml").into());
    let path = if taken.contains(&first) {
        first.with_extension(format!("{}.yaml", taken.len() + 1))
    } else {
        first
    };
    let real = |folder: &Path| folder.join(".").canonicalize();
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let back = pathdiff::diff_paths(
        real(&scenario.folder)?,
        real(path.parent().unwrap_or(Path::new("")))?,
    )
    .unwrap_or(real(&scenario.folder)?);
    let rebase = |entry: &mut Value| {
        let entry = if entry.is_object() {
            &mut entry["spec"]["source"]
        } else {
            entry
        };
        if let Some(text) = entry
            .as_str()
            .filter(|text| scenario.folder.join(text).exists())
        {
            *entry = back
                .join(text.trim_start_matches("./"))
                .to_string_lossy()
                .into();
        }
    };
    let mut source = scenario.source.clone();
    for list in ["modules", "files"] {
        source
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(rebase);
    }
    let steps = source.get_mut("steps").and_then(Value::as_array_mut);
    for step in steps.into_iter().flatten() {
        for pointer in ["/swap/to", "/add"] {
            step.pointer_mut(pointer).into_iter().for_each(rebase);
        }
    }
    (source["faults"], source["name"]) = (
        written(faults),
        json!(format!(
            "{}, under {}",
            scenario.name,
            count(faults.len(), "fault")
        )),
    );
    setup::write_file(&path, trimtab_files::yaml::to_string(&source)).map(|()| path)
}
