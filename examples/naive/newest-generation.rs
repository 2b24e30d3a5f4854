//! Wrong on purpose: it reports the newest generation while it is still working on an older one.
//!
//! A client that edits the App during a rollout sees its own generation beside the older image's `Done`.

mod app;

use trimtab_sdk::prelude::*;
use trimtab_sdk::rollout::{self, Rollout};

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new()
        .reconciles(Access::to(app::apps()).status())
        .uses([Access::to(app::deployments()).apply()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let (app, mut status) = (cx.object(), Status::new(cx));
    // One rollout at a time.
    let image = if *status.get("phase") == "Working" {
        status.get("image")
    } else {
        &app["spec"]["image"]
    }
    .clone();
    let deploy = app::deploy(app, &image, json!({}));
    let done = cx.changes(&deploy).is_empty()
        && cx
            .get(&deploy.target)
            .is_some_and(|own| rollout::state(&own) == Rollout::Complete);
    status.set("image", &image);
    status.set("phase", if done { "Done" } else { "Working" });
    status.set("observedGeneration", app.generation());
    Ok(
        Plan::new(format!("working on {}", image.as_str().unwrap_or_default()))
            .with(deploy)
            .with_all(status.write()),
    )
}

trimtab_sdk::export!(describe, reconcile);
