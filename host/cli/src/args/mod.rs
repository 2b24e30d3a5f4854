//! The command line.

mod authoring;
mod operating;

use std::path::PathBuf;
use std::time::Duration;

pub use authoring::*;
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use jiff::{SignedDuration, Timestamp};
pub use operating::*;
use trimtab_model::names;

use crate::waiting::Goal;

/// Runs Kubernetes reconcile logic compiled to WebAssembly, on files or on a cluster.
#[derive(Parser)]
#[command(name = "trimtab", version)]
#[command(
    after_help = "Exit status: 0 done, 1 a finding (a module failed, a violation, no settling), 2 bad usage or input."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Log more, modules' debug lines included
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Write each log line as JSON
    #[arg(long, global = true)]
    pub log_json: bool,
    #[command(flatten)]
    pub registries: Registries,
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
    /// Reconcile a cluster, with the modules of -m, or else with its own ReconcileModules
    #[command(after_help = "Examples:
  trimtab run -m examples/generation-gate/module.yaml
  trimtab run --once --context staging -n team-a -m version-annotation
  trimtab run --watch -m module.yaml --journal journal/
  trimtab run --leader-elect --listen 0.0.0.0:8080")]
    Run(Run),
    /// Run scenarios, in memory or on a cluster
    #[command(after_help = "Examples:
  trimtab test examples/workload --junit report.xml
  trimtab test scenario.yaml --live --context staging")]
    Test(Test),
    /// Explore scenarios under crashes, races and stale reads, and show the shortest failure
    #[command(after_help = "Examples:
  trimtab check examples/deployed-flag
  trimtab check -m module.yaml -f crd.yaml -f sample.yaml
  trimtab check -m old/module.yaml --against module.yaml -f samples/ -o markdown
  trimtab check scenario.yaml --depth 3 --time 5m --html failure.html")]
    Check(Check),
    /// Show the decisions that another module or config would change
    #[command(after_help = "Examples:
  trimtab diff -f dump/ -m module.yaml --against ./candidate.wasm
  trimtab diff --live -m module.yaml -o markdown
  trimtab diff --live -m version-annotation --against-set version=4.19
  trimtab diff --journal journal/ --against ./candidate.wasm")]
    Diff(Diff),
    /// Save what the modules read from a cluster, in a form that -f takes
    #[command(after_help = "Example:
  trimtab snapshot -m examples/generation-gate/module.yaml > state.yaml")]
    Snapshot(Snapshot),
    /// Make a journal's decisions again, with the recorded module or another
    #[command(after_help = "Examples:
  trimtab replay journal/
  trimtab replay journal/ -m ./candidate.wasm
  trimtab replay journal/ --id 42 --to-scenario incident.yaml")]
    Replay(Replay),
    /// Say what woke a module for an object, what it read, what it did and why
    #[command(after_help = "Examples:
  trimtab explain deployment/web --journal journal/
  trimtab explain deployment/web -n shop --live --save incident/")]
    Explain(Explain),
    /// List the decisions that wrote
    #[command(after_help = "Examples:
  trimtab history --live --module copier --since 1h
  trimtab history --live -n shop
  trimtab history --journal journal/ --html history.html")]
    History(History),
    /// Start a module of your own, with a unit test and a scenario
    #[command(after_help = "Examples:
  trimtab new team-label
  trimtab new team-label --lang go
  trimtab new catset --metacontroller manifests/ --hook sync.js
  trimtab new tenants --lang rules")]
    New(New),
    /// Make a component of a module that Go's compiler has built
    #[command(after_help = "Example:
  GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o core.wasm
  trimtab componentize core.wasm -o module.wasm")]
    Componentize(Componentize),
    /// Try a CEL expression on objects
    #[command(after_help = "Examples:
  trimtab eval 'object.spec.replicas > 1' -f manifests/ --object Deployment
  trimtab eval 'size(Deployment)' -f manifests/")]
    Eval(Eval),
    /// Push a module to an OCI registry, and print the reference that pins it
    #[command(after_help = "Examples:
  trimtab push ./module.wasm oci://registry.example/policies/team-label:1.0
  trimtab push version-annotation oci://registry.example/trimtab/version-annotation:0.3.0")]
    Push(Push),
    /// Pull a module from an OCI registry, and print the reference that pins it
    #[command(after_help = "Example:
  trimtab pull oci://registry.example/policies/team-label:1.0 --cosign-key cosign.pub -o module.wasm")]
    Pull(Pull),
    /// Print what installs the host in a cluster, with the least RBAC that the modules need
    #[command(after_help = "Examples:
  trimtab manifests -m module.yaml -f crd.yaml --image registry.example/trimtab:0.3.0 | kubectl apply -f -
  trimtab manifests --only modules -m module.yaml > deploy/module.yaml")]
    Manifests(Manifests),
    /// Write the Helm chart that installs the host
    #[command(after_help = "Example:
  trimtab chart chart/ && helm install trimtab chart/ -n trimtab --create-namespace")]
    Chart(Chart),
    /// List what waits for modules' finalizers, and release it. It needs no host
    #[command(after_help = "Examples:
  trimtab held
  trimtab held --release
  trimtab held -n shop --release copier")]
    Held(Held),
    /// Print the JSON Schema of a file format
    #[command(after_help = "Example:
  trimtab schema scenario > scenario.schema.json")]
    Schema(Schema),
    /// Print a shell's completion script
    #[command(after_help = "Example:
  source <(trimtab completions bash)")]
    Completions(Completions),
    /// Show what a module is, its config, and what it may touch
    #[command(after_help = "Examples:
  trimtab inspect version-annotation
  trimtab inspect -m examples/deployed-flag/module.yaml -o json")]
    Inspect(Inspect),
    /// Wait until an object's status has observed its generation, and then for the work
    #[command(after_help = "Examples:
  trimtab wait clusterversion/version --timeout 1h
  trimtab wait deployment/web -n shop --generation 7
  trimtab wait authentication/cluster --for condition=EndpointAvailable")]
    Wait(Wait),
    /// multi-operator-manager's protocol: decide once with pure modules, and write the requests as files
    #[command(after_help = "Example:
  TRIMTAB_MODULES=examples/workload/module.yaml trimtab apply-configuration --input-dir in --output-dir out")]
    ApplyConfiguration(ApplyConfiguration),
    /// As apply-configuration, for the modules that probe
    #[command(after_help = "Example:
  trimtab apply-configuration-live -m examples/endpoint-health/module.yaml --input-dir in --output-dir out")]
    ApplyConfigurationLive(ApplyConfiguration),
    /// multi-operator-manager's protocol: list what the modules read
    #[command(after_help = "Example:
  trimtab input-resources -m examples/workload/module.yaml")]
    InputResources(Modules),
    /// multi-operator-manager's protocol: list what the modules write
    #[command(after_help = "Example:
  trimtab output-resources -m examples/workload/module.yaml")]
    OutputResources(Modules),
}

