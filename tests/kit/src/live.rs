//! A story's namespace on a real control plane. There is no kubelet, so this marks the Pods.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::{
    ControlPlane, Fate, Output, Scratch, Trimtab, World, condition, documents, eventually,
};

/// A namespace of its own, and a user of its own for the host, whose writes the audit log then tells apart.
pub struct Live {
    /// The control plane.
    pub plane: &'static ControlPlane,
    namespace: String,
    scratch: Scratch,
    /// Whether the control plane stops when this is dropped.
    owns_plane: bool,
    /// Where the audit log ended when the story began.
    audit_offset: u64,
}

impl Drop for Live {
    fn drop(&mut self) {
        if self.owns_plane {
            self.plane.stop();
        }
    }
}

impl Live {
    /// A new namespace on the shared control plane, if there is one.
    pub fn new() -> Option<Self> {
        ControlPlane::shared().map(Self::on)
    }

    /// A new namespace on a furnished control plane of its own, for a story that disturbs it.
    ///
    /// A story that runs `explain --live` or `history --live` needs one too, since every host on a cluster answers those.
    pub fn alone() -> Option<Self> {
        let plane = ControlPlane::start()?;
        plane.furnish();
        Some(Self::owning(plane))
    }

    /// A new namespace on `plane`, which stops with it.
    pub fn owning(plane: ControlPlane) -> Self {
        let mut live = Self::on(Box::leak(Box::new(plane)));
        live.owns_plane = true;
        live
    }

    /// A new namespace on `plane`.
    pub fn on(plane: &'static ControlPlane) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let live = Self {
            plane,
            namespace: format!("story-{:03}", COUNT.fetch_add(1, Ordering::Relaxed)),
            scratch: Scratch::default(),
            owns_plane: false,
            audit_offset: plane.audit_length(),
        };
        let metadata = json!({"name": live.namespace});
        live.add(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        eventually("Pods can be made", || {
            !live.all("ServiceAccount").is_empty()
        });
        live.act_as(&["system:masters"]);
        live
    }

    fn user(&self) -> String {
        format!("host-of-{}", self.namespace)
    }

    /// Puts the host's user in these groups.
    pub fn act_as(&self, groups: &[&str]) {
        let mut config =
            documents(&std::fs::read_to_string(self.plane.kubeconfig()).expect("it is up"))
                .remove(0);
        config["users"][0]["user"]["as"] = self.user().into();
        config["users"][0]["user"]["as-groups"] = json!(groups);
        self.scratch.file("kubeconfig", config.to_string());
    }

    /// The host's kubeconfig.
    pub fn kubeconfig(&self) -> String {
        self.scratch.path("kubeconfig")
    }

    /// A command for this namespace.
    pub fn trimtab(&self, args: &[&str]) -> Trimtab {
        Trimtab::new(args)
            .args(["-n", &self.namespace])
            .env("KUBECONFIG", &self.kubeconfig())
    }

    /// Runs kubectl in this namespace.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> String {
        self.plane
            .kubectl(&[&["-n", &self.namespace], args].concat(), stdin)
    }

    /// The URIs of the host's requests to write so far, refused ones and dry runs included.
    pub fn requests(&self) -> Vec<String> {
        // The server logs a request after it has answered. A later one shows that the log has caught up.
        let (marker, end) = (
            format!("{}-marker", self.namespace),
            self.plane.audit_length(),
        );
        let _ = self
            .plane
            .api()
            .delete("default", &format!("ConfigMap/{marker}"));
        eventually("the audit log has caught up", || {
            !self.plane.audit_from(end, &marker).is_empty()
        });
        let own = self
            .plane
            .audit_from(self.audit_offset, &self.user())
            .into_iter()
            .filter(|entry| entry["impersonatedUser"]["username"] == self.user());
        own.map(|entry| entry["requestURI"].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    /// How many write requests the host has sent so far. A dry run is none.
    pub fn writes(&self) -> usize {
        self.requests()
            .iter()
            .filter(|uri| !uri.contains("dryRun=All"))
            .count()
    }

    /// Creates an object, as `kubectl create` does.
    #[track_caller]
    pub fn add(&self, object: &Value) {
        let created = self.plane.api().create(&self.namespace, object);
        created.expect("the server takes the object");
    }

    /// Sends a merge patch, as [`World::patch`] does.
    #[track_caller]
    pub fn edit(&self, object: &str, patch: &Value) {
        let patched = self.plane.api().patch(&self.namespace, object, patch);
        patched.expect("the server takes the patch");
    }

    /// The objects of several kinds, with commas between those.
    fn several(&self, kinds: &str) -> Vec<Value> {
        let list = |kind| {
            let listed = self.plane.api().list(&self.namespace, kind);
            listed.unwrap_or_else(|error| panic!("cannot list {kind}: {error}"))
        };
        kinds.split(',').flat_map(list).collect()
    }

    /// Makes one Pod ready or, if it is a Job's, ends it as `fate` says.
    pub fn mark_pod(&self, pod: &Value, fate: Fate) {
        let status = match (pod["metadata"]["ownerReferences"][0]["kind"] == "Job", fate) {
            (true, Fate::Fail) => json!({"phase": "Failed"}),
            (true, _) => json!({"phase": "Succeeded"}),
            (false, _) => {
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]})
            }
        };
        let [namespace, name] =
            ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap_or_default());
        let (object, patch) = (format!("Pod/{name}"), json!({"status": status}));
        // Its controller may have deleted it in the meantime.
        let _ = self.plane.api().patch(namespace, &object, &patch);
    }

    /// The Pods that nothing has marked yet.
    pub fn pending_pods(&self) -> Vec<Value> {
        self.all("Pod")
            .into_iter()
            .filter(|pod| pod["status"]["phase"] == "Pending")
            .collect()
    }
}

