//! The stand-in for the garbage collector and the namespace controller.

use serde_json::{Value, json};
use trimtab_engine::Query;
use trimtab_model::schema::Origin;
use trimtab_model::{Key, Kind, Object, Parts, Propagation};

use crate::Cluster;

pub(crate) const FOREGROUND: &str = "foregroundDeletion";
pub(crate) const ORPHAN: &str = "orphan";

fn owner_references(object: &Object) -> Vec<Value> {
    if object.owners().next().is_none() {
        return Vec::new();
    }
    match object.parts(&Parts::of([]))["metadata"]["ownerReferences"].take() {
        Value::Array(references) => references,
        _ => Vec::new(),
    }
}

fn kind_of(reference: &Value, dependent: &Object) -> Kind {
    let text = |field: &str| reference[field].as_str().unwrap_or_default();
    Kind::new(text("apiVersion"), text("kind")).in_cluster(&dependent.key().kind.cluster)
}

/// Stands for a deleted owner of `dependent`, of which only the uid and the scope are left.
pub(crate) fn ghost(cluster: &Cluster, dependent: &Object, uid: &str) -> Object {
    let mut metadata = json!({"name": "gone", "uid": uid});
    for reference in owner_references(dependent) {
        let info = cluster.catalog().get(&kind_of(&reference, dependent));
        if reference["uid"] == uid && info.namespaced && info.origin != Origin::Unknown {
            metadata["namespace"] = "gone".into();
        }
    }
    let ghost = json!({"apiVersion": "v1", "kind": "Ghost", "metadata": metadata});
    Object::new(&dependent.key().kind.cluster, ghost).expect("it has a kind and a name")
}

/// The dependents of `owner` that the collector would delete with it.
///
/// A reference has no namespace. So from a cluster-scoped object it cannot lead to a namespaced owner,
/// and that object stays for ever.
fn dependents(cluster: &Cluster, owner: &Object) -> Vec<Object> {
    let can_follow = |dependent: &&Object| {
        let kind = &dependent.key().kind;
        let is_resolvable =
            owner.key().namespace.is_empty() || cluster.catalog().get(kind).namespaced;
        kind.cluster == owner.key().kind.cluster && is_resolvable
    };
    let all = cluster.objects().owned_by(owner.uid());
    all.filter(can_follow).cloned().collect()
}

/// The uids of the owners of `dependent` that are in another namespace.
pub(crate) fn owners_elsewhere(cluster: &Cluster, dependent: &Object) -> Vec<String> {
    let namespace = &dependent.key().namespace;
    if namespace.is_empty() {
        return Vec::new();
    }

    let mut uids = Vec::new();
    for reference in owner_references(dependent) {
        let kind = kind_of(&reference, dependent);
        let name = reference["name"].as_str().unwrap_or_default();
        let is_it = |object: &Object| reference["uid"] == object.uid();
        let is_in_reach = [&**namespace, ""].into_iter().any(|place: &str| {
            cluster
                .objects()
                .get(&kind.key(place, name))
                .is_some_and(is_it)
        });
        if !is_in_reach {
            let all = cluster.objects().list(&Query::within(kind, ""));
            uids.extend(
                all.iter()
                    .find(|own| is_it(own))
                    .map(|owner| owner.uid().into()),
            );
        }
    }
    uids
}

/// The collector looks for an owner in its dependent's namespace, and takes one that is not there for gone.
pub(crate) fn step_stray(cluster: &mut Cluster, key: &Key) -> Option<&'static str> {
    let stray = cluster.objects().get(key)?.clone();
    let elsewhere = owners_elsewhere(cluster, &stray);
    if elsewhere.is_empty() || stray.is_deleting() {
        return None;
    }

    let is_elsewhere = |uid: &str| elsewhere.iter().any(|own| own == uid);
    if stray
        .owners()
        .all(|uid| is_elsewhere(uid) || cluster.deleted.contains(uid))
    {
        cluster.delete(&stray, Propagation::Background);
        return Some("deleted, since its owner is in another namespace");
    }
    remove_from(cluster, &stray, "ownerReferences", |reference| {
        reference["uid"].as_str().is_some_and(is_elsewhere)
    });
    Some("lost its owner in another namespace")
}

/// Takes one step for `owner`, which is gone or is being deleted, and says what it did to which objects.
pub(crate) fn step(cluster: &mut Cluster, owner: &Object) -> Vec<(Object, &'static str)> {
    let key = owner.key();
    let same_cluster = |object: &&Object| object.key().kind.cluster == key.kind.cluster;
    let mut dependents = self::dependents(cluster, owner);
    let live = cluster
        .objects()
        .get(key)
        .filter(|live| live.uid() == owner.uid())
        .cloned();
    let held_by = |finalizer| {
        live.as_ref()
            .is_some_and(|live| live.finalizers().any(|name| name == finalizer))
    };
    let (orphan, foreground) = (held_by(ORPHAN), held_by(FOREGROUND));
    if live.is_some() && !orphan && !foreground {
        return Vec::new();
    }
    if key.kind.is("", "Namespace") && !orphan {
        dependents.extend(
            cluster
                .objects()
                .iter()
                .filter(same_cluster)
                .filter(|o| o.key().namespace == key.name)
                .cloned(),
        );
    }

    let mut done = Vec::new();
    for dependent in dependents {
        let needed = dependent
            .owners()
            .any(|uid| uid != owner.uid() && !cluster.deleted.contains(uid));
        if (orphan || needed) && dependent.owners().any(|uid| uid == owner.uid()) {
            remove_from(cluster, &dependent, "ownerReferences", |reference| {
                reference["uid"] == owner.uid()
            });
            done.push((dependent, "lost its deleted owner"));
        } else if !dependent.is_deleting() {
            cluster.delete(
                &dependent,
                if foreground {
                    Propagation::Foreground
                } else {
                    Propagation::Background
                },
            );
            done.push((dependent, "deleted with its owner"));
        }
    }
    if let Some(live) = live.filter(|_| self::dependents(cluster, owner).is_empty()) {
        remove_from(cluster, &live, "finalizers", |name| {
            name == ORPHAN || name == FOREGROUND
        });
        done.push((live, "has no dependents left"));
    }
    done
}

fn remove_from(
    cluster: &mut Cluster,
    object: &Object,
    list: &str,
    unwanted: impl Fn(&Value) -> bool,
) {
    let mut value = object.whole();
    if let Some(meta) = value["metadata"].as_object_mut() {
        let items: Vec<_> = meta
            .remove(list)
            .iter()
            .filter_map(Value::as_array)
            .flatten()
            .filter(|i| !unwanted(i))
            .cloned()
            .collect();
        meta.extend((!items.is_empty()).then(|| (list.to_owned(), items.into())));
    }
    cluster.store(object.key(), value);
}
