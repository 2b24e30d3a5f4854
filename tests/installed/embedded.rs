//! The host inside another program: `host/runtime/examples/embed.rs`.

use std::process::Command;

use serde_json::json;
use trimtab_testkit::{Fate, Host, Live, World, eventually, profile};

#[test]
fn the_example_runs_a_module_and_stops_at_an_interrupt() {
    let Some(mut live) = Live::new() else {
        return;
    };
    let labels = json!({"app": "web"});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": "web",
            "annotations": {"release.openshift.io/desired-version": "4.19"},
        },
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "web", "image": "web:1"}]},
            },
        },
    });
    live.create(&deployment.to_string());
    live.progress(Fate::Succeed);

    let example = profile().join("examples/embed");
    assert!(
        example.exists(),
        "`make test` builds the example; with a filter, add --examples"
    );
    let mut command = Command::new(example);
    command
        .arg(live.namespace())
        .env_clear()
        .env("KUBECONFIG", live.kubeconfig());
    let mut program = Host::spawn(&mut command);

    eventually("the version is reported", || {
        let deployment = live.get("Deployment/web");
        deployment["metadata"]["annotations"]["release.openshift.io/version"] == "4.19"
    });
    program.signal("INT");
    eventually("it has stopped", || program.ended().is_some());
    assert_eq!(program.ended(), Some(0));
}
