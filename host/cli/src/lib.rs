//! The commands: they load modules and state, hand them to a driver, and render what comes back.

mod args;
mod commands;
mod incident;
mod installed;
mod logging;
mod modules;
mod observations;
mod progress;
mod render;
mod scenarios;
mod signals;
mod waiting;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use include_dir::Dir;

/// Two of the SDKs that `trimtab new` copies. The binary embeds them, so that an edit to one only links it again.
#[derive(Clone, Copy)]
pub struct Sdks {
    /// `guests/sdk-python`.
    pub python: &'static Dir<'static>,
    /// `guests/sdk-typescript`.
    pub typescript: &'static Dir<'static>,
}

/// How a command that could do its work ended. Bad usage or input is an error instead, and exits 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    /// Exit 0.
    Done,
    /// Exit 1: a module failed, or the cluster did not settle.
    Finding,
}

impl Verdict {
    fn finding_if(found: bool) -> Self {
        if found { Self::Finding } else { Self::Done }
    }
}

/// Runs the command that the process's arguments name.
pub fn main(sdks: Sdks) -> ExitCode {
    let cli = args::Cli::parse();
    match commands::run(cli, sdks) {
        Ok(Verdict::Done) => ExitCode::SUCCESS,
        Ok(Verdict::Finding) => ExitCode::from(1),
        Err(error) => {
            let _ = writeln!(
                anstream::stderr(),
                "{} {}",
                render::paint(render::BAD, "error:"),
                render::plain(format!("{error:#}"))
            );
            ExitCode::from(2)
        }
    }
}
