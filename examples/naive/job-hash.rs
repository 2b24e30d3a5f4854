//! Wrong on purpose: a Job that is named after a hash of its spec is its only record that the work was done.
//!
//! When the finished Job is cleaned up, the work runs again.

mod app;

use trimtab_sdk::names;
use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new()
        .reconciles(Access::to(app::apps()))
        .uses([Access::to(Kind::new("batch/v1", "Job")).create()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let app = cx.object();
    let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": app::containers(&app["spec"]["image"])}}});
    let job = Kind::new("batch/v1", "Job").named(
        app.namespace(),
        &names::unique(app.name(), &spec.to_string(), 63),
    );
    let body = json!({"metadata": {"ownerReferences": [app.controller_reference()]}, "spec": spec});
    Ok(match cx.get(&job) {
        Some(_) => Plan::new("this spec has its Job"),
        None => Plan::new("no Job has this hash").with(Action::create(job, body)),
    })
}

trimtab_sdk::export!(describe, reconcile);
