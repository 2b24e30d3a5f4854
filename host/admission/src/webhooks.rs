//! The webhook entries with which an API server calls the host, and the paths that they name.

use std::time::Duration;

use serde_json::{Value, json};

use crate::conditions::quoted;
use crate::registration::API_VERSION;

/// The name of the Service before a host in the cluster, and of the Secret with any host's certificates.
pub const SERVICE: &str = "trimtab-admission";
/// How long the server waits for a review.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// Only a dry run gives the Secret this label.
pub const PROBE_LABEL: &str = "trimtab.dev/admission-probe";
const PROBE_SECONDS: u8 = 3;
const SERVICE_ACCOUNT: &str = "trimtab";

/// The two steps of admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The object may still be changed.
    Mutate,
    /// The object is as it will be stored.
    Validate,
}

/// Where the API server finds the host.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    /// Behind the Service that `trimtab manifests` prints.
    Service {
        /// The host's namespace.
        namespace: String,
        /// The port of both Service and host.
        port: u16,
    },
    /// At this `https` URL, which has no slash at its end.
    Url(String),
}

/// What a request to the webhook is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// To prove that the server can reach the host.
    Probe,
    /// A review in the name of a module.
    Review {
        /// The module's name.
        module: String,
        /// Which review.
        phase: Phase,
        /// Whether the module's ValidatingAdmissionPolicy has warned already of the rules that it has.
        has_native: bool,
    },
}

impl Endpoint {
    fn path(&self) -> String {
        let Self::Review {
            module,
            phase,
            has_native,
        } = self
        else {
            return "/probe/host".into();
        };
        match (phase, has_native) {
            (Phase::Mutate, _) => format!("/mutate/{module}"),
            (Phase::Validate, false) => format!("/validate/{module}"),
            (Phase::Validate, true) => format!("/validate-rest/{module}"),
        }
    }

    /// Reads the end of a request's path. A proxy's prefix may come before that.
    pub fn of_path(path: &str) -> Option<Self> {
        let mut segments = path.rsplit('/');
        let module = segments.next()?.to_owned();
        let (phase, has_native) = match segments.next()? {
            "probe" => return Some(Self::Probe),
            "mutate" => (Phase::Mutate, false),
            "validate" => (Phase::Validate, false),
            "validate-rest" => (Phase::Validate, true),
            _ => return None,
        };
        Some(Self::Review {
            module,
            phase,
            has_native,
        })
    }
}

impl Address {
    /// A webhook that calls `endpoint`, and that has yet to get its rules.
    pub(crate) fn webhook(&self, name: &str, endpoint: &Endpoint, ca_bundle: &str) -> Value {
        let path = endpoint.path();
        let mut webhook = json!({
            "name": format!("{name}.trimtab.dev"),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": TIMEOUT.as_secs(),
            "matchPolicy": "Equivalent",
            "clientConfig": {"caBundle": ca_bundle},
            "matchConditions": [],
        });
        match self {
            Self::Url(url) => webhook["clientConfig"]["url"] = format!("{url}{path}").into(),
            Self::Service { namespace, port } => {
                webhook["clientConfig"]["service"] =
                    json!({"namespace": namespace, "name": SERVICE, "port": port, "path": path});
                webhook["matchConditions"] =
                    json!([{"name": "host-is-installed", "expression": is_installed(namespace)}]);
            }
        }
        webhook
    }
}

/// An owner reference can tie a configuration only to its ReconcileModule. But each way to uninstall the host
/// removes its Role, so the webhook is called only while that is there.
fn is_installed(namespace: &str) -> String {
    let (namespace, account) = (quoted(namespace), quoted(SERVICE_ACCOUNT));
    format!(
        "authorizer.serviceAccount({namespace}, {account}).group('coordination.k8s.io')\
         .resource('leases').namespace({namespace}).check('create').allowed()"
    )
}

/// The name of [`probe`]. No module's configuration can have it.
pub fn probe_name(host_namespace: &str) -> String {
    format!("trimtab.probe.{host_namespace}")
}

/// A configuration that sends the host one dry run of its own, and no other request.
pub fn probe(address: &Address, host_namespace: &str, ca_bundle: &str) -> Value {
    let mut webhook = address.webhook("probe", &Endpoint::Probe, ca_bundle);
    webhook["failurePolicy"] = "Fail".into();
    webhook["timeoutSeconds"] = PROBE_SECONDS.into();
    webhook["objectSelector"] = json!({"matchLabels": {PROBE_LABEL: host_namespace}});
    webhook["rules"] = json!([{
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["secrets"],
        "operations": ["UPDATE"],
    }]);
    json!({
        "apiVersion": API_VERSION,
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": probe_name(host_namespace), "labels": {crate::LABEL: ""}},
        "webhooks": [webhook],
    })
}
