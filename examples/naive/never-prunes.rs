//! Wrong on purpose: it gives an App with a port a Service, and does nothing for one without.
//!
//! When the port is removed, the Service stays.

mod app;

use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::operator(
        app::apps(),
        [Kind::new("v1", "Service")],
    ))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let app = cx.object();
    let Some(port) = app["spec"]["port"].as_u64() else {
        return Ok(Plan::new("it has no port"));
    };
    let service = Kind::new("v1", "Service").named(app.namespace(), app.name());
    let body = json!({"spec": {"ports": [{"port": port}]}});
    Ok(Plan::new("it has a port").with(Action::child(service, body)))
}

trimtab_sdk::export!(describe, reconcile);
