//! Wrong on purpose: it remembers by name alone which generation it has handled.
//!
//! An App that is deleted and created again starts at generation 1 too, and so never gets its Deployment.

mod app;

use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    let used = [
        Access::to(app::deployments()).apply(),
        Access::to(Kind::new("v1", "ConfigMap")).apply(),
    ];
    Ok(Manifest::new()
        .reconciles(Access::to(app::apps()))
        .uses(used))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let (app, generation) = (cx.object(), cx.object().generation().to_string());
    let memory =
        Kind::new("v1", "ConfigMap").named(app.namespace(), &format!("{}-seen", app.name()));
    let deploy = app::deploy(app, &app["spec"]["image"], json!({}));
    if cx
        .get(&memory)
        .is_some_and(|seen| seen["data"]["generation"] == *generation)
    {
        // It does repair a Deployment that is there.
        let repair = cx.get(&deploy.target).map(|_| deploy);
        return Ok(Plan::new(format!("generation {generation} is handled")).with_all(repair));
    }
    let remember = Action::apply(memory, json!({"data": {"generation": generation}})).force();
    Ok(Plan::new("a new generation").with(deploy).with(remember))
}

trimtab_sdk::export!(describe, reconcile);
