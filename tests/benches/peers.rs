//! A control plane for a benchmark, and the contestants on it.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use trimtab_engine::Watch;
use trimtab_kube::{Clusters, Target};
use trimtab_model::{Kind, Object, Request, Verb};
use trimtab_testkit::{
    ControlPlane, Host, Replica, Scratch, Trimtab, python, released_example, root,
};

use crate::objects;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Peer {
    Trimtab,
    /// Trimtab with a policy in place of the compiled module.
    Rules,
    /// Another build of Trimtab, such as the last release.
    Baseline,
    Native,
    Kopf,
}

impl Peer {
    /// Those of `peers` that take part. `BENCH_NO_KOPF` leaves kopf out, and `BENCH_BASELINE` brings the baseline in.
    pub fn present(peers: &[Self]) -> Vec<Self> {
        let is_present = |peer: &Self| match peer {
            Self::Baseline => baseline().is_some(),
            Self::Kopf => std::env::var_os("BENCH_NO_KOPF").is_none(),
            Self::Trimtab | Self::Rules | Self::Native => true,
        };
        peers.iter().copied().filter(is_present).collect()
    }
}

/// The binary that `BENCH_BASELINE` names.
pub fn baseline() -> Option<Command> {
    let mut command = Command::new(std::env::var_os("BENCH_BASELINE")?);
    let cache = trimtab_testkit::profile().join("compile-cache");
    command.env_clear().env("TRIMTAB_CACHE_DIR", cache);
    Some(command)
}

/// The peers in an order that starts with another in each round.
pub fn in_turn(peers: &[Peer], rounds: usize) -> Vec<Peer> {
    let peers = Peer::present(peers);
    (0..rounds)
        .flat_map(|round| peers.iter().cycle().skip(round).take(peers.len()))
        .copied()
        .collect()
}

/// etcd and the API server, with no controllers to compete for the cores.
pub struct Arena {
    pub plane: ControlPlane,
    pub runtime: Runtime,
    pub clusters: Clusters,
    pub scratch: Scratch,
}

pub fn deployments() -> Kind {
    Kind::new("apps/v1", "Deployment")
}

pub fn owners() -> Kind {
    Kind::new(objects::OWNER_VERSION, "ClusterIngress")
}

impl Arena {
    pub fn start() -> Option<Self> {
        let (plane, runtime) = (ControlPlane::start()?, Runtime::new().unwrap());
        plane.furnish();
        plane.control("stop-controllers");
        let target = Target {
            kubeconfig: Some(plane.kubeconfig()),
            context: None,
        };
        let mut clusters = runtime
            .block_on(Clusters::connect(&BTreeMap::from([(
                String::new(),
                target,
            )])))
            .unwrap();
        runtime.block_on(clusters.discover([owners()])).unwrap();
        // No run should pay for filling the compile cache.
        let inspect = ["inspect", "version-annotation", "generation-gate", "rules"];
        Trimtab::new(inspect).run();
        if let Some(mut baseline) = baseline() {
            baseline.args(inspect).output().unwrap();
        }
        Some(Self {
            plane,
            runtime,
            clusters,
            scratch: Scratch::default(),
        })
    }

    /// Creates objects with their statuses, and their namespace if it is new.
    pub fn create(&self, namespace: &str, objects: impl Iterator<Item = Value>) {
        let _ = self
            .plane
            .try_kubectl(&["create", "namespace", namespace], "");
        let create = async |object: Value| {
            let request = |verb| Request::new("bench", Object::key_of("", &object).unwrap(), verb);
            self.clusters
                .send(&request(Verb::Create(object.clone())))
                .await
                .unwrap();
            if let Some(status) = object.get("status") {
                let patch = Request {
                    status: true,
                    ..request(Verb::MergePatch(json!({"status": status})))
                };
                self.clusters.send(&patch).await.unwrap();
            }
        };
        self.runtime
            .block_on(futures::stream::iter(objects).for_each_concurrent(16, create));
    }

    pub fn list(&self, kind: Kind, namespace: &str) -> Vec<Object> {
        self.runtime
            .block_on(self.clusters.list(&Watch::all(kind, namespace)))
            .unwrap()
    }

    /// How many requests to write the server has had for a namespace.
    pub fn writes(&self, namespace: &str) -> usize {
        let log = std::fs::read_to_string(self.plane.folder().join("audit.log")).unwrap();
        log.matches(&format!("/namespaces/{namespace}/")).count()
    }

