//! Proves that the API server can reach the webhook.
//!
//! For a moment, a configuration of its own sends the host one dry run, which the host refuses in known words.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};
use trimtab_admission::{Address, PROBE_LABEL};
use trimtab_kube::Clusters;
use trimtab_model::{Object, Propagation, Refusal, RefusalKind, Request, Verb};

use super::certificates::secret_key;
use crate::MANAGER;

/// What the webhook answers a probe with.
pub const REACHED: &str = "the server has reached Trimtab's webhook";
/// The server learns of a new configuration through a watch.
const PICK_UP_LIMIT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(50);

/// The error has the server's words for what is in the way.
pub async fn prove(
    clusters: &Clusters,
    address: &Address,
    host_namespace: &str,
    ca_bundle: &str,
) -> Result<(), Refusal> {
    let body = trimtab_admission::probe(address, host_namespace, ca_bundle);
    let key = Object::key_of("", &body).expect("it has a name");
    let apply = Verb::Apply { body, force: true };
    clusters
        .send(&Request::new(MANAGER, key.clone(), apply))
        .await?;
    let result = knock(clusters, host_namespace).await;
    let delete = Verb::Delete(Propagation::Background);
    clusters.send(&Request::new(MANAGER, key, delete)).await?;
    result
}

async fn knock(clusters: &Clusters, host_namespace: &str) -> Result<(), Refusal> {
    let patch = json!({"metadata": {"labels": {PROBE_LABEL: host_namespace}}});
    let mut request = Request::new(MANAGER, secret_key(host_namespace), Verb::MergePatch(patch));
    request.dry_run = true;

    let start = Instant::now();
    while start.elapsed() < PICK_UP_LIMIT {
        match clusters.send(&request).await {
            Err(refusal) if refusal.message.contains(REACHED) => return Ok(()),
            Err(refusal) => return Err(refusal),
            Ok(_) => sleep(PAUSE).await,
        }
    }
    Err(RefusalKind::Unavailable.because("the server has not called the webhook"))
}