/// Whether a workload's or Job's controller has nothing more to do under `fate`.
fn is_at_rest(object: &Value, fate: Fate) -> bool {
    let (spec, status) = (&object["spec"], &object["status"]);
    let all = |fields: &[&str], wanted: &Value| {
        fields
            .iter()
            .all(|field| status[field].as_i64().unwrap_or(0) == wanted.as_i64().unwrap_or(0))
    };
    let observed = status["observedGeneration"] == object["metadata"]["generation"];
    match object["kind"].as_str().unwrap_or_default() {
        "Job" if fate == Fate::Hold => spec["suspend"] == true || !status["startTime"].is_null(),
        "Job" => {
            spec["suspend"] == true
                || ["Complete", "Failed"]
                    .iter()
                    .any(|kind| condition(object, kind)["status"] == "True")
        }
        "Pod" => true,
        _ if fate != Fate::Succeed || spec["paused"] == true => observed,
        "DaemonSet" => {
            observed
                && all(
                    &["updatedNumberScheduled", "numberAvailable"],
                    &status["desiredNumberScheduled"],
                )
        }
        kind => {
            let confirmed = kind != "Deployment"
                || condition(object, "Progressing")["reason"] == "NewReplicaSetAvailable";
            observed
                && confirmed
                && all(
                    &["replicas", "updatedReplicas", "availableReplicas"],
                    &spec["replicas"],
                )
        }
    }
}

impl World for Live {
    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    fn create(&mut self, yaml: &str) {
        for object in documents(yaml) {
            self.add(&object);
        }
    }

    fn patch(&mut self, object: &str, patch: Value) {
        self.edit(object, &patch);
    }

    fn delete(&mut self, object: &str) {
        let uid = self.get(object)["metadata"]["uid"].clone();
        let deleted = self.plane.api().delete(&self.namespace, object);
        deleted.expect("the object exists");
        // A finalizer keeps the object, and the garbage collector does not start before that is off.
        if self.get(object)["metadata"]["uid"] == uid {
            return;
        }
        let owned = |child: &Value| child["metadata"]["ownerReferences"][0]["uid"] == uid;
        let kinds = "configmaps,daemonsets,deployments,jobs,secrets,services,statefulsets";
        eventually("what it owned is gone", || {
            !self.several(kinds).iter().any(owned)
        });
    }

    fn all(&self, kind: &str) -> Vec<Value> {
        self.several(kind)
    }

    fn get(&self, object: &str) -> Value {
        let got = self.plane.api().get(&self.namespace, object);
        got.unwrap_or_else(|error| panic!("cannot get {object}: {error}"))
    }

    fn progress(&mut self, fate: Fate) {
        eventually("the controllers are at rest", || {
            let objects = self.several("deployments,daemonsets,statefulsets,jobs,pods");
            let pending = objects
                .iter()
                .filter(|pod| fate != Fate::Hold && pod["status"]["phase"] == "Pending");
            pending.for_each(|pod| self.mark_pod(pod, fate));
            objects.iter().all(|object| is_at_rest(object, fate))
        });
    }

    fn attempt(&mut self, args: &[&str], env: &[(&str, &str)]) -> (Output, usize) {
        let before = self.writes();
        let command = self
            .trimtab(&["run", "--once", "--timeout", "100s"])
            .args(args);
        let output = env
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value))
            .run();
        (output, self.writes() - before)
    }
}