    /// Applies what `trimtab manifests` prints for `modules`, and the modules. It gives the host's namespace.
    pub fn install(&self, modules: &[String], flags: &[&str]) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let home = format!("host{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let mut resources = String::new();
        for module in modules {
            let mut resource: Value = module.parse().unwrap();
            resource["metadata"]["labels"] = json!({"host": home});
            resources.push_str(&resource.to_string());
        }

        let manifests = Trimtab::new(["manifests", "--replicas=0", "--host-namespace", &home])
            .args(["--only=namespace,crds,roles,host"])
            .args([format!("--module-selector=host={home}")])
            .args(["-m", &self.scratch.file("modules", &resources)])
            .args(["-f", &released_example("generation-gate/crd.yaml")])
            .args(flags);
        let apply = ["apply", "--server-side", "-f", "-"];
        self.plane.kubectl(&apply, &manifests.run().exits(0).stdout);
        self.plane.await_own_kinds();
        self.plane
            .kubectl(&["delete", "reconcilemodules", "--all"], "");
        self.plane.kubectl(&apply, &resources);
        home
    }

    /// The command of the Pod that [`Self::install`] has put in `home`.
    pub fn installed(&self, home: &str) -> Trimtab {
        Replica::command(&self.plane, home, &self.scratch, &["--listen=127.0.0.1:0"])
    }

    /// `trimtab run` with modules that are files.
    pub fn with_files(&self, namespace: &str, modules: &str) -> Trimtab {
        let modules = self.scratch.file("modules", modules);
        let run = Trimtab::new(["run", "-n", namespace, "-m", &modules]);
        run.env("KUBECONFIG", &self.plane.kubeconfig().display().to_string())
    }

    /// Sets a peer up for the job `versions` or `owners`, and gives what starts it. It writes the annotation `key`.
    ///
    /// Each is a service account, so that the server authorises and queues their requests alike.
    pub fn prepare(
        &self,
        peer: Peer,
        job: &str,
        namespace: &str,
        key: &str,
    ) -> Box<dyn FnOnce() -> Host> {
        let module = match job {
            "owners" if peer == Peer::Rules => objects::owners_policy(key),
            "owners" => objects::owners_module(),
            _ => objects::versions_module(key),
        };
        let home = self.install(&[module], &["-n", namespace]);
        if matches!(peer, Peer::Trimtab | Peer::Rules) {
            let command = self.installed(&home);
            return Box::new(|| command.spawn());
        }

        let account = format!("--serviceaccount={home}:trimtab");
        let role = "--clusterrole=cluster-admin";
        self.plane
            .kubectl(&["create", "clusterrolebinding", &home, role, &account], "");
        let config = self.plane.config_of(&home, "trimtab");
        let kubeconfig = self.scratch.file("peer.kubeconfig", config.to_string());
        let mut command = match peer {
            Peer::Kopf => self.kopf(job, namespace, key, &config),
            Peer::Baseline => self.baseline(&home),
            _ => native(&[job, namespace, key]),
        };
        command.env("KUBECONFIG", kubeconfig);
        Box::new(move || Host::spawn(&mut command))
    }

    /// The baseline, with the arguments of the Pod in `home`.
    fn baseline(&self, home: &str) -> Command {
        let path = "jsonpath={.spec.template.spec.containers[0].args}";
        let get = ["-n", home, "get", "deployment/trimtab", "-o", path];
        let args: Vec<String> = serde_json::from_str(&self.plane.kubectl(&get, "")).unwrap();
        let mut command = baseline().unwrap();
        command.args(args.iter().filter(|arg| !arg.contains("-listen=")));
        command.arg("--listen=127.0.0.1:0");
        command
    }

    fn kopf(&self, job: &str, namespace: &str, key: &str, kubeconfig: &Value) -> Command {
        let (server, ca) = self.plane.endpoint();
        let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
        let mut kopf = Command::new(python().join("kopf"));
        kopf.args(["run", "--standalone", "-n", namespace])
            .arg(root().join("tests/benches/kopf_peer.py"))
            .env_clear()
            .envs([
                ("BENCH_JOB", job),
                ("BENCH_KEY", key),
                ("BENCH_SERVER", &server),
                ("BENCH_CA", &ca),
                ("BENCH_TOKEN", token),
                ("PYTHONDONTWRITEBYTECODE", "1"),
            ]);
        kopf
    }
}

/// The native peer, which is this program with these arguments.
pub fn native(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("native").args(args).env_clear();
    command
}

/// A figure of a process's memory, such as `VmRSS`.
pub fn mebibytes(process: &Host, field: &str) -> f64 {
    process.memory(field) as f64 / 1024.0
}

/// The seconds of CPU that a process has used, in all its threads.
pub fn cpu_seconds(process: &Host) -> f64 {
    let stat = process.proc("stat");
    let ticks = stat
        .rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2);
    ticks
        .map(|count| count.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}

/// Waits until a process has used no CPU to speak of for a second.
pub fn await_rest(process: &Host) {
    let mut before = f64::MIN;
    while cpu_seconds(process) - std::mem::replace(&mut before, cpu_seconds(process)) > 0.015 {
        std::thread::sleep(Duration::from_secs(1));
    }
}
