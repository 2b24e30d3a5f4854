//! Prometheus metrics, under controller-runtime's names where they fit. A module is a `controller`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use trimtab_admission::Phase;
use trimtab_engine::{Decision, ModuleStats, Outcome, Report};

use crate::MANAGER;

/// A module chooses its rules' names, so their series need a bound.
const MAX_RULES: usize = 100;

type Labels = Vec<(&'static str, String)>;

/// The series that the webhook's thread writes.
#[derive(Clone)]
pub struct ReviewMetrics {
    reviews: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    unanswered: Counter,
}

impl ReviewMetrics {
    pub fn record(&self, module: &str, phase: Phase, result: &str, duration: Duration) {
        let phase = match phase {
            Phase::Mutate => "mutate",
            Phase::Validate => "validate",
        };
        let mut labels = module_labels(module, "phase", phase);
        self.seconds
            .get_or_create(&labels)
            .observe(duration.as_secs_f64());
        labels.push(("result", result.into()));
        self.reviews.get_or_create(&labels).inc();
    }

    /// It has no labels, since anyone may put any name in a request's path.
    pub fn record_unanswered(&self) {
        self.unanswered.inc();
    }
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.0001, 4.0, 9))
}

/// Clones write the same series.
#[derive(Clone)]
pub struct Metrics {
    admission: ReviewMetrics,
    reconciles: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    depth: Family<Labels, Gauge>,
    leading: Family<Labels, Gauge>,
    fuel: Family<Labels, Counter>,
    traps: Family<Labels, Counter>,
    writes: Family<Labels, Counter>,
    skipped: Family<Labels, Counter>,
    swaps: Family<Labels, Counter>,
    objects: Family<Labels, Gauge>,
    violations: Family<Labels, Gauge>,
    /// By module, the rules that have a series in `violations`.
    rules: BTreeMap<String, BTreeSet<String>>,
    stopped: Family<Labels, Gauge>,
    budget_exceeded: Family<Labels, Gauge>,
    shards: Gauge,
    outages: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            admission: ReviewMetrics {
                reviews: Family::default(),
                seconds: Family::new_with_constructor(seconds),
                unanswered: Counter::default(),
            },
            seconds: Family::new_with_constructor(seconds),
            reconciles: Family::default(),
            errors: Family::default(),
            depth: Family::default(),
            leading: Family::default(),
            fuel: Family::default(),
            traps: Family::default(),
            writes: Family::default(),
            skipped: Family::default(),
            swaps: Family::default(),
            objects: Family::default(),
            violations: Family::default(),
            rules: BTreeMap::new(),
            stopped: Family::default(),
            budget_exceeded: Family::default(),
            shards: Gauge::default(),
            outages: Gauge::default(),
        }
    }
}

fn module_label(module: &str) -> Labels {
    vec![("controller", module.into())]
}

fn module_labels(module: &str, name: &'static str, value: &str) -> Labels {
    vec![("controller", module.into()), (name, value.into())]
}

