//! The arguments of the commands for writing, testing and debugging a module.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use jiff::Timestamp;
use trimtab_model::{Pattern, quantity};
use trimtab_runtime::JournalConfig;
use trimtab_scenario::format::Oracle;

use super::{Connection, Files, Format, Live, Modules, PreviewFormat, duration, namespace};

#[derive(Args)]
pub struct Recording {
    /// Record each decision in this folder, for replay and explain
    #[arg(long, value_name = "DIR")]
    pub journal: Option<PathBuf>,
    /// Drop the journal's oldest decisions to stay within this
    #[arg(long, value_name = "SIZE", default_value = "256Mi", value_parser = size, requires = "journal")]
    pub journal_size: u64,
}

impl Recording {
    pub fn config(&self) -> Option<JournalConfig> {
        Some(JournalConfig {
            folder: self.journal.clone()?,
            max_bytes: self.journal_size,
        })
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    quantity::whole(text)
        .filter(|bytes| *bytes >= 1 << 20)
        .ok_or("write a size of at least 1Mi, such as 256Mi")
}

#[derive(Args)]
pub struct Scenarios {
    /// Scenario files, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Only scenarios whose name or path has this text. May be repeated
    #[arg(short = 'k', long, value_name = "TEXT")]
    pub filter: Vec<String>,
    /// The seed of random values in Secrets, and of a random search
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Also draw the writes on a page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    pub scenarios: Scenarios,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Run on a cluster, in scratch namespaces. It needs --context or --kubeconfig
    #[arg(long)]
    pub live: bool,
    #[command(flatten)]
    pub connection: Connection,
    /// With --live, how long one step may take to settle
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration, requires = "live")]
    pub timeout: Duration,
}

#[derive(Args)]
#[command(group = ArgGroup::new("change").multiple(true))]
pub struct Check {
    #[command(flatten)]
    pub scenarios: Scenarios,
    #[command(flatten)]
    pub modules: Modules,
    /// With -m, CRDs and sample objects from which to make up the scenarios. May be repeated
    #[arg(short = 'f', long = "file", visible_alias = "filename", value_name = "STATE", conflicts_with_all = ["paths", "filter"])]
    pub files: Vec<PathBuf>,
    /// With -f, an oracle to leave out, such as sameEnd. May be repeated
    #[arg(long, value_name = "ORACLE", requires = "files", value_parser = oracle)]
    pub skip: Vec<Oracle>,
    /// With -f, what is to take the place of -m: show where the two end differently. May be repeated
    #[arg(
        long,
        value_name = "MODULE",
        group = "change",
        requires = "files",
        conflicts_with = "save"
    )]
    pub against: Vec<String>,
    /// As --set, for the new side alone
    #[arg(
        long,
        value_name = "KEY=VALUE",
        group = "change",
        requires = "files",
        conflicts_with = "save"
    )]
    pub against_set: Vec<String>,
    /// With --against, the id of a difference that is meant. May be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',', requires = "change")]
    pub accept: Vec<String>,
    /// With --against, a YAML file with a line `ID: why` for each difference that is meant
    #[arg(long, value_name = "FILE", requires = "change")]
    pub accept_from: Option<PathBuf>,
    /// Try every run with up to this many faults
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=8))]
    pub depth: u8,
    /// Stop each scenario's search after this long, and use what is left for random runs. Without it there are 100
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub time: Option<Duration>,
    /// Where to save a failure as a scenario. The default is NAME.failure.yaml in the current folder
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: PreviewFormat,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub modules: Modules,
    /// What takes the place of -m. A bare component keeps the old one's name and settings. May be repeated.
    /// With --live and only one of the two, the old side is the installed module
    #[arg(long, value_name = "MODULE", required_unless_present_any = ["against_set", "live"])]
    pub against: Vec<String>,
    /// As --set, for the new side alone
    #[arg(long, value_name = "KEY=VALUE")]
    pub against_set: Vec<String>,
    #[command(flatten)]
    pub live: Live,
    /// Take each decision's state from a journal. The default for -m is then the recorded module
    #[arg(long, value_name = "DIR", conflicts_with_all = ["files", "live"])]
    pub journal: Option<PathBuf>,
    /// Count decisions that differ only in their reason as the same
    #[arg(long)]
    pub ignore_reasons: bool,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: PreviewFormat,
}

#[derive(Args)]
pub struct Snapshot {
    #[command(flatten)]
    pub modules: Modules,
    #[command(flatten)]
    pub connection: Connection,
    /// Save the values of Secrets too
    #[arg(long)]
    pub show_secrets: bool,
    /// yaml or json
    #[arg(short, long, value_enum, default_value_t = Format::Yaml, hide_possible_values = true)]
    pub output: Format,
}

