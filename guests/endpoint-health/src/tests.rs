use trimtab_sdk::fake::Fake;
use trimtab_sdk::prelude::*;

use super::*;

const URL: &str = "https://oauth.example/healthz";

fn start(mut config: Value) -> (Fake, Ref) {
    config["operator"] = json!({"apiVersion": "x.dev/v1", "kind": "Op", "name": "cluster"});
    config["url"] = "https://${spec.host}/healthz".into();
    let mut cluster = Fake::new(describe, reconcile, config);
    let operator = cluster.put(json!({"apiVersion": "x.dev/v1", "kind": "Op", "metadata": {"name": "cluster"},
        "spec": {"host": "oauth.example"}, "status": {"conditions": [{"type": "Available", "status": "True"}]}}));
    (cluster, operator)
}

#[test]
fn each_result_has_its_condition_and_a_pending_one_changes_nothing() {
    let (mut cluster, operator) = start(json!({}));
    let replied = |status| Observation::Replied {
        status,
        body: b"private".into(),
        truncated: false,
    };
    for (observation, status, reason) in [
        (replied(200), "True", "Reachable"),
        (Observation::Pending, "True", "Reachable"),
        (replied(503), "False", "BadStatus"),
        (
            Observation::Failed("refused".into()),
            "False",
            "Unreachable",
        ),
        (Observation::Unavailable, "Unknown", "NotProbed"),
    ] {
        cluster.observe(URL, observation);
        cluster.settle();
        let object = cluster.object(&operator);
        let condition = object.condition("EndpointAvailable").unwrap();
        assert_eq!(
            (&condition["status"], &condition["reason"]),
            (&json!(status), &json!(reason))
        );
        assert!(
            object.is("Available")
                && object.observed_generation().is_none()
                && !object.to_string().contains("private")
        );
    }
    assert_eq!(cluster.events().len(), 4);
}

#[test]
fn it_probes_only_a_managed_operand_and_only_with_its_ca() {
    let (mut cluster, operator) =
        start(json!({"caFrom": {"namespace": "ns", "name": "ca", "key": "ca.crt"}}));
    let probes = |cluster: &Fake| cluster.decide(&operator).unwrap().probes();
    assert!(
        probes(&cluster).is_empty()
            && cluster
                .reason(&operator)
                .contains("ConfigMap ca is missing")
    );
    cluster.put(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca", "namespace": "ns"}, "data": {"ca.crt": "PEM"}}));
    assert_eq!(probes(&cluster), [Probe::new(URL).trusting(Some("PEM"))]);
    for state in ["Unmanaged", "Removed"] {
        cluster.patch(&operator, json!({"spec": {"managementState": state}}));
        assert!(probes(&cluster).is_empty());
    }
}
