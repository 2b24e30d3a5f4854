//! Which modules of one namespace may run, and as which accounts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trimtab_api::Status;
use trimtab_engine::module_name;
use trimtab_loader::Team;
use trimtab_model::{Object, Parts, names};

use super::Names;

/// What the host of one account is told.
#[derive(Clone)]
pub struct Roster {
    /// The namespace's modules that may run, as any account.
    pub resources: Vec<Object>,
    /// The other modules that can have children there.
    pub others: Names,
}

/// A module that no host is to run.
#[derive(Clone)]
pub struct Refused {
    pub resource: Object,
    /// The reason for its Ready condition.
    pub reason: &'static str,
    pub message: String,
}

/// A NamespacedReconcileModule, with what is read of it only once.
struct Entry {
    resource: Object,
    created: String,
    account: Result<String, String>,
    has_run: bool,
}

/// The NamespacedReconcileModules of one namespace, by name.
#[derive(Default)]
pub struct Modules(BTreeMap<Arc<str>, Entry>);

/// What is to become of those.
#[derive(Default)]
pub struct Division {
    pub admitted: Vec<Object>,
    /// The accounts of those in `admitted` that are this host's.
    pub accounts: BTreeSet<String>,
    pub refused: Vec<Refused>,
    /// The names of the modules that may run, or have run.
    pub living: BTreeSet<String>,
}

/// The ServiceAccount whose host has a NamespacedReconcileModule, or why it has none.
///
/// That is the account of the last spec that loaded. So a spec that names another stops nothing until it can run.
pub fn account_of(resource: &Object) -> Result<String, String> {
    let mut value = resource.parts(&Parts::of([
        "spec.serviceAccountName",
        "status.runningSpec.serviceAccountName",
    ]));
    let last = value["status"]["runningSpec"].take();
    if last["serviceAccountName"]
        .as_str()
        .is_some_and(names::is_subdomain)
    {
        value["spec"] = last;
    }
    match Team::of(&value) {
        Ok(team) => Ok(team.ok_or("it is of another kind")?.service_account),
        Err(error) => Err(error.to_string()),
    }
}

impl Modules {
    pub fn insert(&mut self, resource: Object) {
        let value = resource.value();
        let entry = Entry {
            created: value["metadata"]["creationTimestamp"].to_string(),
            account: account_of(&resource),
            has_run: Status::of(&value).running_spec.is_object(),
            resource,
        };
        self.0.insert(entry.resource.key().name.clone(), entry);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Admits `limit` modules: first those that have run, and then the oldest. So a new one displaces none.
    pub fn divide(&self, limit: usize, is_own: impl Fn(&Object) -> bool) -> Division {
        let mut entries = Vec::from_iter(self.0.values());
        entries.sort_by_key(|entry| (!entry.has_run, &entry.created));

        let mut division = Division::default();
        for entry in entries {
            let resource = entry.resource.clone();
            let verdict = match &entry.account {
                Err(cause) => Err(("InvalidSpec", cause.clone())),
                Ok(_) if division.admitted.len() >= limit => Err((
                    "NotAllowed",
                    format!(
                        "the host runs at most {limit} modules of a namespace (--team-limit modules)"
                    ),
                )),
                Ok(account) => Ok(account),
            };
            if verdict.is_ok() || entry.has_run {
                let key = resource.key();
                division
                    .living
                    .insert(module_name(&key.namespace, &key.name));
            }
            match verdict {
                Ok(account) => {
                    if is_own(&resource) {
                        division.accounts.insert(account.clone());
                    }
                    division.admitted.push(resource);
                }
                Err((reason, message)) if is_own(&resource) => division.refused.push(Refused {
                    resource,
                    reason,
                    message,
                }),
                Err(_) => {}
            }
        }
        division
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_module_displaces_none_and_a_bad_account_takes_no_place() {
        let mut modules = Modules::default();
        for (name, second, account, has_run) in [
            ("a", 3, "new", false),
            ("b", 0, "other:account", false),
            ("c", 3, "running", true),
            ("d", 2, "older", false),
        ] {
            let created = format!("2026-01-01T00:00:0{second}Z");
            let resource = json!({
                "apiVersion": "trimtab.dev/v1",
                "kind": "NamespacedReconcileModule",
                "metadata": {"name": name, "namespace": "shop", "creationTimestamp": created},
                "spec": {"serviceAccountName": account},
                "status": {"runningSpec": has_run.then(|| json!({}))},
            });
            modules.insert(Object::new("", resource).unwrap());
        }

        let division = modules.divide(2, |_| true);
        assert_eq!(Vec::from_iter(division.accounts), ["older", "running"]);
        assert_eq!(Vec::from_iter(division.living), ["shop_c", "shop_d"]);
        let refused = division.refused.iter();
        let refused = Vec::from_iter(refused.map(|own| (&*own.resource.key().name, own.reason)));
        assert_eq!(refused, [("b", "InvalidSpec"), ("a", "NotAllowed")]);
    }
}
