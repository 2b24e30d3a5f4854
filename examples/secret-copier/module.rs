//! Copies each labelled Secret of one namespace into the namespaces that a selector picks.
//!
//! An owner reference cannot cross namespaces, so a finalizer on the original removes the copies.

use schemars::JsonSchema;
use serde::Deserialize;
use trimtab_sdk::prelude::*;

const FINALIZER: &str = "example.com/copies";
/// On a copy: its original's name, so that a namesake of the original takes its copies over.
const COPY_OF: &str = "example.com/copy-of";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The namespace of the originals, which have the label `example.com/copy`.
    from: String,
    /// The label selector of the namespaces that get copies.
    to: String,
}

fn kind(name: &str) -> Kind {
    Kind::new("v1", name)
}

fn describe(config: &Config) -> Result<Manifest> {
    let originals = Access::to(kind("Secret"))
        .in_namespace(&config.from)
        .matching("example.com/copy")
        .patch();
    let copies = Access::to(kind("Secret"))
        .matching(COPY_OF)
        .apply()
        .delete();
    Ok(Manifest::new()
        .reconciles(originals)
        .uses([copies, Access::to(kind("Namespace")).matching(&config.to)])
        .finalizer(FINALIZER))
}

fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let (original, active) = (cx.object(), cx.standing() == Standing::Active);
    let namespaces = cx.list(&Query::all(kind("Namespace")).matching(&config.to));
    let wanted = namespaces
        .iter()
        .filter(|namespace| active && !namespace.is_deleting() && namespace.name() != config.from);
    let wanted: Vec<_> = wanted
        .map(|namespace| kind("Secret").named(Some(namespace.name()), original.name()))
        .collect();

    let mark = trimtab_sdk::names::label(original.name());
    let copies = cx.list(&Query::all(kind("Secret")).matching(&format!("{COPY_OF}={mark}")));
    let unwanted = copies
        .iter()
        .filter(|copy| !wanted.contains(&Ref::from(*copy)))
        .map(Action::delete);
    // A stale read must neither copy an original that is gone, nor delete the copies of its namesake.
    let confirm = Action::assert(original).if_unchanged(original);
    if !active {
        // A cache may lack a copy that was just made. The server must confirm that there is none.
        let places = namespaces
            .iter()
            .map(|namespace| kind("Secret").named(Some(namespace.name()), original.name()));
        let unseen = places
            .filter(|place| cx.get(place).is_none())
            .map(Action::assert);
        let release = Action::remove_finalizer(original, FINALIZER);
        return Ok(Plan::new("its copies go with it")
            .with(confirm)
            .with_all(unseen)
            .with_all(unwanted)
            .with(release));
    }
    let body = json!({"metadata": {"labels": {COPY_OF: mark}}, "type": original["type"], "data": original["data"]});
    let checked = [Action::add_finalizer(original, FINALIZER), confirm];
    let applies = wanted
        .iter()
        .map(|target| Action::apply(target, &body).force().independent());
    Ok(
        Plan::new(format!("it belongs in {} other namespaces", wanted.len()))
            .with_all(checked)
            .with_all(applies)
            .with_all(unwanted),
    )
}

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests {
    use trimtab_sdk::fake::Fake;

    use super::*;

    #[test]
    fn copies_follow_the_namespaces_and_go_with_the_original() {
        let mut cluster = Fake::new(describe, reconcile, json!({"from": "vault", "to": "team"}));
        let [a, _] = ["a", "b"].map(|name| cluster.put(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": name}}})));
        let original = cluster.put(json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "dg=="},
            "metadata": {"name": "pull", "namespace": "vault", "labels": {"example.com/copy": ""}}}));
        let places = |cluster: &mut Fake| {
            cluster.settle();
            Vec::from_iter(
                cluster
                    .all("Secret")
                    .iter()
                    .map(|secret| secret.namespace().unwrap().to_owned()),
            )
        };
        assert_eq!(places(&mut cluster), ["a", "b", "vault"]);
        cluster.patch(&a, json!({"metadata": {"labels": null}}));
        assert_eq!(places(&mut cluster), ["b", "vault"]);
        cluster.delete(&original);
        assert!(places(&mut cluster).is_empty());
    }
}
