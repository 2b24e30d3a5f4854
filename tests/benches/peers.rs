//! A control plane for a benchmark, and the three contestants on it.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use trimtab_engine::Watch;
use trimtab_kube::{Clusters, Target};
use trimtab_model::{Kind, Object, Request, Verb};
use trimtab_testkit::{ControlPlane, Host, Scratch, Trimtab, documents, python, root};

use crate::objects;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Peer {
    Trimtab,
    Native,
    Kopf,
}

/// The peers in an order that starts with another in each round.
pub fn in_turn(peers: &[Peer], rounds: usize) -> Vec<Peer> {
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
    kopf: std::path::PathBuf,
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
        Trimtab::new(["inspect", "version-annotation", "generation-gate"]).run();
        Some(Self {
            plane,
            runtime,
            clusters,
            scratch: Scratch::default(),
            kopf: python().join("kopf"),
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

    pub fn trimtab(&self, namespace: &str, modules: &str) -> Trimtab {
        let run = Trimtab::new([
            "run",
            "-n",
            namespace,
            "-m",
            &self.scratch.file("modules", modules),
        ]);
        run.env("KUBECONFIG", &self.plane.kubeconfig().display().to_string())
    }

    /// Starts a peer on the job `versions` or `owners`. It writes the annotation `key`.
    pub fn launch(&self, peer: Peer, job: &str, namespace: &str, key: &str) -> Host {
        let kubeconfig = ("KUBECONFIG", self.plane.kubeconfig());
        match peer {
            Peer::Trimtab if job == "owners" => {
                self.trimtab(namespace, &objects::owners_module()).spawn()
            }
            Peer::Trimtab => self
                .trimtab(
                    namespace,
                    &objects::resource(
                        job,
                        "builtin:version-annotation",
                        objects::versions_config(key),
                    ),
                )
                .spawn(),
            Peer::Native => Host::spawn(
                Command::new(std::env::current_exe().unwrap())
                    .args(["native", job, namespace, key])
                    .env_clear()
                    .envs([kubeconfig]),
            ),
            Peer::Kopf => {
                let ((server, ca), config) = (
                    self.plane.endpoint(),
                    documents(&std::fs::read_to_string(&kubeconfig.1).unwrap()),
                );
                let token = config[0]["users"][0]["user"]["token"].as_str().unwrap();
                let mut kopf = Command::new(&self.kopf);
                kopf.args(["run", "--standalone", "-n", namespace])
                    .arg(root().join("tests/benches/kopf_peer.py"))
                    .env_clear()
                    .envs([kubeconfig]);
                kopf.envs([
                    ("BENCH_JOB", job),
                    ("BENCH_KEY", key),
                    ("BENCH_SERVER", &server),
                    ("BENCH_CA", &ca),
                    ("BENCH_TOKEN", token),
                    ("PYTHONDONTWRITEBYTECODE", "1"),
                ]);
                Host::spawn(&mut kopf)
            }
        }
    }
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
