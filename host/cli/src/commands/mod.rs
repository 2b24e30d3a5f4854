//! One file for each command, and what several of them share.

mod decide;
mod inspect;
mod mom;
mod plan;
mod run;
mod setup;
mod simulate;
mod wait;

use anyhow::Result;
use trimtab_sandbox::World;

use crate::args::{Cli, Command};
use crate::{Verdict, logging};

pub fn run(Cli { command, verbose }: Cli) -> Result<Verdict> {
    logging::init(verbose, matches!(command, Command::Run(_) | Command::Wait(_)));
    match command {
        Command::Plan(args) => plan::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Inspect(args) => inspect::run(args),
        Command::Wait(args) => wait::run(&args),
        Command::ApplyConfiguration(args) => mom::apply(&args, World::Pure),
        Command::ApplyConfigurationLive(args) => mom::apply(&args, World::Live),
        Command::InputResources(args) => mom::declare(&args, crate::mom::resources::inputs),
        Command::OutputResources(args) => mom::declare(&args, crate::mom::resources::outputs),
    }
}
