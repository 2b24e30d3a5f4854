//! The stand-in for the server's controllers that accept and establish a CustomResourceDefinition.

use serde_json::{Value, json};
use trimtab_engine::Snapshot;
use trimtab_model::{Kind, Object};

/// The type, reason and message of each condition that a served CRD has.
const CONDITIONS: [[&str; 3]; 2] = [
    ["NamesAccepted", "NoConflicts", "no conflicts found"],
    [
        "Established",
        "InitialNamesAccepted",
        "the initial names have been accepted",
    ],
];

pub(crate) fn is_crd(kind: &Kind) -> bool {
    kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// The objects of the kind that `crd` defines, in any version.
pub(crate) fn objects_of(crd: &Object, objects: &Snapshot) -> Vec<Object> {
    let cluster = &crd.key().kind.cluster;
    let spec = &crd.value()["spec"];
    let group = spec["group"].as_str().unwrap_or_default();
    let name = spec["names"]["kind"].as_str().unwrap_or_default();
    let is_defined = |kind: &Kind| kind.cluster == *cluster && kind.is(group, name);
    objects
        .iter()
        .filter(|object| is_defined(&object.key().kind))
        .cloned()
        .collect()
}

/// Gives `crd` the status that it has once the server serves its kind.
pub(crate) fn establish(crd: &mut Value, now: &Value) {
    let accepted_names = accepted_names(&crd["spec"]["names"]);
    let stored_versions = stored_versions(crd);
    let mut conditions = crd["status"]["conditions"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for [name, reason, message] in CONDITIONS {
        if conditions.iter().all(|condition| condition["type"] != name) {
            conditions.push(json!({
                "type": name,
                "status": "True",
                "reason": reason,
                "message": message,
                "lastTransitionTime": now,
            }));
        }
    }
    crd["status"] = json!({
        "acceptedNames": accepted_names,
        "conditions": conditions,
        "storedVersions": stored_versions,
    });
}

fn accepted_names(names: &Value) -> Value {
    let kind = names["kind"].as_str().unwrap_or_default();
    let mut accepted = names.as_object().cloned().unwrap_or_default();
    accepted
        .entry("singular")
        .or_insert(kind.to_lowercase().into());
    accepted
        .entry("listKind")
        .or_insert(format!("{kind}List").into());
    accepted.into()
}

/// Every version that was ever the storage version.
fn stored_versions(crd: &Value) -> Vec<Value> {
    let mut stored = crd["status"]["storedVersions"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for version in crd["spec"]["versions"].as_array().into_iter().flatten() {
        if version["storage"] == true && !stored.contains(&version["name"]) {
            stored.push(version["name"].clone());
        }
    }
    stored
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use trimtab_model::schema::{Catalog, Origin};
    use trimtab_model::{Key, Propagation, Request, Verb, write};

    use super::*;
    use crate::Cluster;

    fn crd_key() -> Key {
        Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition").key("", "mice.test.dev")
    }

    fn crd(version: &str) -> Value {
        let mut crd = write::identity(&crd_key());
        let schema =
            json!({"type": "object", "properties": {"name": {"type": "string", "default": ""}}});
        crd["spec"] = json!({
            "group": "test.dev",
            "scope": "Cluster",
            "names": {"kind": "Mouse", "plural": "mice"},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        });
        crd
    }

    fn apply(version: &str) -> Request {
        Request::new(
            "m",
            crd_key(),
            Verb::Apply {
                body: crd(version),
                force: false,
            },
        )
    }

    fn empty_cluster() -> Cluster {
        Cluster::new(Catalog::default(), Vec::new(), Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn the_catalog_follows_a_crd_from_its_creation_to_its_deletion() {
        let mut cluster = empty_cluster();
        let v1 = Kind::new("test.dev/v1", "Mouse");
        let v2 = Kind::new("test.dev/v2", "Mouse");

        cluster
            .handle(&Request {
                dry_run: true,
                ..apply("v1")
            })
            .unwrap();
        assert_eq!(cluster.catalog().get(&v1).origin, Origin::Unknown);

        cluster.handle(&apply("v1")).unwrap();
        let info = cluster.catalog().get(&v1);
        assert_eq!(
            (info.plural.as_str(), info.namespaced, info.status),
            ("mice", false, true)
        );

        cluster.handle(&apply("v2")).unwrap();
        assert_eq!(cluster.catalog().get(&v1).origin, Origin::Unknown);
        let mouse = v2.key("", "a");
        let create = Request::new("m", mouse.clone(), Verb::Create(write::identity(&mouse)));
        assert_eq!(
            cluster.handle(&create).unwrap().unwrap().value()["name"],
            ""
        );

        cluster
            .handle(&Request::new(
                "m",
                crd_key(),
                Verb::Delete(Propagation::Background),
            ))
            .unwrap();
        assert_eq!(cluster.catalog().get(&v2).origin, Origin::Unknown);
        assert!(cluster.objects().get(&mouse).is_none());
    }

    #[test]
    fn a_created_crd_is_established_once() {
        let mut cluster = empty_cluster();
        let created = cluster.handle(&apply("v1")).unwrap().unwrap();
        let status = &created.value()["status"];
        assert_eq!(status["conditions"][0]["type"], "NamesAccepted");
        assert_eq!(status["conditions"][1]["type"], "Established");
        assert_eq!(status["acceptedNames"]["listKind"], "MouseList");
        assert_eq!(status["storedVersions"], json!(["v1"]));
        assert_eq!(cluster.handle(&apply("v1")).unwrap().unwrap(), created);
    }

    #[test]
    fn an_object_gets_the_defaults_of_a_crd_that_comes_after_it() {
        let mouse = Kind::new("test.dev/v1", "Mouse").key("", "a");
        let objects = [(mouse.clone(), write::identity(&mouse))];
        let mut cluster = Cluster::new(Catalog::default(), objects, Timestamp::UNIX_EPOCH);
        cluster.handle(&apply("v1")).unwrap();
        assert_eq!(cluster.objects().get(&mouse).unwrap().value()["name"], "");
    }

    #[test]
    fn a_crd_from_a_file_is_established() {
        let cluster = Cluster::new(
            Catalog::default(),
            [(crd_key(), crd("v1"))],
            Timestamp::UNIX_EPOCH,
        );
        let loaded = cluster.objects().get(&crd_key()).unwrap().value();
        assert_eq!(loaded["status"]["conditions"][1]["status"], "True");
    }
}
