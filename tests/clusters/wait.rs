use serde_json::json;
use trimtab_testkit::{Fate, Live, World, eventually};

#[test]
fn it_follows_a_rollout_by_watching() {
    let Some(mut live) = Live::new() else { return };
    live.kubectl(&["create", "deployment", "web", "--image=app:1"], "");
    let mut wait = live.trimtab(&["wait", "deploy/web"]).spawn();
    eventually("it shows progress", || {
        wait.log().contains("0 of 1 Pods are available")
    });
    live.trimtab(&["wait", "deployments.apps/web", "--timeout", "0"])
        .run()
        .exits(1)
        .logs("timed out after 0s: 0 of 1 Pods");
    live.progress(Fate::Succeed);
    eventually("it ends", || wait.ended().is_some());
    assert!(
        wait.ended() == Some(0) && wait.log().ends_with("/web: generation 1 is rolled out\n"),
        "{}",
        wait.log()
    );
    live.trimtab(&[
        "wait",
        "Deployment/web",
        "--for",
        "condition=Available",
        "--timeout",
        "0",
    ])
    .run()
    .exits(0);

    live.patch("Deployment/web", json!({"spec": {"replicas": 2}}));
    let mut wait = live.trimtab(&["wait", "deployment/web"]).spawn();
    eventually("it waits", || wait.log().contains("/web: "));
    live.delete("Deployment/web");
    eventually("it ends", || wait.ended().is_some());
    assert!(wait.ended() == Some(1) && wait.log().contains("it was deleted"));
}

#[test]
fn what_cannot_be_waited_for_is_a_quick_error() {
    let Some(live) = Live::new() else { return };
    let wait = |args: &[&str]| live.trimtab(&["wait"]).args(args).run();
    wait(&["deployment/none"])
        .exits(1)
        .logs("it does not exist");
    wait(&["deploymnt/web"])
        .exits(2)
        .logs("did you mean `Deployment`?");
    wait(&["web"]).exits(2).logs("is not KIND/NAME");
    wait(&["deployment/web", "--for", "done"])
        .exits(2)
        .logs("condition=TYPE");
}
