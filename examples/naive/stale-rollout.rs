//! Wrong on purpose: it sets the version from the counts in a status, and never asks which generation they are about.
//!
//! Until the DaemonSet's controller has seen a new spec, they still tell of the last rollout.

use trimtab_sdk::prelude::*;

fn describe(_: &NoConfig) -> Result<Manifest> {
    Ok(Manifest::new().reconciles(Access::to(Kind::new("apps/v1", "DaemonSet")).patch()))
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let (set, status) = (cx.object(), &cx.object()["status"]);
    let all = |count: &str| {
        status[count].is_number() && status[count] == status["desiredNumberScheduled"]
    };
    Ok(match set.annotation("desired") {
        Some(desired) if all("updatedNumberScheduled") && all("numberAvailable") => {
            Plan::new("every Pod is updated")
                .with(Action::annotate(set, "version", desired).if_unchanged(set))
        }
        _ => Plan::new("waiting"),
    })
}

trimtab_sdk::export!(describe, reconcile);
