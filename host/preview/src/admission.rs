//! Has the modules change the objects of manifests, as admission would before those are stored.

use std::sync::Arc;

use rayon::prelude::*;
use trimtab_engine::{Decision, Module};
use trimtab_model::Object;

use crate::Preview;

impl Preview {
    /// Puts `modules` before the cluster's writes, and passes through them each object that no server has stored yet.
    ///
    /// It gives the decisions that have changed one. Later decisions meet the changed objects.
    pub fn admit_through(&mut self, modules: &[Arc<Module>]) -> Vec<Arc<Decision>> {
        self.cluster.admit_through(modules);
        if !self.cluster.admission().mutates() {
            return Vec::new();
        }
        let cluster = &self.cluster;
        let objects = Vec::from_iter(cluster.objects().iter());
        let mut changed: Vec<(Object, Vec<Decision>)> = Vec::new();
        for some in objects.chunks(self.concurrency) {
            changed.par_extend(some.par_iter().filter_map(|own| cluster.as_admitted(own)));
        }

        let mut decisions = Vec::new();
        for (object, own) in changed {
            self.cluster.replace(object);
            decisions.extend(own.into_iter().map(Arc::new));
        }
        decisions
    }
}