#[derive(Args, Clone, Default)]
pub struct Modules {
    /// A ReconcileModule file, a bundled module's name, a .wasm file or oci://HOST/NAME:TAG. May be repeated. The default is
    /// TRIMTAB_MODULES, a list with commas
    #[arg(short = 'm', long = "module", value_name = "MODULE")]
    pub modules: Vec<String>,
    /// Set config in each module that has KEY, or with NAME:KEY in one. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// Keep the modules to this namespace. Objects in files that name none are put there too
    #[arg(short = 'n', long, value_parser = namespace)]
    pub namespace: Option<String>,
}

#[derive(Args, Default)]
pub struct Files {
    /// A file, a folder, or - for standard input: YAML or JSON. May be repeated
    #[arg(
        short = 'f',
        long = "file",
        visible_alias = "filename",
        value_name = "STATE"
    )]
    pub files: Vec<PathBuf>,
    /// Fix the clock, as in 2026-01-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,
    /// The results of probes, in place of probing
    #[arg(long, value_name = "FILE")]
    pub observations: Option<PathBuf>,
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

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum PreviewFormat {
    #[default]
    Text,
    Json,
    Yaml,
    /// A comment for a pull request, of at most 60,000 bytes
    Markdown,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub modules: Modules,
    #[command(flatten)]
    pub live: Live,
    /// Also write the violations as a JUnit report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write them as a SARIF report, each with its file and line
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// In text, also show the objects that pass a policy
    #[arg(long)]
    pub all: bool,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: PreviewFormat,
}

// How a preview uses a cluster. A doc comment would replace the help of the commands that have this.
#[derive(Args)]
pub struct Live {
    /// Read the state from a cluster, and confirm each write there by dry run
    #[arg(long, conflicts_with = "files")]
    pub live: bool,
    /// With --live, only read: do not have the server confirm the writes
    #[arg(long, requires = "live")]
    pub no_server_dry_run: bool,
    /// With --live, the installed host's namespace, which has the ConfigMaps that hold modules
    #[arg(long, value_name = "NAMESPACE", default_value = "trimtab", value_parser = namespace, requires = "live")]
    pub host_namespace: String,
    #[command(flatten)]
    pub connection: Connection,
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
    /// The seed of random values in Secrets
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Also draw the writes on a page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub recording: Recording,
    /// A timeline, or every final object (Secrets too) as a List
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Args)]
pub struct Inspect {
    /// The same as -m
    #[arg(value_name = "MODULE")]
    pub positional: Vec<String>,
    #[command(flatten)]
    pub modules: Modules,
    /// Print only the CRDs that the modules carry, as YAML for kubectl
    #[arg(long, conflicts_with = "output")]
    pub crds: bool,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Args)]
pub struct Wait {
    /// The object, as kubectl names it: deployment/web, or authentications.operator.openshift.io/cluster
    #[arg(value_name = "KIND/NAME")]
    pub object: String,
    /// Its namespace. The default is the context's
    #[arg(short = 'n', long, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The generation to wait for. The default is the object's present one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    pub generation: Option<i64>,
    /// ready, condition=TYPE[=STATUS], rollout, deployed, history[=VERSION] or generation. The default fits the object
    #[arg(long = "for", value_name = "WORK")]
    pub goal: Option<Goal>,
    /// Give up after this long. 0 checks once
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct ApplyConfiguration {
    /// A must-gather tree
    #[arg(long, value_name = "DIR")]
    pub input_dir: PathBuf,
    /// Where the requests go. Those of an earlier pass are replaced
    #[arg(long, value_name = "DIR")]
    pub output_dir: PathBuf,
    /// Fix the clock, as in 2026-01-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    pub now: Option<Timestamp>,
    /// The modules to run: * is all, NAME enables one and -NAME disables one
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        allow_hyphen_values = true,
        default_value = "*"
    )]
    pub controllers: Vec<String>,
    /// The results of probes, in place of probing
    #[arg(long, value_name = "FILE")]
    pub observations: Option<PathBuf>,
    #[command(flatten)]
    pub modules: Modules,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = if text == "0" {
        Some(SignedDuration::ZERO)
    } else {
        text.parse().ok()
    };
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
