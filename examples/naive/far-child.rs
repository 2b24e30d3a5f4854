//! Wrong on purpose: it makes a ClusterRole for each App, and has no finalizer.
//!
//! A cluster-scoped object cannot have a namespaced owner, so the ClusterRole outlives its App.

mod app;

use trimtab_sdk::prelude::*;

fn roles() -> Kind {
    Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole")
}

fn describe(_: &NoConfig) -> Result<Manifest> {
    let manifest = Manifest::new().reconciles(Access::to(app::apps()));
    Ok(manifest.uses([Access::to(roles()).apply()]))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let role = roles().named(None, cx.object().name());
    Ok(Plan::new("each App has a role").with(Action::apply(role, json!({}))))
}

trimtab_sdk::export!(describe, reconcile);
