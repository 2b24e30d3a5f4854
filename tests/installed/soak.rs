//! Random edits on an installed host with two replicas, under a seeded mix of faults.
//!
//! `SOAK_SECONDS` sets for how long, and `SOAK_SEED` the mix. Each fault strikes at least once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_testkit::site::{self, config_map, gate, module, site, template};
use trimtab_testkit::{
    Balancer, Fate, Installed, Live, Mishap, Proxy, Replica, Webhook, World, condition, eventually,
    example, example_document, free_port,
};

use crate::{RUN, merged, start_run};

const SITES: usize = 12;
const EDITS_PER_FAULT: usize = 4;
/// The host's own namespace is exempt from admission, so its policy is for another.
const GUARDED: &str = "guarded";

/// The server enforces one rule, and the webhook the other.
fn policy() -> Value {
    let rules = json!([
        {"name": "native", "require": "object.data.a != 'bad'"},
        {"name": "webhook", "require": "object.data.b != 'bad' && now > timestamp(0)"},
    ]);
    let config = json!({"match": {"apiVersion": "v1", "kind": "ConfigMap"}, "rules": rules});
    json!({"source": "builtin:rules", "namespaces": [GUARDED], "admission": {"violations": "deny"}, "config": config})
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Terminate,
    Freeze,
    RestartServer,
    Restore,
    RestoreBumped,
    ThrottlingWebhook,
    HangingWebhook,
    BadNetwork,
    Suspend,
}

const FAULTS: [Fault; 10] = [
    Fault::Kill,
    Fault::Terminate,
    Fault::Freeze,
    Fault::RestartServer,
    Fault::Restore,
    Fault::RestoreBumped,
    Fault::ThrottlingWebhook,
    Fault::HangingWebhook,
    Fault::BadNetwork,
    Fault::Suspend,
];

/// What users and kubelets do.
struct Users {
    rng: Rng,
    edits: usize,
    /// How many writes that break no rule have been stored.
    admitted: usize,
    /// By name, the uids of the Jobs that have had a Pod.
    started: BTreeMap<String, BTreeSet<String>>,
}

impl Users {
    fn edit(&mut self, live: &Live) {
        for _ in 0..EDITS_PER_FAULT {
            self.edit_once(live);
        }
        self.try_to_violate(live);
        self.finish_pods(live);
    }

    /// A frozen replica would hold a request for its whole timeout, so kubectl gives up sooner.
    fn try_to_violate(&mut self, live: &Live) {
        let name = format!("g{}", self.rng.usize(..SITES));
        for (a, b) in [("bad", "good"), ("good", "bad"), ("good", "good")] {
            let data = json!({"a": a, "b": b, "edit": self.edits.to_string()});
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
            let args = [
                "-n",
                GUARDED,
                "--request-timeout=1s",
                "apply",
                "--server-side",
                "--validate=false",
                "-f",
                "-",
            ];
            if live.plane.try_kubectl(&args, &map.to_string()).is_ok() {
                assert_eq!((a, b), ("good", "good"), "a violator is stored");
                self.admitted += 1;
            }
        }
    }

