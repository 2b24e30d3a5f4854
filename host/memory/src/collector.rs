//! The stand-in for the garbage collector and the namespace controller.

use serde_json::{Value, json};
use trimtab_model::{Object, Propagation};

use crate::Cluster;

pub(crate) const FOREGROUND: &str = "foregroundDeletion";
pub(crate) const ORPHAN: &str = "orphan";

/// Stands for a deleted owner of `dependent`, of which only the uid is left.
pub(crate) fn ghost(dependent: &Object, uid: &str) -> Object {
    let ghost =
        json!({"apiVersion": "v1", "kind": "Ghost", "metadata": {"name": "gone", "uid": uid}});
    Object::new(&dependent.key().kind.cluster, ghost).expect("it has a kind and a name")
}

/// Takes one step for `owner`, which is gone or is being deleted, and says what it did to which objects.
pub(crate) fn step(cluster: &mut Cluster, owner: &Object) -> Vec<(Object, &'static str)> {
    let key = owner.key();
    let same_cluster = |object: &&Object| object.key().kind.cluster == key.kind.cluster;
    let mut dependents: Vec<_> = cluster
        .objects()
        .owned_by(owner.uid())
        .filter(same_cluster)
        .cloned()
        .collect();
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
    if let Some(live) = live.filter(|_| cluster.objects().owned_by(owner.uid()).next().is_none()) {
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
