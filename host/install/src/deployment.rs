//! The host's Deployment, or its StatefulSet if each replica needs a volume, and the objects around that.

use serde_json::{Value, json};
use trimtab_model::text;
use trimtab_runtime::MAX_LOADS;

use crate::HistoryVolume;
use crate::object::{NAME, labels, new_object};

const ADMIN_PORT: u16 = 8080;
const WEBHOOK_PORT: u16 = 9443;
const CACHE_PATH: &str = "/var/cache/trimtab";
const HISTORY_PATH: &str = "/var/lib/trimtab";
/// The group of the image's user.
const GROUP_ID: u32 = 65532;
/// Kubeconfigs, the cosign key and the registries' CA are mounted below this.
const CONFIG_PATH: &str = "/etc/trimtab";

/// The host with caches of a few thousand objects.
const HOST_MIB: usize = 96;
/// The memory for a component, as a multiple of its size: at the peak of its compile, and afterwards.
const COMPILING_FACTOR: usize = 22;
const LOADED_FACTOR: usize = 6;

/// What some settings add to the host's Pod.
#[derive(Default)]
pub struct Additions {
    args: Vec<String>,
    ports: Vec<Value>,
    volumes: Vec<Value>,
    mounts: Vec<Value>,
    claims: Vec<Value>,
    sets_fs_group: bool,
    memory_bytes: usize,
}

/// A file that a flag names, and that a ConfigMap holds.
pub struct PemFile {
    name: &'static str,
    key: &'static str,
    flag: &'static str,
}

pub const COSIGN_KEY: PemFile = PemFile {
    name: "cosign",
    key: "cosign.pub",
    flag: "--cosign-key",
};
pub const REGISTRY_CA: PemFile = PemFile {
    name: "registry-ca",
    key: "ca.crt",
    flag: "--registry-ca",
};

impl PemFile {
    fn config_map_name(&self) -> String {
        format!("{NAME}-{}", self.name)
    }

    pub fn config_map(&self, namespace: &str, pem: &str) -> Value {
        let name = self.config_map_name();
        let mut config_map = new_object("v1", "ConfigMap", Some(namespace), &name);
        config_map["data"] = json!({self.key: pem});
        config_map
    }

    /// The annotation of the Pod for this content. The host reads the file as it starts, so a new one must roll the Pods.
    pub fn annotation(&self, pem: &str) -> (String, Value) {
        let name = format!("trimtab.dev/{}", self.config_map_name());
        (name, text::digest(pem).into())
    }

    pub fn additions(&self) -> Additions {
        let path = format!("{CONFIG_PATH}/{}", self.name);
        let volume = json!({"name": self.name, "configMap": {"name": self.config_map_name()}});
        Additions::mount(volume, &path, format!("{}={path}/{}", self.flag, self.key))
    }
}

impl Additions {
    pub fn flags(flags: impl IntoIterator<Item = String>) -> Self {
        Self {
            args: Vec::from_iter(flags),
            ..Self::default()
        }
    }

    /// Asks for the memory to load components of these sizes, in bytes. The largest may be compiled at once.
    pub fn room_for(mut sizes: Vec<usize>) -> Self {
        sizes.sort_unstable();
        let mut additions = Self::default();
        for (rank, size) in sizes.into_iter().rev().enumerate() {
            let factor = if rank < MAX_LOADS {
                COMPILING_FACTOR
            } else {
                LOADED_FACTOR
            };
            additions.memory_bytes += factor * size;
        }
        additions
    }

    /// Allows another cluster. Its kubeconfig is the key `kubeconfig` of the Secret `trimtab-cluster-NAME`.
    pub fn kubeconfig(index: usize, cluster: &str) -> Self {
        let path = format!("{CONFIG_PATH}/clusters/{cluster}");
        // A cluster's name may be as long as a volume's, which leaves no room for a prefix.
        let volume = json!({
            "name": format!("cluster-{}", index + 1),
            "secret": {"secretName": format!("{NAME}-cluster-{cluster}")},
        });
        let flag = format!("--allow-cluster={cluster}={path}/kubeconfig");
        Self::mount(volume, &path, flag)
    }

    /// Has each replica answer admission reviews, once a module has admission.
    pub fn webhook() -> Self {
        Self {
            ports: vec![json!({"name": "admission", "containerPort": WEBHOOK_PORT})],
            ..Self::flags([format!("--admission-listen=0.0.0.0:{WEBHOOK_PORT}")])
        }
    }