#[derive(Args)]
pub struct Replay {
    /// A journal's folder, or one of its files
    #[arg(value_name = "JOURNAL")]
    pub journal: PathBuf,
    /// Decide with this module in place of the recorded one. A bare component keeps the recorded settings
    #[arg(short, long, value_name = "MODULE")]
    pub module: Option<String>,
    /// Change the config. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// Only the decisions of the module that ran under this name
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// Only the decisions about these objects
    #[arg(long, value_name = "KIND/NAME")]
    pub object: Option<Pattern>,
    /// Only the decision with this number
    #[arg(long, value_name = "N")]
    pub id: Option<u64>,
    /// Write a scenario from the last of these decisions that wrote or failed
    #[arg(long, value_name = "FILE", conflicts_with_all = ["module", "settings"])]
    pub to_scenario: Option<PathBuf>,
    /// Also draw the recorded writes on a page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Explain {
    /// The object
    #[arg(value_name = "KIND/NAME")]
    pub object: String,
    /// Its namespace
    #[arg(short = 'n', long, value_parser = namespace)]
    pub namespace: Option<String>,
    /// Read the decisions from this journal
    #[arg(long, value_name = "DIR", required_unless_present = "live")]
    pub journal: Option<PathBuf>,
    /// Ask the host that is installed in the cluster
    #[arg(long, conflicts_with = "journal")]
    pub live: bool,
    #[command(flatten)]
    pub connection: Connection,
    /// With --live, also save the decisions as a journal, for replay
    #[arg(long, value_name = "DIR", requires = "live")]
    pub save: Option<PathBuf>,
    /// With --live, how long to wait for the host's answer
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration, requires = "live")]
    pub timeout: Duration,
    /// Show this many of the newest decisions, and the last one that wrote
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub last: usize,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Language {
    #[default]
    Rust,
    Go,
    #[value(name = "typescript")]
    TypeScript,
    Python,
    /// A policy in YAML and CEL, which needs no compiler
    Rules,
}

#[derive(Args)]
pub struct New {
    /// The folder to make. Its last part is the module's name
    #[arg(value_name = "NAME")]
    pub path: PathBuf,
    /// The module's language
    #[arg(long, value_enum, default_value_t)]
    pub lang: Language,
    /// Run a Metacontroller hook. This file or folder has its CompositeController or DecoratorController, and the CRDs
    #[arg(long, value_name = "PATH", requires = "hook", conflicts_with = "lang")]
    pub metacontroller: Vec<PathBuf>,
    /// The hook's source, in Python or JavaScript
    #[arg(long, value_name = "FILE", requires = "metacontroller")]
    pub hook: Option<PathBuf>,
    /// Convert a ValidatingAdmissionPolicy, or Kyverno's ValidatingPolicy. Repeat it for a binding, a parameter or a CRD
    #[arg(long, value_name = "FILE", conflicts_with_all = ["lang", "metacontroller", "hook"])]
    pub from: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Componentize {
    /// The core module
    #[arg(value_name = "FILE")]
    pub module: PathBuf,
    /// Where to write the component
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Args)]
pub struct Eval {
    /// With `object` it is evaluated for each object, and otherwise once. It also has `now`, and each kind as a map by name
    #[arg(value_name = "EXPRESSION")]
    pub expression: String,
    /// A file, a folder, or - for standard input: YAML or JSON. May be repeated
    #[arg(
        short = 'f',
        long = "file",
        visible_alias = "filename",
        value_name = "STATE"
    )]
    pub files: Vec<PathBuf>,
    /// Only these objects are `object`, as in Deployment or Deployment/web-*
    #[arg(long, value_name = "KIND[/NAME]")]
    pub object: Option<Pattern>,
    /// The namespace of objects that name none
    #[arg(short = 'n', long, value_parser = namespace, default_value = "default")]
    pub namespace: String,
    /// Fix the clock, as in 2026-01-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,
    /// Let the expression see the values of Secrets
    #[arg(long)]
    pub show_secrets: bool,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FileFormat {
    /// A ReconcileModule
    Module,
    /// A Scenario
    Scenario,
}

#[derive(Args)]
pub struct Schema {
    /// The format
    #[arg(value_enum)]
    pub format: FileFormat,
}

#[derive(Args)]
pub struct Completions {
    /// The shell
    #[arg(value_enum)]
    pub shell: clap_complete::Shell,
}

fn oracle(name: &str) -> Result<Oracle, String> {
    serde_json::from_value(name.into()).map_err(|error| error.to_string())
}
