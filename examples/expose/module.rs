//! Gives each Deployment that declares a port a Service.

use trimtab_sdk::prelude::*;

/// Says what the module touches. The host refuses anything else.
fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new()
        .reconciles(Access::to(Kind::new("apps/v1", "Deployment")))
        .children([Kind::new("v1", "Service")]))
}

/// Says what should be true for one Deployment, and why.
fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let app = cx.object();
    let pod = &app["spec"]["template"];
    let Some(port) = pod["spec"]["containers"][0]["ports"][0]["containerPort"].as_u64() else {
        return Ok(Plan::new("it has no port").with(Action::prune_children(app, [])));
    };
    let service = Kind::new("v1", "Service").named(app.namespace(), app.name());
    let ports = json!([{"port": 80, "targetPort": port}]);
    let body = json!({"spec": {"selector": pod["metadata"]["labels"], "ports": ports}});
    Ok(Plan::new(format!("it listens on port {port}")).with(Action::child(service, body)))
}

trimtab_sdk::export!(describe, reconcile);
