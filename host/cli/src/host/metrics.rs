//! Prometheus metrics, under controller-runtime's names where they fit. A module is a `controller`.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use trimtab_engine::{Census, Decision, Outcome, Report};

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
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
    shards: Gauge,
    outages: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0001, 4.0, 9))
            }),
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
            shards: Gauge::default(),
            outages: Gauge::default(),
        }
    }
}

fn of(module: &str) -> Labels {
    vec![("controller", module.into())]
}

fn with(module: &str, name: &'static str, value: &str) -> Labels {
    vec![("controller", module.into()), (name, value.into())]
}

impl Metrics {
    pub fn registry(&self) -> Registry {
        let mut all = Registry::default();
        all.register(
            "controller_runtime_reconcile",
            "Decisions, by how their plans ended",
            self.reconciles.clone(),
        );
        all.register(
            "controller_runtime_reconcile_errors",
            "Decisions or plans that failed",
            self.errors.clone(),
        );
        all.register(
            "controller_runtime_reconcile_time_seconds",
            "The time of a decision, without its writes",
            self.seconds.clone(),
        );
        all.register(
            "workqueue_depth",
            "Objects that wait for a decision",
            self.depth.clone(),
        );
        all.register(
            "leader_election_master_status",
            "Whether this replica holds a shard",
            self.leading.clone(),
        );
        all.register(
            "trimtab_fuel",
            "Fuel that decisions burnt",
            self.fuel.clone(),
        );
        all.register(
            "trimtab_traps",
            "Decisions that trapped, passed a limit or left their manifest",
            self.traps.clone(),
        );
        all.register(
            "trimtab_writes",
            "Writes that were made",
            self.writes.clone(),
        );
        all.register(
            "trimtab_skipped_writes",
            "Writes that were not sent, since they would have changed nothing",
            self.skipped.clone(),
        );
        all.register(
            "trimtab_swaps",
            "Loads and swaps of a module",
            self.swaps.clone(),
        );
        all.register(
            "trimtab_objects",
            "Objects that a module reconciles, and those that fail, are slowed or would change",
            self.objects.clone(),
        );
        all.register(
            "trimtab_shards",
            "Shards that this replica holds",
            self.shards.clone(),
        );
        all.register(
            "trimtab_failing_watches",
            "Watches that are failing",
            self.outages.clone(),
        );
        all
    }

    pub fn decided(&self, decision: &Decision, took: Duration) {
        let labels = of(&decision.input.module.name);
        self.seconds
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
        self.fuel.get_or_create(&labels).inc_by(decision.fuel);
        self.traps.get_or_create(&labels).inc_by(
            decision
                .result
                .as_ref()
                .is_err_and(|fault| fault.trap)
                .into(),
        );
    }

    pub fn finished(&self, report: &Report) {
        let (module, labels) = (
            &report.decision.input.module.name,
            of(&report.decision.input.module.name),
        );
        let result = match &report.decision.result {
            _ if report.is_stale() => "requeue",
            Ok(planned) if report.failures().next().is_none() => {
                planned.requeue.map_or("success", |_| "requeue_after")
            }
            _ => "error",
        };
        self.reconciles
            .get_or_create(&with(module, "result", result))
            .inc();
        self.errors
            .get_or_create(&labels)
            .inc_by((result == "error").into());
        self.writes
            .get_or_create(&labels)
            .inc_by(report.writes().count() as u64);
        let skipped = report
            .steps()
            .filter(|(step, outcome)| step.shown.is_some() && matches!(outcome, Outcome::Skipped));
        self.skipped
            .get_or_create(&labels)
            .inc_by(skipped.count() as u64);
    }

    pub fn swapped(&self, module: &str, loaded: bool) {
        self.swaps
            .get_or_create(&with(
                module,
                "result",
                if loaded { "success" } else { "error" },
            ))
            .inc();
    }

    pub fn count(&self, module: &str, census: &Census) {
        self.depth
            .get_or_create(&with(module, "name", module))
            .set(census.queued as i64);
        let counts = [
            ("all", census.objects),
            ("failing", census.failing.len()),
            ("slowed", census.slowed.len()),
            ("would_change", census.would_change.len()),
        ];
        for (state, count) in counts {
            self.objects
                .get_or_create(&with(module, "state", state))
                .set(count as i64);
        }
    }

    pub fn holding(&self, shards: usize, outages: usize) {
        self.leading
            .get_or_create(&vec![("name", super::MANAGER.into())])
            .set((shards > 0).into());
        self.shards.set(shards as i64);
        self.outages.set(outages as i64);
    }
}
