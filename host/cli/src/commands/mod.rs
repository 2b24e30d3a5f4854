//! One file for each command, and what several of them share.

mod chart;
mod check;
mod componentize;
mod decide;
mod diff;
mod eval;
mod explain;
mod held;
mod history;
mod inspect;
mod manifests;
mod mom;
mod new;
mod plan;
mod registry;
mod replay;
mod run;
pub mod setup;
pub mod sides;
mod simulate;
mod snapshot;
mod support;
mod test;
mod wait;

use anyhow::Result;
use trimtab_loader::Loader;
use trimtab_sandbox::World;

use crate::args::{Cli, Command};
use crate::{Sdks, Verdict, logging, modules};

pub fn run(cli: Cli, sdks: Sdks) -> Result<Verdict> {
    let is_long_running = matches!(cli.command, Command::Run(_) | Command::Wait(_));
    logging::init(cli.verbose, is_long_running, cli.log_json);
    let settings = modules::settings(&cli.registries)?;
    // Starting the compiler takes time and address space, so only the commands that need it do.
    let loader = || Loader::new(settings);
    match cli.command {
        Command::Plan(args) => plan::run(&args, &loader()?),
        Command::Simulate(args) => simulate::run(&args, &loader()?),
        Command::Run(args) => run::run(&args, &loader()?),
        Command::Test(args) => test::run(&args, &loader()?),
        Command::Check(args) => check::run(&args, &loader()?),
        Command::Diff(args) => diff::run(&args, &loader()?),
        Command::Snapshot(args) => snapshot::run(&args, &loader()?),
        Command::Replay(args) => replay::run(&args, &loader()?),
        Command::Explain(args) => explain::run(&args),
        Command::History(args) => history::run(&args),
        Command::New(args) => new::run(&args, sdks),
        Command::Componentize(args) => componentize::run(&args),
        Command::Eval(args) => eval::run(&args),
        Command::Push(args) => registry::push(&args, &loader()?),
        Command::Pull(args) => registry::pull(&args, &loader()?),
        Command::Manifests(args) => manifests::run(&args, &cli.registries, &loader()?),
        Command::Chart(args) => chart::run(&args),
        Command::Held(args) => held::run(&args),
        Command::Schema(args) => support::schema(&args, &loader()?),
        Command::Completions(args) => support::completions(&args),
        Command::Inspect(args) => inspect::run(args, &loader()?),
        Command::Wait(args) => wait::run(&args),
        Command::ApplyConfiguration(args) => mom::apply(&args, World::Pure, &loader()?),
        Command::ApplyConfigurationLive(args) => mom::apply(&args, World::Live, &loader()?),
        Command::InputResources(args) => {
            mom::declare(&args, trimtab_mom::input_resources, &loader()?)
        }
        Command::OutputResources(args) => {
            mom::declare(&args, trimtab_mom::output_resources, &loader()?)
        }
    }
}
