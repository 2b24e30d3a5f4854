//! The arguments of the commands for installing and running the host.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use trimtab_engine::Address;
use trimtab_model::{Selector, quantity};
use trimtab_runtime::{TeamLimit, TeamLimits};

use super::{Connection, Format, Modules, Recording, duration, namespace};

#[derive(Args)]
#[command(next_help_heading = "Registries")]
pub struct Registries {
    /// Load only bundled modules, and those from a registry that this public key has signed
    #[arg(long, global = true, value_name = "FILE", env = "TRIMTAB_COSIGN_KEY")]
    pub cosign_key: Option<PathBuf>,
    /// Speak plain HTTP to this registry, as to those on loopback. May be repeated
    #[arg(long, global = true, value_name = "HOST")]
    pub plain_http: Vec<String>,
    /// Trust the certificate authorities in this PEM file for registries, beside the system's
    #[arg(long, global = true, value_name = "FILE", env = "TRIMTAB_REGISTRY_CA")]
    pub registry_ca: Option<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub modules: Modules,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub recording: Recording,
    /// Without -m, keep what `history --live` shows in this folder, for the next host
    #[arg(long, value_name = "DIR", conflicts_with = "modules")]
    pub history: Option<PathBuf>,
    /// Stop when nothing is left to do. It does not wait for rollouts, Jobs or requeues
    #[arg(long, conflicts_with_all = ["watch", "leader_elect", "shards"])]
    pub once: bool,
    /// With --once, give up if the cluster is not quiet by then
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration, requires = "once")]
    pub timeout: Duration,
    /// Swap the modules of -m when their files change
    #[arg(long)]
    pub watch: bool,
    /// Serve /healthz, /readyz and /metrics here
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Send at most this many writes a second [default: as many as the server takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub write_rate: Option<u32>,
    /// Renew each watch this often. Health fails when one has not worked for five times as long
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = period)]
    pub watch_period: Duration,
    /// Serve the admission webhook here, over HTTPS
    #[arg(
        long,
        value_name = "ADDRESS",
        conflicts_with = "once",
        help_heading = "Admission"
    )]
    pub admission_listen: Option<SocketAddr>,
    /// The https URL at which the API server reaches that [default: the Service that `manifests` prints]
    #[arg(long, value_name = "URL", value_parser = https_url, requires = "admission_listen", help_heading = "Admission")]
    pub admission_url: Option<String>,
    /// How long each of the webhook's certificates is valid. The next is made after two thirds of this
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = lifetime, help_heading = "Admission")]
    pub admission_certificate_lifetime: Duration,
    /// Share the work with other replicas, through Leases
    #[arg(long, help_heading = "Replicas")]
    pub leader_elect: bool,
    /// Divide the modules and namespaces into this many shards. It implies --leader-elect
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64), help_heading = "Replicas")]
    pub shards: Option<u8>,
    /// How long others wait for a silent replica. It stops writing after two thirds of this
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = period, help_heading = "Replicas")]
    pub lease_duration: Duration,
    /// The host's own namespace, for its Leases, pull secrets and ConfigMaps. The default is the context's
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace, help_heading = "Replicas")]
    pub host_namespace: Option<String>,
    #[command(flatten)]
    pub policy: Policy,
}

/// What the ReconcileModules in a cluster may ask of the host.
#[derive(Args, Clone)]
#[command(next_help_heading = "ReconcileModules in the cluster")]
pub struct Policy {
    /// Run only the ReconcileModules with these labels
    #[arg(long, value_name = "SELECTOR", value_parser = selector)]
    pub module_selector: Option<Selector>,
    /// A variable that configFromEnv may name. May be repeated
    #[arg(long, value_name = "NAME")]
    pub allow_env: Vec<String>,
    /// A target that probeTargets may list, with what is below it. May be repeated
    #[arg(long, value_name = "TARGET")]
    pub allow_probe: Vec<Address>,
    /// A cluster that they may name, and its kubeconfig. May be repeated
    #[arg(long, value_name = "NAME=KUBECONFIG", value_parser = cluster)]
    pub allow_cluster: Vec<(String, PathBuf)>,
    /// A registry that NamespacedReconcileModules may pull from, or a path in one. May be repeated
    #[arg(long, value_name = "HOST[/PATH]", value_parser = registry)]
    pub team_registry: Vec<String>,
    /// A cap for each namespace's modules: modules, cacheSize, componentSize, or a key of spec.limits. May be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub team_limit: Vec<TeamLimit>,
}

