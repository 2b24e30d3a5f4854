//! Wrong on purpose: it skips a Deployment whose annotation has the hash of what it wants.
//!
//! The hash says what was once written, not what is there. Someone else's edit is never repaired.

mod app;

use trimtab_sdk::names;
use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new()
        .reconciles(Access::to(app::apps()))
        .uses([Access::to(app::deployments()).apply()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let (app, hash) = (
        cx.object(),
        names::digest(&cx.object()["spec"].to_string(), 16),
    );
    let deploy = app::deploy(app, &app["spec"]["image"], json!({"hash": hash}));
    Ok(match cx.get(&deploy.target) {
        Some(own) if own.annotation("hash") == Some(&hash) => Plan::new("the hash is unchanged"),
        _ => Plan::new("the hash is new").with(deploy),
    })
}

trimtab_sdk::export!(describe, reconcile);
