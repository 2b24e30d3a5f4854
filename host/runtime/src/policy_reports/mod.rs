//! Keeps a policy report for each module and namespace with violations, where the cluster has a CRD for that.
//!
//! A shard holds the same pair, so each report has one writer. The reports are written beside the engine,
//! and not by its plans, so that a missing CRD or right never stops a module.

mod format;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;
use trimtab_api::{API_VERSION, ReconcileModule};
use trimtab_engine::{Module, Share, Watch, split_module_name};
use trimtab_kube::{Clusters, Driver, Fence};
use trimtab_model::{Key, Object, Propagation, Request, Verb, write};

pub use self::format::possible_reports;
use self::format::{Content, Place, REPORT_APIS, ReportApi, report_name};
use crate::MANAGER;

/// By namespace. The empty one is for cluster-scoped objects.
type Reports = BTreeMap<Arc<str>, Content>;

/// What one module's reports should say.
pub struct Findings {
    module: Arc<Module>,
    /// The uid of its ReconcileModule, with which the reports are deleted.
    owner: Option<String>,
    places: BTreeSet<Place>,
    reports: Reports,
}

impl Findings {
    pub fn of(module: &Arc<Module>, resource: Option<&Object>, driver: &Driver) -> Self {
        let mut reports = Reports::new();
        for violator in driver.engine().violators() {
            if *violator.module == *module.name && violator.object.kind.cluster.is_empty() {
                let namespace = violator.object.namespace.clone();
                reports.entry(namespace).or_default().add(violator);
            }
        }
        Self {
            module: module.clone(),
            owner: resource.map(|resource| resource.uid().into()),
            places: Place::all_of(module, driver.clusters().catalog()),
            reports,
        }
    }
}

/// Writes the reports, one request at a time.
pub struct Reporter {
    clusters: Clusters,
    fence: Option<Fence>,
    /// How often it looks for the CRD, or reads its reports again.
    period: Duration,
    next_look: Instant,
    /// The families of reports that the cluster serves. The first is written, and the others are emptied.
    apis: Vec<&'static ReportApi>,
    /// By family and module, what the server has. None if that could not be read.
    stored: BTreeMap<(usize, Arc<str>), Option<Reports>>,
    /// The reports whose writes have failed in this period.
    failed: BTreeSet<Key>,
    /// The modules that it has had findings of.
    modules: BTreeSet<Arc<str>>,
    last_failure: String,
}

impl Reporter {
    pub fn new(clusters: Clusters, fence: Option<Fence>, period: Duration) -> Self {
        Self {
            clusters,
            fence,
            period,
            next_look: Instant::now(),
            apis: Vec::new(),
            stored: BTreeMap::new(),
            failed: BTreeSet::new(),
            modules: BTreeSet::new(),
            last_failure: String::new(),
        }
    }

    /// Whether `module` may have reports. One that was swapped may still have those of its predecessor.
    pub fn follows(&self, module: &Module) -> bool {
        !module.is_shadow()
            && (module.manifest.reports_violations || self.modules.contains(&module.name))
    }

    /// Brings the reports in `share` up to date. What fails is tried again after a period.
    pub async fn write(&mut self, all: Vec<Findings>, share: &Share) {
        if all.is_empty() {
            return;
        }
        if Instant::now() >= self.next_look {
            self.next_look = Instant::now() + self.period;
            self.stored.clear();
            self.failed.clear();
            if let Err(error) = self.discover().await {
                self.warn(&error);
            }
        }

        for mut findings in all {
            let name = findings.module.name.clone();
            for (family, api) in self.apis.clone().into_iter().enumerate() {
                let place = (family, name.clone());
                if !self.stored.contains_key(&place) {
                    let stored = self.read(api, &findings).await;
                    let stored = stored.inspect_err(|error| self.warn(error)).ok();
                    self.stored.insert(place, stored);
                    self.modules.insert(name.clone());
                }
                self.write_reports(family, &mut findings, share).await;
            }
        }
    }

