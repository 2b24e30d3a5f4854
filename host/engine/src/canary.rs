//! Which of another module's objects a canary takes.

use std::sync::Arc;

use trimtab_model::{Object, Selector, text};

use crate::manifest::Manifest;
use crate::templates;

/// Makes a module the canary of the one that it writes as, which is called its stable module.
#[derive(Clone, Debug, PartialEq)]
pub struct Canary {
    /// The name of its stable module.
    pub stable: Arc<str>,
    /// It takes about this many of each hundred objects that match `selector`.
    pub percent: u8,
    /// It takes only objects with these labels.
    pub selector: Selector,
    /// It stops once more objects than this keep failing.
    pub max_failing: Option<usize>,
}

impl Canary {
    /// Whether `object` is in its share.
    ///
    /// Each object has a fixed rank, so a larger percentage keeps the objects of a smaller. Replicas of
    /// different versions must agree on it, and so must a preview on files, which lack the uid.
    ///
    /// With Pod templates the rank is the namespace's, and the labels are the template's. A workload and its Pods
    /// must meet one version, or the first might be admitted and the others refused.
    pub(crate) fn includes(&self, object: &Object, manifest: &Manifest) -> bool {
        let (stable, key) = (&self.stable, object.key());
        let (kind, namespace, name) = (&key.kind.name, &key.namespace, &key.name);
        let digest = if manifest.pod_templates {
            text::digest(format!("{stable}/{namespace}"))
        } else {
            text::digest(format!("{stable}/{kind}/{namespace}/{name}"))
        };
        let mut labelled = object.clone();
        if manifest.shows_template_of(&key.kind) && !self.selector.is_empty() {
            labelled = templates::pod_of(object);
        }
        let rank = u32::from_str_radix(&digest[..8], 16).unwrap_or(0) % 100;
        rank < self.percent.into() && self.selector.matches(&labelled)
    }
}
