//! `trimtab simulate`.

use std::io::Write;

use anyhow::Result;
use jiff::Timestamp;
use trimtab_memory::{Course, Ending, Simulation, Workloads};

use super::setup;
use crate::args::{self, Format, Simulate};
use crate::modules::ModuleSet;
use crate::render::timeline::Timeline;
use crate::{Verdict, render};

pub fn run(args: &Simulate) -> Result<Verdict> {
    let set = ModuleSet::load(&args.modules)?;
    let cluster = setup::memory_cluster(&args.files, &set)?;
    let (start, course) = (cluster.now, course(args.workloads));
    let horizon = start.checked_add(args.horizon).unwrap_or(Timestamp::MAX);
    let mut simulation = Simulation::new(cluster, set.modules, Workloads::new(course));
    simulation.observe(setup::observations(&args.files)?.unwrap_or_default());
    let mut timeline = Timeline::new(start, args.files.show_secrets);
    let ending =
        simulation.run(horizon, args.max_steps as usize, |now, happenings| timeline.add(now, &happenings));

    let mut out = render::stdout();
    match args.output {
        Format::Text => timeline.write(&mut out, ending)?,
        format => render::data(&mut out, format, &render::json::list(simulation.cluster().objects()))?,
    }
    out.flush()?;
    if ending == Ending::Restless {
        tracing::error!("it does not settle: {}", timeline.describe_loop());
    }
    let failing = render::log_troubles(simulation.engine());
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
