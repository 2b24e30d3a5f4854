//! `trimtab simulate`.

use std::io::Write;

use anyhow::Result;
use jiff::Timestamp;
use trimtab_engine::Secrets;
use trimtab_loader::{Loader, ModuleSet};
use trimtab_memory::{Course, Ending, Happening, Simulation, Workloads};
use trimtab_runtime::Recorder;
use trimtab_scenario::Entry;

use super::setup;
use crate::args::{self, Format, Simulate};
use crate::progress::Spinner;
use crate::render::html::{self, Story};
use crate::render::timeline::Timeline;
use crate::{Verdict, modules, render};

pub fn run(args: &Simulate, loader: &Loader) -> Result<Verdict> {
    let loaded = modules::load(loader, &args.modules)?;
    let set = ModuleSet::new(&loaded, args.modules.namespace.as_deref())?;
    let cluster = setup::memory_cluster(&args.files, &set)?;
    let (start, course) = (cluster.now, course(args.workloads));
    let horizon = start.checked_add(args.horizon).unwrap_or(Timestamp::MAX);
    let mut simulation = Simulation::new(cluster, set.modules, Workloads::new(course), args.seed);
    simulation.observe(setup::observations(&args.files)?.unwrap_or_default());
    if args.html.is_some() {
        // The first call starts the recording of changes.
        simulation.take_changes();
    }
    let journal = args.recording.config();
    let mut recorder = journal.as_ref().map(Recorder::open).transpose()?;
    if let Some(recorder) = &mut recorder {
        recorder.keep(&loaded);
    }

    let mut timeline = Timeline::new(start, args.files.show_secrets);
    let spinner = Spinner::new("simulating");
    let ending = simulation.run(horizon, args.max_steps as usize, |now, happenings| {
        spinner.count("steps");
        timeline.add(now, &happenings);
        for happening in &happenings {
            if let (Happening::Decided(report), Some(recorder)) = (happening, &mut recorder) {
                recorder.decided(&report.decision);
                recorder.finished(report);
            }
        }
    });
    drop(spinner);

    if let Some(path) = &args.html {
        let changes: Vec<_> = simulation
            .take_changes()
            .into_iter()
            .map(Entry::Change)
            .collect();
        let secrets = if args.files.show_secrets {
            Secrets::revealed()
        } else {
            Entry::secrets(&changes)
        };
        let catalog = simulation.cluster().catalog();
        html::write(
            path,
            &[Story::of_run("Simulation", &changes, catalog, &secrets)],
        )?;
    }
    let mut out = render::stdout();
    match args.output {
        Format::Text => timeline.write(&mut out, ending)?,
        format => render::data(
            &mut out,
            format,
            &render::json::list(simulation.cluster().objects().iter(), &Secrets::revealed()),
        )?,
    }
    out.flush()?;
    if ending == Ending::Restless {
        tracing::error!("it does not settle: {}", timeline.describe_loop());
    }
    let failing = render::ending::log(simulation.engine());
    Ok(Verdict::finding_if(failing || ending == Ending::Restless))
}

fn course(workloads: args::Workloads) -> Course {
    match workloads {
        args::Workloads::Succeed => Course::Succeed,
        args::Workloads::Hold => Course::Hold,
        args::Workloads::Fail => Course::Fail,
        args::Workloads::Frozen => Course::Frozen,
    }
}
