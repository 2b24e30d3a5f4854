//! Wrong on purpose: it names a ConfigMap after the image, and deletes the others that have its label.
//!
//! The label does not say whose they are, so one App deletes another's.

mod app;

use trimtab_sdk::names;
use trimtab_sdk::prelude::*;

fn maps() -> Kind {
    Kind::new("v1", "ConfigMap")
}

fn describe(_: &NoConfig) -> Result<Manifest> {
    let manifest = Manifest::new().reconciles(Access::to(app::apps()));
    Ok(manifest.uses([Access::to(maps()).apply().delete()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let app = cx.object();
    let name = names::unique(app.name(), &app["spec"]["image"].to_string(), 63);
    let metadata =
        json!({"labels": {"made": "yes"}, "ownerReferences": [app.controller_reference()]});
    let apply = Action::apply(
        maps().named(app.namespace(), &name),
        json!({"metadata": metadata}),
    );

    let mut old = cx.list(&Query::all(maps()).matching("made"));
    old.retain(|map| map.name() != name);
    Ok(Plan::new("only the newest stays")
        .with(apply)
        .with_all(old.iter().map(Action::delete)))
}

trimtab_sdk::export!(describe, reconcile);
