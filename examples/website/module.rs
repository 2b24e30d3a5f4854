//! An operator: each Website gets a Deployment, and a Service if it has a port.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trimtab_sdk::Crd;
use trimtab_sdk::prelude::*;

/// A web server.
#[derive(Deserialize, JsonSchema)]
struct Spec {
    /// The container's image.
    image: String,
    /// The port to offer in a Service.
    #[schemars(range(min = 1))]
    port: Option<u16>,
}

#[derive(Serialize, JsonSchema)]
struct WebsiteStatus {
    /// How many Pods are available.
    available: u64,
}

fn describe(_: &NoConfig) -> Result<Manifest> {
    let website = Kind::new("example.com/v1", "Website");
    let crd = Crd::new::<Spec>(&website, "websites").status::<WebsiteStatus>();
    let children = [
        Kind::new("apps/v1", "Deployment"),
        Kind::new("v1", "Service"),
    ];
    Ok(Manifest::operator(website, children).carries(crd))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let spec = Spec::deserialize(&cx.object()["spec"])?;
    let name = trimtab_sdk::names::object(&Kind::new("v1", "Service"), cx.object().name());
    let labels = json!({"example.com/website": name});
    let pod = json!({"containers": [{"name": "web", "image": spec.image}]});

    let mut wanted = Wanted::new().child(json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }));
    if let Some(port) = spec.port {
        wanted = wanted.child(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"selector": labels, "ports": [{"port": port}]},
        }));
    }

    let children = cx.existing_children();
    let counts = children
        .iter()
        .filter_map(|child| child["status"]["availableReplicas"].as_u64());
    let status = WebsiteStatus {
        available: counts.sum(),
    };
    wanted.status(status).report_ready().plan(cx)
}

trimtab_sdk::export!(describe, reconcile);