impl Policy {
    pub fn config(&self) -> trimtab_runtime::Policy {
        trimtab_runtime::Policy {
            module_selector: self.module_selector.clone(),
            allow_env: self.allow_env.clone(),
            allow_probe: self.allow_probe.clone(),
            allow_cluster: self.allow_cluster.clone(),
            team_registries: self.team_registry.clone(),
            team_limits: TeamLimits(self.team_limit.clone()),
        }
    }
}

fn registry(text: &str) -> Result<String, &'static str> {
    let place = text.trim_start_matches("oci://").trim_end_matches('/');
    if place.is_empty()
        || place.starts_with('/')
        || place.contains("://")
        || place.contains(['*', '@', ' '])
    {
        return Err("write a host such as registry.example, perhaps with a path, and no wildcard");
    }
    Ok(place.into())
}

fn cluster(text: &str) -> Result<(String, PathBuf), String> {
    let (name, path) = text.split_once('=').ok_or("write NAME=KUBECONFIG")?;
    Ok((
        namespace(name).map_err(|_| "a cluster's name is lowercase letters, digits and `-`")?,
        path.into(),
    ))
}

fn https_url(text: &str) -> Result<String, String> {
    let url = url::Url::parse(text).ok().filter(|url| {
        let has_more =
            url.query().is_some() || url.fragment().is_some() || !url.username().is_empty();
        url.scheme() == "https" && !has_more
    });
    url.map(String::from)
        .ok_or("write a URL such as https://host.example:9443".into())
}

fn lifetime(text: &str) -> Result<Duration, String> {
    const TEN_YEARS: u64 = 87_600 * 3600;
    duration(text)
        .ok()
        .filter(|lifetime| (10..=TEN_YEARS).contains(&lifetime.as_secs()))
        .ok_or("write a duration from 10s to 87600h".into())
}

fn period(text: &str) -> Result<Duration, String> {
    duration(text)
        .ok()
        .filter(|period| (1..=280).contains(&period.as_secs()))
        .ok_or("write a duration from 1s to 280s".into())
}

#[derive(Args)]
pub struct History {
    /// Read the decisions from this journal
    #[arg(long, value_name = "DIR", required_unless_present = "live")]
    pub journal: Option<PathBuf>,
    /// Ask every replica of the host that is installed in the cluster
    #[arg(long, conflicts_with = "journal")]
    pub live: bool,
    #[command(flatten)]
    pub connection: Connection,
    /// With --live, ask about this namespace's NamespacedReconcileModules, and not about the ReconcileModules
    #[arg(short = 'n', long, value_parser = namespace, requires = "live", conflicts_with = "journal")]
    pub namespace: Option<String>,
    /// Only the decisions of this module and its canaries
    #[arg(long, value_name = "NAME")]
    pub module: Option<String>,
    /// Only those of the last 1h, or those from a time such as 2026-01-01T00:00:00Z
    #[arg(long, value_name = "DURATION", value_parser = since)]
    pub since: Option<Timestamp>,
    /// Only this many of the newest
    #[arg(long, value_name = "N")]
    pub last: Option<usize>,
    /// With --live, how long to wait for each page of the replicas' answers
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration, requires = "live")]
    pub timeout: Duration,
    /// Also draw the writes on a page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// The output's format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

fn since(text: &str) -> Result<Timestamp, String> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let earlier = Timestamp::now().checked_sub(duration(text)?);
    Ok(earlier.unwrap_or(Timestamp::MIN))
}

