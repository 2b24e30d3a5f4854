//! The host's Deployment, or its StatefulSet if each replica needs a volume.

use serde_json::{Value, json};
use trimtab_runtime::MAX_LOADS;

use crate::HistoryVolume;
use crate::object::{NAME, labels, new_object};

const ADMIN_PORT: u16 = 8080;
const WEBHOOK_PORT: u16 = 9443;
const CACHE_PATH: &str = "/var/cache/trimtab";
const HISTORY_PATH: &str = "/var/lib/trimtab";
/// The group of the image's user.
const GROUP_ID: u32 = 65532;
/// Kubeconfigs and the cosign key are mounted below this.
const CONFIG_PATH: &str = "/etc/trimtab";

/// The host with caches of a few thousand objects.
const HOST_MIB: usize = 96;
/// The memory for a component, as a multiple of its size: at the peak of its compile, and afterwards.
const COMPILING_FACTOR: usize = 22;
const LOADED_FACTOR: usize = 6;

/// The parts of the Deployment that depend on what is installed.
pub struct Deployment {
    args: Vec<String>,
    ports: Vec<Value>,
    volumes: Vec<Value>,
    mounts: Vec<Value>,
    claims: Vec<Value>,
    memory_mib: usize,
}

impl Deployment {
    pub fn new(shards: u8, flags: impl IntoIterator<Item = String>) -> Self {
        let mut deployment = Self {
            args: vec![
                "run".into(),
                format!("--shards={shards}"),
                format!("--listen=0.0.0.0:{ADMIN_PORT}"),
                "--log-json".into(),
            ],
            ports: vec![json!({"name": "admin", "containerPort": ADMIN_PORT})],
            volumes: Vec::new(),
            mounts: Vec::new(),
            claims: Vec::new(),
            memory_mib: HOST_MIB,
        };
        deployment.args.extend(flags);
        let cache = json!({"name": "cache", "emptyDir": {"sizeLimit": "2Gi"}});
        deployment.mount(cache, CACHE_PATH);
        deployment
    }

    /// Asks for the memory to load components of these sizes, in bytes. The largest may be compiled at once.
    pub fn make_room_for(&mut self, mut sizes: Vec<usize>) {
        sizes.sort_unstable();
        let mut bytes = 0;
        for (rank, size) in sizes.into_iter().rev().enumerate() {
            let factor = if rank < MAX_LOADS {
                COMPILING_FACTOR
            } else {
                LOADED_FACTOR
            };
            bytes += factor * size;
        }
        self.memory_mib += bytes >> 20;
    }

    /// Allows another cluster. Its kubeconfig is the key `kubeconfig` of the Secret
    /// `trimtab-cluster-NAME`.
    pub fn mount_kubeconfig(&mut self, cluster: &str) {
        let path = format!("{CONFIG_PATH}/clusters/{cluster}");
        // A cluster's name may be as long as a volume's, which leaves no room for a prefix.
        let volume = json!({
            "name": format!("cluster-{}", self.volumes.len()),
            "secret": {"secretName": format!("{NAME}-cluster-{cluster}")},
        });
        self.mount(volume, &path);
        self.args
            .push(format!("--allow-cluster={cluster}={path}/kubeconfig"));
    }

    /// Requires signatures by the key `cosign.pub` of this ConfigMap.
    pub fn mount_cosign_key(&mut self, config_map: &str) {
        let path = format!("{CONFIG_PATH}/cosign");
        self.mount(
            json!({"name": "cosign", "configMap": {"name": config_map}}),
            &path,
        );
        self.args.push(format!("--cosign-key={path}/cosign.pub"));
    }

    /// Has each replica answer admission reviews, and gives the Service before them.
    pub fn serve_webhook(&mut self, namespace: &str) -> Value {
        self.args
            .push(format!("--admission-listen=0.0.0.0:{WEBHOOK_PORT}"));
        self.ports
            .push(json!({"name": "admission", "containerPort": WEBHOOK_PORT}));
        let mut service = new_object("v1", "Service", Some(namespace), trimtab_admission::SERVICE);
        service["spec"] = json!({
            "selector": labels(),
            "ports": [{"name": "admission", "port": WEBHOOK_PORT, "targetPort": "admission"}],
        });
        service
    }

    /// Gives each replica a volume for its history.
    pub fn claim_history(&mut self, volume: &HistoryVolume) {
        let mut spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": volume.size}},
        });
        if let Some(class) = &volume.storage_class {
            spec["storageClassName"] = json!(class);
        }
        self.claims
            .push(json!({"metadata": {"name": "history"}, "spec": spec}));
        self.mounts
            .push(json!({"name": "history", "mountPath": HISTORY_PATH}));
        self.args.push(format!("--history={HISTORY_PATH}/history"));
    }

    fn mount(&mut self, volume: Value, path: &str) {
        self.mounts
            .push(json!({"name": volume["name"], "mountPath": path}));
        self.volumes.push(volume);
    }

    pub fn object(&self, namespace: &str, image: &str, replicas: u8) -> Value {
        let pod = json!({
            "serviceAccountName": NAME,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [self.container(image)],
            "volumes": self.volumes,
            "topologySpreadConstraints": [{
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": labels()},
            }],
        });
        let mut deployment = new_object("apps/v1", "Deployment", Some(namespace), NAME);
        deployment["spec"] = json!({
            "replicas": replicas,
            "selector": {"matchLabels": labels()},
            "template": {"metadata": {"labels": labels()}, "spec": pod},
        });
        if !self.claims.is_empty() {
            deployment["kind"] = json!("StatefulSet");
            let spec = &mut deployment["spec"];
            spec["serviceName"] = json!(NAME);
            spec["podManagementPolicy"] = json!("Parallel");
            spec["volumeClaimTemplates"] = json!(self.claims);
            spec["template"]["spec"]["securityContext"]["fsGroup"] = json!(GROUP_ID);
        }
        deployment
    }

    fn container(&self, image: &str) -> Value {
        // Kubernetes would expand `$(NAME)` in an argument.
        let args: Vec<_> = self
            .args
            .iter()
            .map(|arg| arg.replace("$(", "$$("))
            .collect();
        json!({
            "name": NAME,
            "image": image,
            "args": args,
            "ports": self.ports,
            "env": [{"name": "TRIMTAB_CACHE_DIR", "value": CACHE_PATH}],
            "livenessProbe": probe("/healthz"),
            "readinessProbe": probe("/readyz"),
            "resources": {"requests": {"cpu": "50m", "memory": format!("{}Mi", self.memory_mib.next_multiple_of(64))}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": self.mounts,
        })
    }
}

fn probe(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": "admin"}, "timeoutSeconds": 5})
}
