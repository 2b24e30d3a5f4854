//! A host as `trimtab manifests` installs it: with the Deployment's arguments, and its service account's token.

use serde_json::{Value, json};

use crate::{ControlPlane, Host, Live, Scratch, Trimtab, World, condition, eventually, http};

/// An installation in a story's namespace, which runs only the ReconcileModules that have its label.
pub struct Installed {
    /// The namespace.
    pub live: Live,
}

/// A host that serves its admin pages.
pub struct Replica {
    /// The process.
    pub host: Host,
    address: String,
}

impl Replica {
    /// Starts `run`, which listens on a free port.
    pub fn start(run: Trimtab) -> Self {
        Self::listening(run.args(["--listen=127.0.0.1:0"]).spawn())
    }

    /// Waits until a host that was started with `--listen` does.
    pub fn listening(host: Host) -> Self {
        let mut address = None;
        eventually("it listens", || {
            let log = host.log();
            address = log
                .split_once("/metrics on ")
                .map(|(_, rest)| rest.split(['"', '\n']).take(1).collect());
            address.is_some()
        });
        Self {
            host,
            address: address.unwrap_or_default(),
        }
    }

    /// Does a kubelet's work for the Deployment `trimtab` in `namespace`, and adds arguments.
    pub fn of_deployment(
        plane: &ControlPlane,
        namespace: &str,
        scratch: &Scratch,
        more: &[&str],
    ) -> Self {
        Self::start(Self::command(plane, namespace, scratch, more))
    }

    /// The command of that Deployment's Pod.
    pub fn command(
        plane: &ControlPlane,
        namespace: &str,
        scratch: &Scratch,
        more: &[&str],
    ) -> Trimtab {
        let config = plane.config_of(namespace, "trimtab");
        let deployment = plane
            .api()
            .get(namespace, "Deployment/trimtab")
            .expect("it is up");
        let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].clone();
        let args: Vec<String> = serde_json::from_value(args).expect("it has arguments");
        let is_replaced = |arg: &&String| {
            more.iter()
                .chain(&["--listen"])
                .any(|own| own.split('=').next() == arg.split('=').next())
        };
        let kept = args.iter().filter(|arg| !is_replaced(arg));
        // All replicas are on one machine.
        let run =
            Trimtab::new(kept.map(|arg| arg.replace("0.0.0.0:9443", "127.0.0.1:0"))).args(more);
        run.env(
            "KUBECONFIG",
            &scratch.file("pod.kubeconfig", config.to_string()),
        )
    }

    /// The status and body of an admin page.
    pub fn page(&self, path: &str) -> (u16, String) {
        http(&format!("http://{}{path}", self.address), None)
    }

    /// The sum of the series whose lines start with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let (_, text) = self.page("/metrics");
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        lines
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }
}

impl Installed {
    /// Applies what `trimtab manifests` prints with these arguments.
    pub fn new(live: Live, args: &[&str]) -> Self {
        let (home, selector) = (
            live.namespace(),
            format!("--module-selector=story={}", live.namespace()),
        );
        let manifests = Trimtab::new([
            "manifests",
            "--only=crds,roles,host",
            "--replicas=0",
            "--host-namespace",
            home,
            &selector,
        ])
        .args(args)
        .run()
        .exits(0);
        live.plane
            .kubectl(&["apply", "--server-side", "-f", "-"], &manifests.stdout);
        live.plane.await_own_kinds();

        // Stories apply modules under names that `manifests` was not given.
        let name = format!("statuses-{home}");
        let resources = "--resource=reconcilemodules,reconcilemodules/status";
        let role = ["create", "clusterrole", &name, "--verb=patch", resources];
        let (own, account) = (
            format!("--clusterrole={name}"),
            format!("--serviceaccount={home}:trimtab"),
        );
        live.kubectl(&role, "");
        live.kubectl(&["create", "clusterrolebinding", &name, &own, &account], "");
        Self { live }
    }

    /// As [`Self::new`], kept to the story's namespace.
    pub fn confined(live: Live, args: &[&str]) -> Self {
        let namespace = live.namespace().to_owned();
        Self::new(live, &[args, &["-n", &namespace]].concat())
    }

    /// Starts a replica.
    pub fn start(&self, more: &[&str]) -> Replica {
        Replica::of_deployment(
            self.live.plane,
            self.live.namespace(),
            self.live.scratch(),
            more,
        )
    }

    /// A module's name in the cluster.
    pub fn name(&self, module: &str) -> String {
        format!("{}-{module}", self.live.namespace())
    }

    /// Applies a ReconcileModule, and gives it once the host has answered it.
    pub fn apply(&self, module: &str, spec: &Value) -> Value {
        let metadata =
            json!({"name": self.name(module), "labels": {"story": self.live.namespace()}});
        let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": spec});
        let applied = self.live.plane.api().apply("", &resource);
        applied.expect("the server takes the ReconcileModule");
        self.until(module, |own| {
            own["status"]["observedGeneration"] == own["metadata"]["generation"]
                && condition(own, "Ready")["reason"] != "Starting"
        })
    }

    /// A ReconcileModule, or null, once `holds` is true of it.
    #[track_caller]
    pub fn until(&self, module: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let object = format!("ReconcileModule/{}", self.name(module));
        self.live.plane.until("", &object, holds)
    }

    /// Puts a component in a ConfigMap, and gives the source that names it.
    pub fn store(&self, name: &str, path: &str) -> String {
        self.live.kubectl(
            &[
                "create",
                "configmap",
                name,
                &format!("--from-file=module.wasm={path}"),
            ],
            "",
        );
        format!("configmap://{name}/module.wasm")
    }
}
