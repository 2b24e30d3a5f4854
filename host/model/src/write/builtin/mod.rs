//! What the server's code asks of the common built-in kinds, beyond their schemas.

mod others;
mod pods;
mod workloads;

use serde_json::Value;

use super::normalized;
use crate::schema::KindInfo;
use crate::validation::Placeholders;
use crate::{Request, names};

/// The first fault that `result` has and `old` had not, so that an incomplete file blocks nothing.
pub(super) fn check(
    info: &KindInfo,
    request: &Request,
    old: Option<&Value>,
    result: &Value,
    unknown: Placeholders<'_>,
) -> Result<(), String> {
    if request.status {
        return Ok(());
    }
    let is_secret = request.target.kind.is("", "Secret");
    let keeps_content = old.is_some_and(|old| {
        let has_spec = old["spec"].is_object();
        let has_no_content = has_only_metadata(old) && has_only_metadata(result);
        (has_spec && old["spec"] == result["spec"]) || (has_no_content && !is_secret)
    });
    let mut faults = faults_of(result, keeps_content, unknown);
    let Some(old) = old else {
        return faults.into_iter().next().map_or(Ok(()), Err);
    };
    if request.target.kind.is("", "Pod") && old["spec"] != result["spec"] {
        let [old, new] = [old, result].map(|pod| normalized(info, pod.clone()));
        faults.extend(pods::fault_of_update(&old["spec"], &new["spec"]));
    }
    if faults.is_empty() {
        return Ok(());
    }

    let earlier = faults_of(&normalized(info, old.clone()), keeps_content, unknown);
    faults.retain(|fault| !earlier.contains(fault));
    faults.into_iter().next().map_or(Ok(()), Err)
}

/// Whether `object` has nothing but its identity and its metadata.
pub(super) fn has_only_metadata(object: &Value) -> bool {
    let mut names = object.as_object().into_iter().flat_map(|own| own.keys());
    names.all(|name| matches!(name.as_str(), "apiVersion" | "kind" | "metadata"))
}

/// Content that a write keeps as it is can have no new fault, so it is not read.
fn faults_of(object: &Value, keeps_content: bool, unknown: Placeholders<'_>) -> Vec<String> {
    let mut check = Check {
        faults: Vec::new(),
        unknown,
    };
    let root = Field {
        path: String::new(),
        value: object,
    };
    let spec = root.get("spec");
    others::metadata(&mut check, &root.get("metadata"));
    match trimtab_conventions::object::group_and_kind(object) {
        _ if keeps_content => {}
        ("", "Pod") => pods::spec(&mut check, &spec, &[]),
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet" | "StatefulSet") => {
            workloads::of_apps(&mut check, &spec);
        }
        ("batch", "Job") => workloads::job(&mut check, &spec),
        ("batch", "CronJob") => workloads::cron_job(&mut check, &root),
        ("", "ConfigMap") => others::config_map(&mut check, &root),
        ("", "Secret") => others::secret(&mut check, &root),
        ("", "Service") => others::service(&mut check, &spec),
        ("", "PersistentVolumeClaim") => others::claim(&mut check, &spec),
        ("policy", "PodDisruptionBudget") => others::disruption_budget(&mut check, &spec),
        ("autoscaling", "HorizontalPodAutoscaler") => others::autoscaler(&mut check, &spec),
        ("networking.k8s.io", "Ingress") => others::ingress(&mut check, &spec),
        ("networking.k8s.io", "NetworkPolicy") => others::network_policy(&mut check, &spec),
        ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => others::role(&mut check, &root),
        ("rbac.authorization.k8s.io", _) => others::binding(&mut check, &root),
        _ => {}
    }
    check.faults
}

/// A part of an object, which is null if it is missing.
struct Field<'a> {
    path: String,
    value: &'a Value,
}

impl<'a> Field<'a> {
    fn get(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self {
            path: format!("{}{dot}{name}", self.path),
            value: &self.value[name],
        }
    }

    fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        let field = |(index, value)| Self {
            path: format!("{}[{index}]", self.path),
            value,
        };
        items.map(field).collect()
    }

    fn keys(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.value
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys())
    }

    fn is_set(&self) -> bool {
        !self.value.is_null() && self.value != ""
    }

    fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }
}

/// Collects faults. None quotes a value, which may be a Secret's.
struct Check<'a> {
    faults: Vec<String>,
    unknown: Placeholders<'a>,
}

impl Check<'_> {
    fn that(&mut self, holds: bool, field: &Field<'_>, rule: &str) {
        if !holds && !self.unknown.is_in(field.value) {
            self.faults.push(format!("{} {rule}", field.path));
        }
    }

    fn required(&mut self, field: &Field<'_>) {
        self.that(field.is_set(), field, "is required");
    }

    fn one_of(&mut self, field: &Field<'_>, allowed: &[&str]) {
        if field.is_set() && !allowed.contains(&field.text()) {
            self.that(
                false,
                field,
                &format!("must be one of {}", allowed.join(", ")),
            );
        }
    }

    fn at_least(&mut self, field: &Field<'_>, least: i64) {
        if field.value.as_i64().is_some_and(|number| number < least) {
            self.that(false, field, &format!("must be at least {least}"));
        }
    }

    fn dns_label(&mut self, field: &Field<'_>) {
        let holds = !field.is_set() || names::is_dns_label(field.text());
        self.that(
            holds,
            field,
            "must be at most 63 lower-case letters, digits or `-`",
        );
    }

    fn forbidden(&mut self, field: &Field<'_>, place: &str) {
        self.that(!field.is_set(), field, &format!("may not be set {place}"));
    }

    /// A map of labels to select by.
    fn labels(&mut self, field: &Field<'_>) {
        for name in field.keys() {
            let label = field.get(name);
            let is_valid = names::is_qualified(name) && names::is_label_value(label.text());
            self.that(is_valid, &label, "must be a valid label");
        }
    }

    /// A port's number, or its name.
    fn port(&mut self, field: &Field<'_>) {
        if let Some(number) = field.value.as_i64() {
            self.that(
                (1..=65535).contains(&number),
                field,
                "must be between 1 and 65535",
            );
        } else if field.is_set() {
            let name = field.text();
            let has_letter = name.contains(|c: char| c.is_ascii_lowercase());
            let is_name = name.len() <= 15 && names::is_dns_label(name) && !name.contains("--");
            let rule = "must be at most 15 lower-case letters, digits or `-`, with a letter";
            self.that(has_letter && is_name, field, rule);
        }
    }

    /// No two of `items` have the same `key`.
    fn unique(&mut self, items: &[Field<'_>], key: &str) {
        for (index, item) in items.iter().enumerate() {
            let own = item.get(key);
            let is_taken = items[..index]
                .iter()
                .any(|other| other.value[key] == *own.value);
            self.that(!own.is_set() || !is_taken, &own, "must be unique");
        }
    }

    /// Exactly one of the fields called `names` is set.
    fn exactly_one(&mut self, field: &Field<'_>, names: &[&str]) {
        let set = names.iter().filter(|name| field.get(name).is_set());
        if set.count() != 1 {
            self.that(
                false,
                field,
                &format!("must have exactly one of {}", names.join(", ")),
            );
        }
    }
}