    /// Gives each replica a volume for its history. Without an `fsGroup`, the cluster must assign one.
    pub fn history(volume: &HistoryVolume, sets_fs_group: bool) -> Self {
        let mut spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": volume.size}},
        });
        if let Some(class) = &volume.storage_class {
            spec["storageClassName"] = json!(class);
        }
        Self {
            claims: vec![json!({"metadata": {"name": "history"}, "spec": spec})],
            mounts: vec![json!({"name": "history", "mountPath": HISTORY_PATH})],
            sets_fs_group,
            ..Self::flags([format!("--history={HISTORY_PATH}/history")])
        }
    }

    fn mount(volume: Value, path: &str, flag: String) -> Self {
        Self {
            mounts: vec![json!({"name": volume["name"], "mountPath": path})],
            volumes: vec![volume],
            ..Self::flags([flag])
        }
    }

    pub fn add(&mut self, other: Self) {
        self.args.extend(other.args);
        self.ports.extend(other.ports);
        self.volumes.extend(other.volumes);
        self.mounts.extend(other.mounts);
        self.claims.extend(other.claims);
        self.sets_fs_group |= other.sets_fs_group;
        self.memory_bytes += other.memory_bytes;
    }

    /// Its lists, under the names that a Pod and a container have for them.
    pub fn to_value(&self) -> Value {
        json!({"args": self.args, "ports": self.ports, "volumes": self.volumes, "volumeMounts": self.mounts})
    }
}

pub fn service_account(namespace: &str) -> Value {
    new_object("v1", "ServiceAccount", Some(namespace), NAME)
}

/// The Service before the replicas' webhooks.
pub fn service(namespace: &str) -> Value {
    let mut service = new_object("v1", "Service", Some(namespace), trimtab_admission::SERVICE);
    service["spec"] = json!({
        "selector": labels(),
        "ports": [{"name": "admission", "port": WEBHOOK_PORT, "targetPort": "admission"}],
    });
    service
}

/// A drain takes one replica at a time, and never waits for one that is not ready.
pub fn disruption_budget(namespace: &str) -> Value {
    let mut budget = new_object("policy/v1", "PodDisruptionBudget", Some(namespace), NAME);
    budget["spec"] = json!({
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": {"matchLabels": labels()},
    });
    budget
}

/// The Deployment or the StatefulSet, which still lacks its image and its number of replicas.
pub fn workload(namespace: &str, additions: &Additions) -> Value {
    let cache = json!({"name": "cache", "emptyDir": {"sizeLimit": "2Gi"}});
    let mut pod = json!({
        "serviceAccountName": NAME,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container(additions)],
        "volumes": after(cache, &additions.volumes),
        "topologySpreadConstraints": [{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels()},
        }],
    });
    if additions.sets_fs_group {
        pod["securityContext"]["fsGroup"] = json!(GROUP_ID);
    }
    let mut workload = new_object("apps/v1", "Deployment", Some(namespace), NAME);
    workload["spec"] = json!({
        "selector": {"matchLabels": labels()},
        "template": {"metadata": {"labels": labels()}, "spec": pod},
    });
    if !additions.claims.is_empty() {
        workload["kind"] = json!("StatefulSet");
        let spec = &mut workload["spec"];
        spec["serviceName"] = json!(NAME);
        spec["podManagementPolicy"] = json!("Parallel");
        spec["volumeClaimTemplates"] = json!(additions.claims);
    }
    workload
}

fn container(additions: &Additions) -> Value {
    let mut args = vec![
        "run".to_owned(),
        format!("--listen=0.0.0.0:{ADMIN_PORT}"),
        "--log-json".to_owned(),
    ];
    // Kubernetes would expand `$(NAME)` in an argument.
    args.extend(additions.args.iter().map(|arg| arg.replace("$(", "$$(")));
    let memory_mib = (HOST_MIB + (additions.memory_bytes >> 20)).next_multiple_of(64);
    json!({
        "name": NAME,
        "args": args,
        "ports": after(json!({"name": "admin", "containerPort": ADMIN_PORT}), &additions.ports),
        "env": [{"name": "TRIMTAB_CACHE_DIR", "value": CACHE_PATH}],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "50m", "memory": format!("{memory_mib}Mi")}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": after(json!({"name": "cache", "mountPath": CACHE_PATH}), &additions.mounts),
    })
}

fn after(first: Value, rest: &[Value]) -> Value {
    [&[first], rest].concat().into()
}

fn probe(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": "admin"}, "timeoutSeconds": 5})
}
