//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use jiff::{SignedDuration, Timestamp};
use trimtab_model::names;

/// Runs Kubernetes reconcile logic compiled to WebAssembly, on files or on a cluster.
#[derive(Parser)]
#[command(name = "trimtab", version)]
#[command(
    after_help = "Exit status: 0 done, 1 a finding (a module failed, no settling), 2 bad usage or input."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Log more, modules' debug lines included
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Decide once for each object and show what would change. Nothing is written
    #[command(after_help = "Examples:
  trimtab plan -f examples/generation-gate -m examples/generation-gate/module.yaml
  trimtab plan --live -m version-annotation --set version=4.10")]
    Plan(Plan),
    /// Apply the decisions to a cluster in memory until it is quiet, and show the timeline
    #[command(after_help = "Examples:
  trimtab simulate -f examples/deployed-flag -m examples/deployed-flag/module.yaml
  trimtab simulate -f dump/ -m ./module.wasm -o yaml > settled.yaml")]
    Simulate(Simulate),
    /// Reconcile a cluster
    #[command(after_help = "Examples:
  trimtab run -m examples/generation-gate/module.yaml
  trimtab run --once --context staging -n team-a -m version-annotation")]
    Run(Run),
    /// Show what a module is, its config, and what it may touch
    #[command(after_help = "Examples:
  trimtab inspect version-annotation
  trimtab inspect -m examples/deployed-flag/module.yaml -o json")]
    Inspect(Inspect),
}

#[derive(Args, Clone, Default)]
pub struct Modules {
    /// A ReconcileModule file, a bundled module's name, or a .wasm file. May be repeated
    #[arg(short = 'm', long = "module", value_name = "MODULE")]
    pub modules: Vec<String>,
    /// Set config in each module that has KEY, or with NAME:KEY in one. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// Keep the modules to this namespace. Objects in files that name none are put there too
    #[arg(short = 'n', long, value_parser = namespace)]
    pub namespace: Option<String>,
}

#[derive(Args)]
pub struct Files {
    /// A file, a folder, or - for standard input: YAML or JSON. May be repeated
    #[arg(short = 'f', long = "file", visible_alias = "filename", value_name = "STATE")]
    pub files: Vec<PathBuf>,
    /// Fix the clock, as in 2026-01-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,
    /// Show the values of Secrets
    #[arg(long)]
    pub show_secrets: bool,
}

#[derive(Args, Clone, Default)]
pub struct Connection {
    /// The kubeconfig. The default is KUBECONFIG, then ~/.kube/config, then the Pod's service account
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long)]
    pub context: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub modules: Modules,
    /// Read the state from a cluster
    #[arg(long, conflicts_with = "files")]
    pub live: bool,
    #[command(flatten)]
    pub connection: Connection,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Workloads {
    /// Rollouts and Jobs succeed, in steps
    #[default]
    Succeed,
    /// They start, and never finish
    Hold,
    /// They start, and fail
    Fail,
    /// The stand-in controllers do nothing
    Frozen,
}

#[derive(Args)]
pub struct Simulate {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub modules: Modules,
    /// How rollouts and Jobs go
    #[arg(long, value_enum, default_value_t)]
    pub workloads: Workloads,
    /// Move the clock this far, at most, for requeues and resyncs
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub horizon: Duration,
    /// Call it a loop after this many steps with no rest
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_steps: u32,
    /// A timeline, or every final object (Secrets too) as a List
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub modules: Modules,
    #[command(flatten)]
    pub connection: Connection,
    /// Stop when nothing is left to do. It does not wait for rollouts, Jobs or requeues
    #[arg(long)]
    pub once: bool,
    /// With --once, give up if the cluster is not quiet by then
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration, requires = "once")]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct Inspect {
    /// The same as -m
    #[arg(value_name = "MODULE")]
    pub positional: Vec<String>,
    #[command(flatten)]
    pub modules: Modules,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() };
    parsed
        .and_then(|span| span.try_into().ok())
        .ok_or_else(|| "write a duration such as 30s, 5m or 1h30m".into())
}

fn namespace(text: &str) -> Result<String, String> {
    if names::is_dns_label(text) {
        Ok(text.into())
    } else {
        Err("a namespace is lowercase letters, digits and `-`".into())
    }
}