fn counts(stats: &ModuleStats) -> [(&'static str, usize); 5] {
    [
        ("all", stats.objects),
        ("failing", stats.failing.len()),
        ("paused", stats.paused),
        ("slowed", stats.slowed.len()),
        ("would_change", stats.would_change.len()),
    ]
}

impl Metrics {
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        registry.register(
            "controller_runtime_reconcile",
            "Decisions, by how their plans ended",
            self.reconciles.clone(),
        );
        registry.register(
            "controller_runtime_reconcile_errors",
            "Decisions or plans that failed",
            self.errors.clone(),
        );
        registry.register(
            "controller_runtime_reconcile_time_seconds",
            "The time of a decision, without its writes",
            self.seconds.clone(),
        );
        registry.register(
            "workqueue_depth",
            "Objects that wait for a decision",
            self.depth.clone(),
        );
        registry.register(
            "leader_election_master_status",
            "Whether this replica holds a shard",
            self.leading.clone(),
        );
        registry.register(
            "trimtab_fuel",
            "Fuel that decisions burnt",
            self.fuel.clone(),
        );
        registry.register(
            "trimtab_traps",
            "Decisions that trapped, passed a limit or left their manifest",
            self.traps.clone(),
        );
        registry.register(
            "trimtab_writes",
            "Writes that were made",
            self.writes.clone(),
        );
        registry.register(
            "trimtab_skipped_writes",
            "Writes that were not sent, since they would have changed nothing",
            self.skipped.clone(),
        );
        registry.register(
            "trimtab_swaps",
            "Loads and swaps of a module",
            self.swaps.clone(),
        );
        registry.register(
            "trimtab_objects",
            "Objects that a module reconciles, and those that fail, are paused, are slowed or would change",
            self.objects.clone(),
        );
        registry.register(
            "trimtab_violations",
            "Violations that a module reports now, by rule",
            self.violations.clone(),
        );
        registry.register(
            "trimtab_canary_stopped",
            "Whether a canary has stopped itself",
            self.stopped.clone(),
        );
        registry.register(
            "trimtab_delete_budget_exceeded",
            "Whether a module's deletes wait for a release",
            self.budget_exceeded.clone(),
        );
        registry.register(
            "trimtab_shards",
            "Shards that this replica holds",
            self.shards.clone(),
        );
        registry.register(
            "trimtab_failing_watches",
            "Watches that are failing",
            self.outages.clone(),
        );
        registry.register(
            "trimtab_admission_reviews",
            "Requests that the webhook has reviewed, by result",
            self.admission.reviews.clone(),
        );
        registry.register(
            "trimtab_admission_review_seconds",
            "The time of a review, with its wait for a place",
            self.admission.seconds.clone(),
        );
        registry.register(
            "trimtab_admission_unanswered",
            "Requests that the webhook has left to their failurePolicy",
            self.admission.unanswered.clone(),
        );
        registry
    }

    pub fn reviews(&self) -> ReviewMetrics {
        self.admission.clone()
    }

    pub fn record_decision(&self, decision: &Decision, duration: Duration) {
        let labels = module_label(&decision.input.module.name);
        let has_trapped = decision.result.as_ref().is_err_and(|fault| fault.trap);
        self.seconds
            .get_or_create(&labels)
            .observe(duration.as_secs_f64());
        self.fuel.get_or_create(&labels).inc_by(decision.fuel);
        // Adding zero makes the series appear before the first trap.
        self.traps.get_or_create(&labels).inc_by(has_trapped.into());
    }

    pub fn record_report(&self, report: &Report) {
        let module = &report.decision.input.module.name;
        let result = ReconcileResult::of(report);
        let result_labels = module_labels(module, "result", result.label());
        self.reconciles.get_or_create(&result_labels).inc();

        let labels = module_label(module);
        let has_failed = result == ReconcileResult::Error;
        let writes = report.writes().count();
        let skipped = report
            .steps()
            .filter(|(step, outcome)| step.shown.is_some() && matches!(outcome, Outcome::Skipped))
            .count();
        self.errors.get_or_create(&labels).inc_by(has_failed.into());
        self.writes.get_or_create(&labels).inc_by(writes as u64);
        self.skipped.get_or_create(&labels).inc_by(skipped as u64);
    }

    pub fn record_swap(&self, module: &str, has_loaded: bool) {
        let result = if has_loaded { "success" } else { "error" };
        let labels = module_labels(module, "result", result);
        self.swaps.get_or_create(&labels).inc();
    }

    pub fn set_objects(&mut self, module: &str, stats: &ModuleStats) {
        let labels = module_labels(module, "name", module);
        self.depth.get_or_create(&labels).set(stats.queued as i64);

        for (state, count) in counts(stats) {
            let labels = module_labels(module, "state", state);
            self.objects.get_or_create(&labels).set(count as i64);
        }

        // A rule that has had a violation keeps its series, which goes back to zero.
        let rules = self.rules.entry(module.into()).or_default();
        for rule in stats.violations.keys() {
            if rules.len() < MAX_RULES {
                rules.insert(rule.clone());
            }
        }
        for rule in rules.iter() {
            let count = stats.violations.get(rule).copied().unwrap_or(0);
            let labels = module_labels(module, "rule", rule);
            self.violations.get_or_create(&labels).set(count as i64);
        }
    }

    /// Drops the series of a module that has no admission.
    pub fn forget(&mut self, module: &str) {
        let labels = module_label(module);
        self.seconds.remove(&labels);
        self.stopped.remove(&labels);
        self.budget_exceeded.remove(&labels);
        self.depth.remove(&module_labels(module, "name", module));
        for family in [
            &self.errors,
            &self.fuel,
            &self.traps,
            &self.writes,
            &self.skipped,
        ] {
            family.remove(&labels);
        }
        for result in ReconcileResult::ALL {
            let labels = module_labels(module, "result", result.label());
            self.reconciles.remove(&labels);
            self.swaps.remove(&labels);
        }
        for (state, _) in counts(&ModuleStats::default()) {
            self.objects.remove(&module_labels(module, "state", state));
        }
        for rule in self.rules.remove(module).unwrap_or_default() {
            self.violations
                .remove(&module_labels(module, "rule", &rule));
        }
    }

    pub fn set_stopped(&self, module: &str, is_stopped: bool) {
        let labels = module_label(module);
        self.stopped.get_or_create(&labels).set(is_stopped.into());
    }

    pub fn set_budget_exceeded(&self, module: &str, is_exceeded: bool) {
        let labels = module_label(module);
        self.budget_exceeded
            .get_or_create(&labels)
            .set(is_exceeded.into());
    }

    pub fn set_shards(&self, shards: usize) {
        let labels = vec![("name", MANAGER.into())];
        let is_leading = shards > 0;
        self.leading.get_or_create(&labels).set(is_leading.into());
        self.shards.set(shards as i64);
    }

    pub fn set_failing_watches(&self, count: usize) {
        self.outages.set(count as i64);
    }
}

/// How a reconcile ended, as controller-runtime counts it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReconcileResult {
    Success,
    Requeue,
    RequeueAfter,
    Error,
}

impl ReconcileResult {
    const ALL: [Self; 4] = [
        Self::Success,
        Self::Requeue,
        Self::RequeueAfter,
        Self::Error,
    ];

    fn of(report: &Report) -> Self {
        if report.is_stale() {
            return Self::Requeue;
        }
        let Ok(planned) = &report.decision.result else {
            return Self::Error;
        };
        if report.failures().next().is_some() {
            Self::Error
        } else if planned.requeue.is_some() {
            Self::RequeueAfter
        } else {
            Self::Success
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Requeue => "requeue",
            Self::RequeueAfter => "requeue_after",
            Self::Error => "error",
        }
    }
}
