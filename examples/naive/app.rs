//! What the naive modules share: an App, and the Pod that runs its image.
#![allow(dead_code, reason = "each module uses a part")]

use trimtab_sdk::prelude::*;

pub fn apps() -> Kind {
    Kind::new("naive.example.com/v1", "App")
}

pub fn deployments() -> Kind {
    Kind::new("apps/v1", "Deployment")
}

pub fn containers(image: &Value) -> Value {
    json!([{"name": "app", "image": image}])
}

/// The write that has `app`'s Deployment run `image`.
pub fn deploy(app: &Object, image: &Value, annotations: Value) -> Action {
    let labels = json!({"app": app.name()});
    let body = json!({"metadata": {"ownerReferences": [app.controller_reference()], "annotations": annotations},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers(image)}}}});
    Action::apply(deployments().named(app.namespace(), app.name()), body).force()
}