    /// Finds the families of reports that the cluster serves. Schemas are not asked for again while they last.
    async fn discover(&mut self) -> Result<()> {
        let mut apis = Vec::new();
        for api in &REPORT_APIS {
            let mut is_served = false;
            for place in [Place::Cluster, Place::Namespace(Arc::default())] {
                let kind = api.kind(&place);
                if self.clusters.is_served(&kind).await? {
                    is_served = true;
                    if !self.clusters.knows(&kind) {
                        self.clusters.discover([kind]).await?;
                    }
                }
            }
            if is_served {
                apis.push(api);
            }
        }
        self.apis = apis;
        Ok(())
    }

    async fn read(&self, api: &ReportApi, findings: &Findings) -> Result<Reports> {
        let mut reports = Reports::new();
        for place in &findings.places {
            let mut watch = Watch::all(api.kind(place), place.namespace());
            watch.name = report_name(&findings.module.name).into();
            for report in self.clusters.list(&watch).await? {
                let content = Content::of_report(&report.value());
                reports.insert(report.key().namespace.clone(), content);
            }
        }
        Ok(reports)
    }

    /// Takes the reports out of `findings`, so the next family is left with none to have.
    async fn write_reports(&mut self, family: usize, findings: &mut Findings, share: &Share) {
        let api = self.apis[family];
        let name = findings.module.name.clone();
        let place = (family, name.clone());
        let Some(mut stored) = self.stored.get_mut(&place).and_then(Option::take) else {
            return;
        };
        let namespaces: BTreeSet<_> = stored
            .keys()
            .chain(findings.reports.keys())
            .cloned()
            .collect();
        for namespace in namespaces {
            let key = api.key(&name, &namespace);
            let mut wanted = findings.reports.remove(&namespace);
            if let Some(content) = &mut wanted {
                content.date(stored.get(&namespace), Timestamp::now());
            }
            let is_due = wanted.as_ref() != stored.get(&namespace) && !self.failed.contains(&key);
            let shard_name = findings.module.stable_name();
            if !is_due || !share(shard_name, &key) || !self.holds_lease(shard_name, &key) {
                continue;
            }

            let request = request(&key, wanted.as_ref(), findings.owner.as_deref(), &name);
            match (self.clusters.send(&request).await, wanted) {
                (Ok(_), Some(content)) => drop(stored.insert(namespace, content)),
                (Ok(_), None) => drop(stored.remove(&namespace)),
                (Err(refusal), _) => {
                    self.warn(&anyhow!("{key}: {refusal}"));
                    self.failed.insert(key);
                }
            }
        }
        self.stored.insert(place, Some(stored));
    }

    fn holds_lease(&self, module: &str, key: &Key) -> bool {
        match &self.fence {
            Some(fence) => fence(module, key).is_some_and(|end| end > Instant::now()),
            None => true,
        }
    }

    fn warn(&mut self, error: &anyhow::Error) {
        let failure = format!("{error:#}");
        if failure != self.last_failure {
            tracing::warn!("policy reports cannot be written: {failure}");
            self.last_failure = failure;
        }
    }
}

/// The apply of the report at `key`, or with no content its deletion.
fn request(key: &Key, content: Option<&Content>, owner: Option<&str>, module: &str) -> Request {
    let Some(content) = content else {
        return Request::new(MANAGER, key.clone(), Verb::Delete(Propagation::Background));
    };
    let mut body = write::identity(key);
    content.write_into(&mut body);
    body["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": MANAGER});
    if let Some(uid) = owner {
        let (namespace, name) = split_module_name(module);
        let kind = ReconcileModule::kind_in(namespace).name.clone();
        body["metadata"]["ownerReferences"] = json!([
            {"apiVersion": API_VERSION, "kind": kind, "name": name, "uid": uid},
        ]);
    }
    Request::new(MANAGER, key.clone(), Verb::Apply { body, force: true })
}
