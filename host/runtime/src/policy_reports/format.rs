//! The policy reports of openreports.io and wgpolicyk8s.io, which have the same fields.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_engine::{Module, Violator, split_module_name};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind};

use crate::MANAGER;

/// With the longest messages and names, this many fit the 1.5 MiB that etcd takes.
const MAX_RESULTS: usize = 500;

/// One family of report kinds.
pub struct ReportApi {
    api_version: &'static str,
    /// The namespaced kind. That for cluster-scoped objects has `Cluster` before this.
    kind: &'static str,
}

/// The first one that the cluster serves is used.
pub const REPORT_APIS: [ReportApi; 2] = [
    ReportApi {
        api_version: "openreports.io/v1alpha1",
        kind: "Report",
    },
    ReportApi {
        api_version: "wgpolicyk8s.io/v1alpha2",
        kind: "PolicyReport",
    },
];

/// Where some of a module's reports are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// The one report about cluster-scoped objects.
    Cluster,
    /// An empty name is every namespace.
    Namespace(Arc<str>),
}

impl Place {
    /// The places of the objects that `module` reconciles in the host's own cluster.
    pub fn all_of(module: &Module, catalog: &Catalog) -> BTreeSet<Self> {
        let mut places = BTreeSet::new();
        for access in &module.manifest.reconciles {
            let scope = &access.scope;
            if !scope.kind.cluster.is_empty() {
                continue;
            }
            if !catalog.get(&scope.kind).namespaced {
                places.insert(Self::Cluster);
            } else if let Some(namespaces) = &scope.namespaces {
                places.extend(namespaces.iter().cloned().map(Self::Namespace));
            } else {
                places.insert(Self::Namespace(Arc::default()));
            }
        }
        places
    }

    pub fn namespace(&self) -> &str {
        match self {
            Self::Cluster => "",
            Self::Namespace(name) => name,
        }
    }
}

impl ReportApi {
    pub fn kind(&self, place: &Place) -> Kind {
        match place {
            Place::Cluster => Kind::new(self.api_version, &format!("Cluster{}", self.kind)),
            Place::Namespace(_) => Kind::new(self.api_version, self.kind),
        }
    }

    /// The report of `module` about the objects in `namespace`, which is empty for cluster-scoped ones.
    pub fn key(&self, module: &str, namespace: &str) -> Key {
        let place = if namespace.is_empty() {
            Place::Cluster
        } else {
            Place::Namespace(namespace.into())
        };
        self.kind(&place).key(namespace, &report_name(module))
    }
}

pub fn report_name(module: &str) -> String {
    match split_module_name(module) {
        ("", name) => format!("{MANAGER}-{name}"),
        (_, name) => format!("{MANAGER}.team.{name}"),
    }
}

/// Each policy report that the host may write for `module`, in either family, since the CRD may come
/// later. A namespaced report with an empty namespace stands for one in every namespace.
pub fn possible_reports(module: &Module, catalog: &Catalog) -> Vec<Key> {
    let name = report_name(&module.name);
    let mut reports = Vec::new();
    for place in Place::all_of(module, catalog) {
        for api in &REPORT_APIS {
            reports.push(api.kind(&place).key(place.namespace(), &name));
        }
    }
    reports
}

/// What one report says.
#[derive(Default, PartialEq)]
pub struct Content {
    results: Vec<Value>,
    /// This also counts the violations for which `results` has no room.
    failures: u64,
    warnings: u64,
}

impl Content {
    pub fn of_report(report: &Value) -> Self {
        Self {
            results: report["results"].as_array().cloned().unwrap_or_default(),
            failures: report["summary"]["fail"].as_u64().unwrap_or(0),
            warnings: report["summary"]["warn"].as_u64().unwrap_or(0),
        }
    }

    pub fn add(&mut self, violator: Violator<'_>) {
        let warnings = violator.violations.iter().filter(|own| own.warn).count();
        self.warnings += warnings as u64;
        self.failures += (violator.violations.len() - warnings) as u64;
        let room = MAX_RESULTS - self.results.len();
        for violation in violator.violations.iter().take(room) {
            let mut result = json!({
                "source": MANAGER,
                "policy": violator.module,
                "rule": violation.rule,
                "message": violation.message,
                "result": if violation.warn { "warn" } else { "fail" },
                "scored": true,
                "resources": [reference(violator)],
            });
            if let Some(severity) = &violation.severity {
                result["severity"] = json!(severity);
            }
            self.results.push(result);
        }
    }

    /// Gives each result the time that it has in `stored`, or else `now`. So a report changes only when the violations do.
    pub fn date(&mut self, stored: Option<&Self>, now: Timestamp) {
        let identity = |result: &Value| {
            json!([result["resources"], result["rule"], result["message"]]).to_string()
        };
        let mut times = HashMap::new();
        for result in stored.iter().flat_map(|own| &own.results) {
            if result["timestamp"].is_object() {
                times.insert(identity(result), &result["timestamp"]);
            }
        }
        for result in &mut self.results {
            result["timestamp"] = match times.get(&identity(result)) {
                Some(time) => Value::clone(time),
                None => json!({"seconds": now.as_second(), "nanos": 0}),
            };
        }
    }

    /// `report` with this content.
    pub fn write_into(&self, report: &mut Value) {
        report["results"] = json!(self.results);
        report["summary"] = json!({"fail": self.failures});
        if self.warnings > 0 {
            report["summary"]["warn"] = self.warnings.into();
        }
    }
}

fn reference(violator: Violator<'_>) -> Value {
    let key = violator.object;
    let mut reference = json!({
        "apiVersion": key.kind.api_version,
        "kind": key.kind.name,
        "name": key.name,
        "uid": violator.uid,
    });
    if !key.namespace.is_empty() {
        reference["namespace"] = json!(key.namespace);
    }
    reference
}