    fn edit_once(&mut self, live: &Live) {
        self.edits += 1;
        let name = format!("s{}", self.rng.usize(..SITES));
        // The object may be missing, and a webhook may refuse.
        let attempt = |args: &[&str]| {
            let flags = ["-n", live.namespace(), "--request-timeout=1s"];
            drop(live.plane.try_kubectl(&[&flags, args].concat(), ""));
        };
        match self.rng.u8(..10) {
            0 => attempt(&["delete", "site", &name, "--wait=false"]),
            1 => attempt(&["delete", "configmap", &name, "--wait=false"]),
            2 => attempt(&["patch", "secret", &name, "-p", r#"{"data": {"a": "eA=="}}"#]),
            _ => {
                let mut data = json!({"a": self.edits.to_string()});
                if self.rng.bool() {
                    data["b"] = "optional".into();
                }
                live.kubectl(&["apply", "-f", "-"], &site(&name, json!({"data": data})));
            }
        }
    }

    fn finish_pods(&mut self, live: &Live) {
        for pod in live.pending_pods() {
            let job = text(&pod["metadata"]["ownerReferences"][0]["name"]);
            let uids = self.started.entry(job).or_default();
            uids.insert(text(&pod["metadata"]["ownerReferences"][0]["uid"]));
            live.mark_pod(&pod, Fate::Succeed);
        }
    }
}

struct Soak {
    installed: Installed,
    proxy: Proxy,
    gate: Value,
    /// The webhook's port in each replica, and what stands for the Service before them.
    ports: [u16; 2],
    balancer: Balancer,
    /// The second reaches the server through the proxy.
    replicas: Vec<Replica>,
    users: Users,
}

impl Soak {
    fn new(live: Live, seed: u64) -> Self {
        let secret = template("v1", "Secret", json!({"stringData": "${spec.data}"}));
        let gate = gate(&[config_map(), secret]);
        let steps = example("deployed-flag/module.yaml");
        let sites = site::definition();
        live.plane.kubectl(&["create", "namespace", GUARDED], "");
        let guard = format!("{}-guard", live.namespace());
        let metadata = json!({"name": guard});
        let guard = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": policy()});
        let home = json!({"namespaces": [live.namespace()]});
        let gate = merged(&gate, home.clone());
        let ports = [free_port(), free_port()];
        let args = [
            format!(
                "--module={}",
                live.scratch().file("guard.json", guard.to_string())
            ),
            format!("--module={}", module(&live, "gate", &gate)),
            format!("--module={steps}"),
            format!("-f={sites}"),
            format!("-f={}", example("deployed-flag/crd.yaml")),
        ];
        let mut soak = Self {
            proxy: Proxy::start(live.plane),
            installed: Installed::new(live, &args.each_ref().map(String::as_str)),
            gate,
            ports,
            balancer: Balancer::start(&ports),
            replicas: Vec::new(),
            users: Users {
                rng: Rng::with_seed(seed),
                edits: 0,
                admitted: 0,
                started: BTreeMap::new(),
            },
        };
        soak.replicas = vec![soak.start(0), soak.start(1)];
        soak.installed.apply("gate", &soak.gate);
        let steps = example_document("deployed-flag/module.yaml");
        soak.installed.apply("steps", &merged(&steps["spec"], home));
        soak.installed.apply("guard", &policy());
        soak.installed
            .until("guard", |own| condition(own, "Ready")["status"] == "True");
        soak
    }

    fn start(&self, index: usize) -> Replica {
        let home = format!("--host-namespace={}", self.installed.live.namespace());
        let through_proxy = format!("--kubeconfig={}", self.proxy.kubeconfig());
        let listen = format!("--admission-listen=127.0.0.1:{}", self.ports[index]);
        let url = format!("--admission-url=https://127.0.0.1:{}", self.balancer.port);
        let mut flags = vec!["--shards=4", "--lease-duration=4s", &home, &listen, &url];
        if index == 1 {
            flags.push(&through_proxy);
        }
        self.installed.start(&flags)
    }

    fn strike(&mut self, fault: Fault) {
        let live = &self.installed.live;
        let index = self.users.rng.usize(..2);
        match fault {
            Fault::Kill | Fault::Terminate => {
                let signal = if matches!(fault, Fault::Kill) {
                    "KILL"
                } else {
                    "TERM"
                };
                self.users.edit(live);
                self.replicas[index].host.signal(signal);
                self.users.edit(live);
                eventually("it has ended", || {
                    self.replicas[index].host.ended().is_some()
                });
                self.replicas[index] = self.start(index);
            }
            Fault::Freeze => {
                self.replicas[index].host.signal("STOP");
                self.users.edit(live);
                std::thread::sleep(Duration::from_secs(5));
                self.users.edit(live);
                self.replicas[index].host.signal("CONT");
            }
            Fault::RestartServer => {
                self.users.edit(live);
                live.plane.control("restart-apiserver");
            }
            Fault::Restore => self.restore("restore"),
            Fault::RestoreBumped => self.restore("restore-bumped"),
            Fault::ThrottlingWebhook => {
                let _webhook = Webhook::start(live, "throttle");
                self.users.edit(live);
            }
            Fault::HangingWebhook => {
                let _webhook = Webhook::start(live, "hang");
                self.users.edit(live);
            }
            Fault::BadNetwork => {
                let mut rng = self.users.rng.fork();
                let mishaps = [Mishap::Status(429, 1), Mishap::Gateway, Mishap::LostReply];
                self.proxy
                    .set(move |_| mishaps.get(rng.usize(..9)).copied());
                self.users.edit(live);
                self.proxy.cut();
                self.users.edit(live);
                self.proxy.set(|_| None);
            }
            Fault::Suspend => {
                let suspended = merged(&self.gate, json!({"suspend": true}));
                self.installed.apply("gate", &suspended);
                self.users.edit(live);
                self.installed.apply("gate", &self.gate);
            }
        }
    }

    /// Only a replica that lives through a restore knows what was lost. So both must have seen the state
    /// before it, and must have written what they know before the next fault.
    fn restore(&mut self, command: &str) {
        self.await_served();
        self.installed.live.plane.control("back-up");
        self.users.edit(&self.installed.live);
        self.await_served();
        self.installed.live.plane.control(command);
        self.await_served();
    }

    fn await_served(&self) {
        for replica in &self.replicas {
            eventually("it is ready", || replica.page("/readyz").0 == 200);
        }
        let live = &self.installed.live;
        let data = json!({"a": jiff::Timestamp::now().to_string()});
        live.kubectl(&["apply", "-f", "-"], &site("mark", json!({"data": data})));
        eventually("an edit is applied", || {
            live.get("ConfigMap/mark")["data"] == data
        });
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// By name, the `data` of the children of one kind.
fn children(live: &Live, kind: &str) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for mut child in live.all(kind) {
        if child["metadata"]["labels"]["trimtab.dev/child"] == "true" {
            found.insert(text(&child["metadata"]["name"]), child["data"].take());
        }
    }
    found
}

fn every_child_is_as_its_owner_says(live: &Live) -> bool {
    let mut plain = BTreeMap::new();
    let mut encoded = BTreeMap::new();
    for owner in live.all("Site") {
        if owner["status"]["observedGeneration"] != owner["metadata"]["generation"] {
            return false;
        }
        let name = text(&owner["metadata"]["name"]);
        let data = &owner["spec"]["data"];
        let entries = data.as_object().unwrap().iter();
        let entries = entries.map(|(key, value)| (key, BASE64_STANDARD.encode(text(value))));
        encoded.insert(name.clone(), Value::from_iter(entries));
        plain.insert(name, data.clone());
    }
    children(live, "ConfigMap") == plain && children(live, "Secret") == encoded
}

/// By the name of a Job, how often the server has let one start.
///
/// Creations do not count. A Job is created suspended, and one that a restore loses in that state never ran.
fn releases(live: &Live) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for entry in live.plane.audit(r#""resource":"jobs""#) {
        let is_dry_run = text(&entry["requestURI"]).contains("dryRun");
        let is_status = entry["objectRef"]["subresource"] == "status";
        let is_change = entry["verb"] == "patch" && entry["responseStatus"]["code"] == 200;
        if is_change && !is_status && !is_dry_run {
            *counts.entry(text(&entry["objectRef"]["name"])).or_default() += 1;
        }
    }
    counts
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn faults_leave_every_child_right_run_no_job_twice_and_let_no_violator_in() {
    let Some(live) = Live::alone() else { return };
    let mut soak = Soak::new(live, setting("SOAK_SEED", 1));
    let end = Instant::now() + Duration::from_secs(setting("SOAK_SECONDS", 0));

    let mut faults = FAULTS;
    let mut struck = 0;
    while struck < FAULTS.len() || Instant::now() < end {
        if struck % FAULTS.len() == 0 {
            soak.users.rng.shuffle(&mut faults);
        }
        let fault = faults[struck % FAULTS.len()];
        println!("{}: {fault:?}", jiff::Timestamp::now());
        start_run(&mut soak.installed.live, &format!("run-{struck}"));
        soak.strike(fault);
        struck += 1;
    }

    let live = &soak.installed.live;
    eventually("every child is as its owner says", || {
        every_child_is_as_its_owner_says(live)
    });
    let mut endings = BTreeMap::<String, usize>::new();
    eventually("every run has ended", || {
        soak.users.finish_pods(live);
        endings.clear();
        for run in live.all(RUN) {
            let reason = condition(&run, "Ready")["reason"].as_str();
            *endings
                .entry(reason.unwrap_or_default().into())
                .or_default() += 1;
        }
        // A restore loses the Jobs that were made after its backup.
        endings
            .keys()
            .all(|reason| reason == "Deployed" || reason == "JobVanished")
    });
    assert!(endings.contains_key("Deployed"), "{endings:?}");

    // A request that kubectl has given up on might still have been stored.
    let stored = live.plane.kubectl(
        &[
            "-n",
            GUARDED,
            "get",
            "configmaps",
            "-o",
            "jsonpath={..data}",
        ],
        "",
    );
    assert!(
        soak.users.admitted > 0 && !stored.contains("bad"),
        "{stored}"
    );

    let releases = releases(live);
    assert!(!releases.is_empty());
    for (job, count) in &releases {
        assert_eq!(*count, 1, "releases of {job}");
    }
    for (job, started) in &soak.users.started {
        assert_eq!(started.len(), 1, "{job} ran more than once");
        assert!(releases.contains_key(job), "{job} ran with no release");
    }
    for replica in &mut soak.replicas {
        assert_eq!(replica.host.ended(), None);
        eventually("it is healthy", || replica.page("/healthz").0 == 200);
    }
    println!(
        "{struck} faults, {} edits, {} admitted writes, {} Jobs; the runs ended as {endings:?}",
        soak.users.edits,
        soak.users.admitted,
        releases.len()
    );
}
