//! One file for each command, and what several of them share.

mod inspect;
mod plan;
mod run;
mod setup;
mod simulate;

use anyhow::Result;

use crate::args::{Cli, Command};
use crate::{Verdict, logging};

pub fn run(Cli { command, verbose }: Cli) -> Result<Verdict> {
    logging::init(verbose, matches!(command, Command::Run(_)));
    match command {
        Command::Plan(args) => plan::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Inspect(args) => inspect::run(args),
    }
}
