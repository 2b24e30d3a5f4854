//! The Helm chart.
//!
//! Its templates hold no object. They take those that `trimtab manifests` prints from the files in `generated`, put
//! the release's namespace in, and change what the values say.

use serde_json::{Value, json};
use trimtab_runtime::TeamLimit;
use trimtab_runtime::rights::ALL;

use crate::deployment::{self, Additions};
use crate::host_rbac::Reach;
use crate::object::{NAME, early};
use crate::{HistoryVolume, alerts, host_rbac, shared_objects};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What `_helpers.tpl` replaces. No name of an object can have these.
const HOST_NAMESPACE: &str = "{HOST_NAMESPACE}";
const NAMESPACE: &str = "{NAMESPACE}";

/// Each file of the chart, with its path.
pub fn files() -> Vec<(&'static str, String)> {
    let chart = json!({
        "apiVersion": "v2",
        "name": NAME,
        "description": "Runs Kubernetes policy and reconcile logic compiled to WebAssembly components",
        "type": "application",
        "version": VERSION,
        "appVersion": VERSION,
        "kubeVersion": ">=1.29.0-0",
    });
    let mut files = vec![
        ("Chart.yaml", trimtab_files::yaml::to_string(&chart)),
        ("values.schema.json", format!("{:#}\n", schema())),
        (
            "generated/shared.json",
            format!("{:#}\n", json!({"objects": shared_objects()})),
        ),
        ("generated/host.json", format!("{:#}\n", host())),
    ];
    for (path, text) in [
        ("values.yaml", include_str!("../chart/values.yaml")),
        (
            "templates/_helpers.tpl",
            include_str!("../chart/templates/_helpers.tpl"),
        ),
        (
            "templates/shared.yaml",
            include_str!("../chart/templates/shared.yaml"),
        ),
        (
            "templates/host.yaml",
            include_str!("../chart/templates/host.yaml"),
        ),
        (
            "templates/workload.yaml",
            include_str!("../chart/templates/workload.yaml"),
        ),
        (
            "templates/NOTES.txt",
            include_str!("../chart/templates/NOTES.txt"),
        ),
    ] {
        files.push((path, text.into()));
    }
    files
}

fn schema() -> Value {
    let text = include_str!("../chart/values.schema.json");
    let mut schema: Value = text.parse().expect("the tests read it");
    let limits = &mut schema["properties"]["teams"]["properties"]["limits"];
    limits["propertyNames"] = json!({"enum": TeamLimit::keys()});
    schema
}

/// The host's objects, in each of the forms that the values choose between.
fn host() -> Value {
    let all_early = |objects: Vec<Value>| Vec::from_iter(objects.into_iter().map(early));
    let rbac = |reach| {
        let kept_to = |namespace| all_early(host_rbac::of_host(HOST_NAMESPACE, namespace, reach));
        json!({"everywhere": kept_to(ALL), "atHome": kept_to(HOST_NAMESPACE), "elsewhere": kept_to(NAMESPACE)})
    };
    let history = HistoryVolume {
        size: String::new(),
        storage_class: None,
    };
    let workload = |additions: &Additions| early(deployment::workload(HOST_NAMESPACE, additions));
    let with_history = Additions::history(&history, true);
    json!({
        "serviceAccount": early(deployment::service_account(HOST_NAMESPACE)),
        "service": early(deployment::service(HOST_NAMESPACE)),
        "disruptionBudget": early(deployment::disruption_budget(HOST_NAMESPACE)),
        "alerts": all_early(alerts::objects(HOST_NAMESPACE).into()),
        "rbac": {"noSelector": rbac(Reach::All), "unlabelled": rbac(Reach::Teams), "labelled": rbac(Reach::Nothing)},
        "deployment": workload(&Additions::default()),
        "statefulSet": workload(&with_history),
        "additions": {
            "admission": Additions::webhook().to_value(),
            "cosignKey": deployment::COSIGN_KEY.additions().to_value(),
            "registryCA": deployment::REGISTRY_CA.additions().to_value(),
        },
        "configMaps": {
            "cosignKey": early(deployment::COSIGN_KEY.config_map(HOST_NAMESPACE, "")),
            "registryCA": early(deployment::REGISTRY_CA.config_map(HOST_NAMESPACE, "")),
        },
    })
}