#[derive(Args)]
pub struct Push {
    /// A .wasm file, a bundled module's name, or a ReconcileModule file
    #[arg(value_name = "MODULE")]
    pub module: String,
    /// oci://HOST/NAME:TAG
    #[arg(value_name = "REFERENCE")]
    pub target: String,
}

#[derive(Args)]
pub struct Pull {
    /// oci://HOST/NAME:TAG, or oci://HOST/NAME@sha256:DIGEST
    #[arg(value_name = "REFERENCE")]
    pub source: String,
    /// Also write the component here. It goes into the cache in any case
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Manifests {
    #[command(flatten)]
    pub modules: Modules,
    /// The definitions of the modules' custom kinds, which tell their plurals and scopes. May be repeated
    #[arg(short = 'f', long = "file", value_name = "CRD")]
    pub files: Vec<PathBuf>,
    /// Print only these parts, with commas between them
    #[arg(long, value_enum, value_name = "PARTS", value_delimiter = ',')]
    pub only: Vec<Part>,
    /// The version of a module that runs now. Its roles keep that one's rights, to clean up after it. May be repeated
    #[arg(long, value_name = "MODULE")]
    pub previous: Vec<String>,
    /// The host's image
    #[arg(long, default_value = concat!("trimtab:", env!("CARGO_PKG_VERSION")))]
    pub image: String,
    /// The namespace to install it in
    #[arg(long, value_name = "NAMESPACE", default_value = trimtab_admission::DEFAULT_HOST_NAMESPACE, value_parser = namespace)]
    pub host_namespace: String,
    /// How many replicas to run
    #[arg(long, value_name = "N", default_value_t = 2)]
    pub replicas: u8,
    /// How many shards they share. With one, a replica leads and the others stand by
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    pub shards: u8,
    /// Give each replica a volume for its history, of 1Gi or this size. The host is then a StatefulSet
    #[arg(long, value_name = "SIZE", num_args = 0..=1, default_missing_value = "1Gi", value_parser = volume_size)]
    pub history_volume: Option<String>,
    /// The storage class of that volume
    #[arg(long, value_name = "NAME", requires = "history_volume")]
    pub storage_class: Option<String>,
    /// Leave the Pod's fsGroup to OpenShift, which refuses any other
    #[arg(long)]
    pub openshift: bool,
    /// Add a PodMonitor and a PrometheusRule, for the Prometheus operator
    #[arg(long)]
    pub alerts: bool,
    #[command(flatten)]
    pub policy: Policy,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// The host's namespace
    Namespace,
    /// What all hosts share: the CRDs, and the ClusterRoles for people
    Crds,
    /// The host, and the rights that it needs for itself
    Host,
    /// Each module's roles
    Roles,
    /// Each module's roles, and the module itself with its grants
    Modules,
}

#[derive(Args)]
pub struct Chart {
    /// The folder to write it to. It must be new or empty
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
}

#[derive(Args)]
pub struct Held {
    /// Only these modules. One that is not being deleted is released only if it is named
    #[arg(value_name = "MODULE")]
    pub modules: Vec<String>,
    /// Only in this namespace
    #[arg(short = 'n', long, value_parser = namespace)]
    pub namespace: Option<String>,
    /// Take the finalizers off. Nothing is cleaned up, and children and mutations stay as they are
    #[arg(long)]
    pub release: bool,
    /// Another cluster in which a module holds objects, and its kubeconfig. May be repeated
    #[arg(long, value_name = "NAME=KUBECONFIG", value_parser = cluster)]
    pub cluster: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub connection: Connection,
}

fn volume_size(text: &str) -> Result<String, &'static str> {
    match quantity::whole(text) {
        Some(bytes) if bytes >= 128 << 20 => Ok(text.into()),
        _ => Err("write a size of at least 128Mi"),
    }
}

fn selector(text: &str) -> Result<Selector, String> {
    match text.parse::<Selector>() {
        Ok(selector) if selector.is_empty() => {
            Err("it is blank; give it a value, or leave the flag out".into())
        }
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
