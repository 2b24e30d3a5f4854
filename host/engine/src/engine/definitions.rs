//! Learns the kinds whose CRDs the modules install themselves.
//!
//! It reads the CRD, and does not ask discovery. Discovery and OpenAPI follow a CRD with some
//! delay, and a module goes on to the kind's objects as soon as it sees the CRD established.

use serde_json::Value;
use trimtab_model::schema::{Catalog, crd_version};
use trimtab_model::{Kind, Object, Parts};

use super::Engine;
use super::modules::Modules;
use crate::cache::{Cache, Update};
use crate::query::Query;

fn is_definition(kind: &Kind) -> bool {
    kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

fn is_established(definition: &Value) -> bool {
    let Some(conditions) = definition["status"]["conditions"].as_array() else {
        return false;
    };
    conditions
        .iter()
        .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

/// The kinds that the engine knows.
#[derive(Clone, Default)]
pub(super) struct Definitions {
    catalog: Catalog,
    /// Whether it has learnt from a CRD since the driver last asked.
    has_news: bool,
}

impl Definitions {
    /// Starts from `catalog`, which may have been made before the CRDs in `cache` were.
    pub fn reset(&mut self, catalog: Catalog, modules: &Modules, cache: &Cache) {
        self.catalog = catalog;
        let mut kinds = Vec::from_iter(cache.watches().map(|(_, watch)| watch.kind.clone()));
        kinds.retain(is_definition);
        kinds.dedup();
        for kind in kinds {
            for definition in cache.objects().list(&Query::within(kind, "")) {
                self.learn_from(&definition, modules);
            }
        }
    }

    pub fn note_update(&mut self, update: &Update, modules: &Modules) {
        if is_definition(&update.key.kind)
            && let Some(definition) = &update.after
        {
            self.has_news |= self.learn_from(definition, modules);
        }
    }

    /// Adds an established CRD to the catalog if a module defines its kind, and says whether it did.
    fn learn_from(&mut self, definition: &Object, modules: &Modules) -> bool {
        let cluster = &definition.key().kind.cluster;
        let summary = definition.parts(&Parts::of(["spec.group", "spec.names", "status"]));
        let group = summary["spec"]["group"].as_str().unwrap_or_default();
        let name = summary["spec"]["names"]["kind"]
            .as_str()
            .unwrap_or_default();

        let is_its_kind = |kind: &Kind| kind.is(group, name) && kind.cluster == *cluster;
        let is_wanted = modules
            .iter()
            .any(|module| module.manifest.defines.iter().any(is_its_kind));
        if !is_wanted || !is_established(&summary) {
            return false;
        }

        self.catalog.add_crd(cluster, &definition.value());
        true
    }
}

impl Engine {
    /// The kinds that it was given, and those that it has learnt from CRDs since.
    pub fn catalog(&self) -> &Catalog {
        &self.definitions.catalog
    }

    /// Whether it has learnt from a CRD since the last call. A driver that talks to a server then needs
    /// [`Self::catalog`], and may have new watches to start.
    pub fn take_new_definitions(&mut self) -> bool {
        std::mem::take(&mut self.definitions.has_news)
    }

    /// Whether some module may install the CRD of `kind`, or all that use the kind can do without it.
    pub fn can_lack(&self, kind: &Kind) -> bool {
        let manifests = || self.modules().map(|module| &module.manifest);
        let mut users = manifests().filter(|own| own.scopes().any(|scope| scope.kind == *kind));
        manifests().any(|own| own.defines.contains(kind))
            || users.all(|own| own.optional.contains(kind))
    }

    /// Takes the present version of a CRD. If it is new, the modules that use its kind decide again.
    pub fn handle_definition(&mut self, definition: &Object) {
        let crd = definition.value();
        let cluster = &definition.key().kind.cluster;
        let group = crd["spec"]["group"].as_str().unwrap_or_default();
        let name = crd["spec"]["names"]["kind"].as_str().unwrap_or_default();
        let version = Some(crd_version(&crd));

        let mut affected = Vec::new();
        for (index, module) in self.modules.indexed() {
            let mut kinds = module.manifest.scopes().map(|scope| &scope.kind);
            if kinds.any(|kind| {
                let is_its_kind = kind.is(group, name) && kind.cluster == *cluster;
                is_its_kind && self.catalog().get(kind).crd_version != version
            }) {
                affected.push(index);
            }
        }
        if affected.is_empty() || !is_established(&crd) {
            return;
        }

        self.definitions.catalog.add_crd(cluster, &crd);
        self.definitions.has_news = true;
        for index in affected {
            self.reassign(index, self.known_keys(index));
        }
    }
}
