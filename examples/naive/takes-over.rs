//! Wrong on purpose: it applies an App's Deployment with force, and never asks whose a Deployment of that name is.
//!
//! A user's own is overwritten, and then deleted with the App. `Action::child` would have left it alone.

mod app;

use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new()
        .reconciles(Access::to(app::apps()))
        .uses([Access::to(app::deployments()).apply()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let app = cx.object();
    let deploy = app::deploy(app, &app["spec"]["image"], json!({}));
    Ok(Plan::new("each App has a Deployment").with(deploy))
}

trimtab_sdk::export!(describe, reconcile);
