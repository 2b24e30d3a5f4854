//! Alert rules for the Prometheus operator, and the PodMonitor that gets them their metrics.

use serde_json::{Value, json};

use crate::object::{NAME, labels, new_object};

const API_VERSION: &str = "monitoring.coreos.com/v1";

struct Alert {
    name: &'static str,
    /// `NAMESPACE` stands for the matcher of the host's namespace, and `MODULES` for that of its ReconcileModules.
    expression: &'static str,
    lasting: &'static str,
    severity: &'static str,
    summary: &'static str,
    description: &'static str,
}

const ALERTS: [Alert; 6] = [
    Alert {
        name: "TrimtabDown",
        expression: "absent(trimtab_shards{NAMESPACE} > 0)",
        lasting: "10m",
        severity: "critical",
        summary: "No replica of Trimtab is reconciling.",
        description: "No replica that holds a shard is scraped. Look at the host's Pods.",
    },
    Alert {
        name: "TrimtabWatchFailing",
        expression: "max by (namespace, pod) (trimtab_failing_watches{NAMESPACE}) > 0",
        lasting: "5m",
        severity: "critical",
        summary: "A watch is dead, so modules miss edits.",
        description: "The log of {{ $labels.pod }} names the kind and the cause.",
    },
    Alert {
        name: "TrimtabObjectsFailing",
        expression: r#"sum by (namespace, controller) (trimtab_objects{MODULES, state="failing"}) > 0"#,
        lasting: "15m",
        severity: "warning",
        summary: "A module's decisions or writes keep failing.",
        description: "`kubectl describe rmod {{ $labels.controller }}` names an object and the cause.",
    },
    Alert {
        name: "TrimtabFight",
        expression: r#"sum by (namespace, controller) (trimtab_objects{MODULES, state="slowed"}) > 0"#,
        lasting: "10m",
        severity: "warning",
        summary: "A module keeps rewriting an object.",
        description: "`kubectl describe rmod {{ $labels.controller }}` names the field and the other manager.",
    },
    Alert {
        name: "TrimtabDeletesWaiting",
        expression: "max by (namespace, controller) (trimtab_delete_budget_exceeded{MODULES}) > 0",
        lasting: "1m",
        severity: "warning",
        summary: "A module's deletes wait for a release.",
        description: "`kubectl describe rmod {{ $labels.controller }}` lists the deletes, and how to release them.",
    },
    Alert {
        name: "TrimtabCanaryStopped",
        expression: "max by (namespace, controller) (trimtab_canary_stopped{MODULES}) > 0",
        lasting: "1m",
        severity: "warning",
        summary: "A canary has stopped itself, and handed its objects back.",
        description: "`kubectl describe rmod {{ $labels.controller }}` says what failed.",
    },
];

pub fn objects(namespace: &str) -> [Value; 2] {
    let mut monitor = new_object(API_VERSION, "PodMonitor", Some(namespace), NAME);
    monitor["spec"] = json!({
        "selector": {"matchLabels": labels()},
        "podMetricsEndpoints": [{"port": "admin"}],
    });

    let rules: Vec<_> = ALERTS.iter().map(|alert| alert.rule(namespace)).collect();
    let mut rule = new_object(API_VERSION, "PrometheusRule", Some(namespace), NAME);
    rule["spec"] = json!({"groups": [{"name": NAME, "rules": rules}]});
    [monitor, rule]
}

impl Alert {
    fn rule(&self, namespace: &str) -> Value {
        let matcher = format!("namespace={}", json!(namespace));
        // A team's module is the team's to look after, and must not page the platform's people.
        let expression = self
            .expression
            .replace("MODULES", r#"NAMESPACE, controller!~".*_.*""#);
        json!({
            "alert": self.name,
            "expr": expression.replace("NAMESPACE", &matcher),
            "for": self.lasting,
            "labels": {"severity": self.severity, "namespace": namespace},
            "annotations": {"summary": self.summary, "description": self.description},
        })
    }
}
