use serde_json::{Value, json};

use super::*;

fn verdict(api_version: &str, kind: &str, spec: Value, status: Value) -> &'static str {
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
    match of(&object, true) {
        Health::Ready(_) => "ready",
        Health::Progressing(_) => "progressing",
        Health::Failed(_) => "failed",
        Health::Unknown(_) => "unknown",
    }
}

fn custom(status: Value) -> &'static str {
    verdict("x.dev/v1", "K", json!({"replicas": 2}), status)
}

/// Each is `TYPE=STATUS`, perhaps with `/REASON` and `@GENERATION`.
fn list(conditions: &str) -> Value {
    let one = |text: &str| {
        let (text, generation) = text.split_once('@').unwrap_or((text, ""));
        let (kind, rest) = text.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        json!({"type": kind, "status": status, "reason": reason, "observedGeneration": generation.parse::<i64>().ok()})
    };
    conditions.split(' ').map(one).collect()
}

#[test]
fn conditions_are_read_by_their_conventions() {
    for (conditions, expected) in [
        ("Ready=True", "ready"),
        ("Ready=True@1", "progressing"),
        ("Ready=Unknown", "progressing"),
        ("Ready=True Reconciling=True", "progressing"),
        ("Ready=True Stalled=True", "failed"),
        ("Ready=True@2 Stalled=True@1", "ready"),
        ("Ready=True Synced=False@2", "progressing"),
        ("Ready=True Synced=True@1", "progressing"),
        ("Ready=True CacheReady=False", "ready"),
        ("Ready=False/BackoffLimitExceeded", "failed"),
        ("Synced=True", "unknown"),
        ("x.dev/ResourceSynced=True", "ready"),
        ("NotReady=True", "progressing"),
        (
            "Available=True Progressing=True/NewReplicaSetAvailable",
            "ready",
        ),
        (
            "Available=True Progressing=True/ReplicaSetUpdated",
            "progressing",
        ),
        (
            "Available=True Progressing=False/RolloutAborted",
            "progressing",
        ),
        (
            "Available=True Progressing=False/ProgressDeadlineExceeded",
            "failed",
        ),
        ("Available=True ConfigDegraded=True", "progressing"),
        ("Available=True UpdateAvailable=False", "ready"),
        ("Available=True PodsNotReady=False", "ready"),
        ("Accepted=True Programmed=False", "progressing"),
        ("Accepted=True Programmed=True", "ready"),
        ("Complete=True/JobFailed", "progressing"),
        ("DatabaseReady=True", "unknown"),
        ("DatabaseReady=True CacheReady=True", "ready"),
        ("Sparkling=True", "unknown"),
    ] {
        let status = json!({"conditions": list(conditions)});
        assert_eq!(custom(status), expected, "{conditions}");
    }
}

#[test]
fn the_rest_of_a_status_counts_too() {
    let ready = list("Ready=True");
    for (status, expected) in [
        (json!(null), "progressing"),
        (json!({"observedGeneration": 2, "pages": 1}), "unknown"),
        (
            json!({"observedGeneration": "1", "conditions": ready}),
            "progressing",
        ),
        (
            json!({"observedGeneration": "2", "conditions": ready}),
            "ready",
        ),
        (
            json!({"observedGeneration": 7, "conditions": ready}),
            "progressing",
        ),
        (
            json!({"readyReplicas": 1, "conditions": ready}),
            "progressing",
        ),
        (
            json!({"phase": "Degraded", "conditions": ready}),
            "progressing",
        ),
        (json!({"phase": "Sparkly", "conditions": ready}), "ready"),
        (json!({"phase": "Sparkly"}), "unknown"),
        (json!({"phase": "Failed"}), "failed"),
        (json!({"phase": "Running"}), "ready"),
        (
            json!({"phase": "Running", "startedAt": "2026-01-01T00:00:00Z"}),
            "progressing",
        ),
        (
            json!({"phase": "ApplyingChanges", "health": "green"}),
            "progressing",
        ),
        (json!({"readyToUse": true}), "ready"),
        (
            json!({"parents": [{"conditions": list("Accepted=True@2")}]}),
            "ready",
        ),
        (
            json!({"parents": [{"conditions": list("Accepted=True@1")}]}),
            "progressing",
        ),
        (
            json!({"parents": [{"conditions": list("Accepted=True ResolvedRefs=False")}]}),
            "progressing",
        ),
    ] {
        assert_eq!(custom(status.clone()), expected, "{status}");
    }
}

#[test]
fn a_kind_that_has_no_status_is_ready_until_it_is_being_deleted() {
    let mut object = json!({"apiVersion": "x.dev/v1", "kind": "K", "metadata": {"generation": 2}});
    assert!(of(&object, false).is_ready());
    object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert!(!of(&object, false).is_ready());
}

#[test]
fn kubernetes_own_kinds_are_ready_by_their_own_rules() {
    let pods = |available: i64| json!({"observedGeneration": 2, "replicas": 1, "availableReplicas": available});
    let crashing =
        json!({"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    let api = "apiregistration.k8s.io/v1";
    for (api_version, kind, status, expected) in [
        ("v1", "ConfigMap", json!(null), "ready"),
        (
            "scheduling.k8s.io/v1",
            "PriorityClass",
            json!(null),
            "ready",
        ),
        (
            "gateway.networking.k8s.io/v1",
            "Gateway",
            json!(null),
            "progressing",
        ),
        (api, "APIService", json!(null), "progressing"),
        (
            api,
            "APIService",
            json!({"conditions": list("Available=False")}),
            "progressing",
        ),
        (
            api,
            "APIService",
            json!({"conditions": list("Available=True")}),
            "ready",
        ),
        ("apps/v1", "ReplicaSet", pods(0), "progressing"),
        ("apps/v1", "ReplicaSet", pods(1), "ready"),
        ("v1", "Pod", json!({"phase": "Running"}), "progressing"),
        ("v1", "Pod", json!({"phase": "Succeeded"}), "ready"),
        ("v1", "Pod", json!({"phase": "Failed"}), "failed"),
        ("v1", "Pod", crashing, "failed"),
    ] {
        let found = verdict(api_version, kind, json!({}), status.clone());
        assert_eq!(found, expected, "{kind} {status}");
    }
}

#[test]
fn a_route_is_not_held_up_by_a_parent_that_it_has_left() {
    let parent = |section: &str, conditions: &str| json!({"parentRef": {"name": "g", "sectionName": section}, "conditions": list(conditions)});
    let status =
        json!({"parents": [parent("old", "Accepted=False@1"), parent("new", "Accepted=True@2")]});
    for (sections, expected) in [(&["new"][..], "ready"), (&["old", "new"], "progressing")] {
        let parents = Vec::from_iter(
            sections
                .iter()
                .map(|own| json!({"name": "g", "sectionName": own})),
        );
        let spec = json!({"parentRefs": parents});
        assert_eq!(verdict("x.dev/v1", "K", spec, status.clone()), expected);
    }
}

#[test]
fn an_autoscaler_is_ready_unless_it_cannot_scale() {
    for (conditions, expected) in [
        ("AbleToScale=False/FailedGetScale", "progressing"),
        ("AbleToScale=True ScalingLimited=True", "ready"),
    ] {
        let status = json!({"conditions": list(conditions)});
        let found = verdict(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            json!({}),
            status,
        );
        assert_eq!(found, expected, "{conditions}");
    }
}
