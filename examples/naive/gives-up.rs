//! Wrong on purpose: it marks an App with no image as failed, and then leaves it alone.
//!
//! An App whose spec is mended stays failed.

mod app;

use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new().reconciles(Access::to(app::apps()).status()))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let app = cx.object();
    if app.condition("Ready").is_some() && !app.is("Ready") {
        return Ok(Plan::new("it has failed"));
    }
    let has_image = app["spec"]["image"]
        .as_str()
        .is_some_and(|image| !image.is_empty());
    let mut status = Status::new(cx);
    status.set_condition(Condition::new("Ready", has_image, "Checked", ""));
    Ok(Plan::new("its image is checked").with_all(status.write()))
}

trimtab_sdk::export!(describe, reconcile);
