//! One file for each command, and what several of them share.

mod check;
mod decide;
mod diff;
mod explain;
mod inspect;
mod manifests;
mod mom;
mod new;
mod plan;
mod registry;
mod replay;
mod run;
pub mod setup;
mod simulate;
mod snapshot;
mod support;
mod test;
mod wait;

use anyhow::Result;
use trimtab_sandbox::World;

use crate::args::{Cli, Command};
use crate::{Verdict, logging};

pub fn run(
    Cli {
        command,
        verbose,
        log_json,
        registries,
    }: Cli,
) -> Result<Verdict> {
    logging::init(
        verbose,
        matches!(command, Command::Run(_) | Command::Wait(_)),
        log_json,
    );
    crate::modules::registry::configure(&registries)?;
    match command {
        Command::Plan(args) => plan::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Snapshot(args) => snapshot::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::New(args) => new::run(&args),
        Command::Push(args) => registry::push(&args),
        Command::Pull(args) => registry::pull(&args),
        Command::Manifests(args) => manifests::run(
            &args,
            registries.cosign_key.as_deref(),
            &registries.plain_http,
        ),
        Command::Schema(args) => support::schema(&args),
        Command::Completions(args) => support::completions(&args),
        Command::Inspect(args) => inspect::run(args),
        Command::Wait(args) => wait::run(&args),
        Command::ApplyConfiguration(args) => mom::apply(&args, World::Pure),
        Command::ApplyConfigurationLive(args) => mom::apply(&args, World::Live),
        Command::InputResources(args) => mom::declare(&args, crate::mom::resources::inputs),
        Command::OutputResources(args) => mom::declare(&args, crate::mom::resources::outputs),
    }
}
