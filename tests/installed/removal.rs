//! Removing a module leaves its objects, and strands no finalizer.

use serde_json::{Value, json};
use trimtab_testkit::{Installed, Live, Replica, World, eventually};

use crate::{act, assert_ready, bind, unruly};

fn holding(live: Live) -> (Installed, Replica) {
    let (installed, spec) = unruly(live);
    let replica = installed.start(&[]);
    act(&installed.live, "a", "hold");
    installed.apply("m", &spec);
    eventually("it holds", || {
        installed.live.get("ConfigMap/note").is_object()
    });
    (installed, replica)
}

#[test]
fn a_removal_lists_what_is_held_and_then_cleans_up_or_releases() {
    for (way, note_stays) in [("cleanUp", false), ("release", true)] {
        let Some((installed, _replica)) = Live::new().map(holding) else {
            return;
        };
        let (live, name) = (&installed.live, installed.name("m"));
        live.kubectl(&["delete", "rmod", &name, "--wait=false"], "");
        let waiting = installed.until("m", |own| own["status"]["heldCount"] == 1);
        assert_ready(&waiting, "HoldingObjects", "spec.onRemoval");
        assert_eq!(
            waiting["status"]["held"],
            json!([format!("ConfigMap {}/a", live.namespace())])
        );

        live.kubectl(
            &[
                "patch",
                "rmod",
                &name,
                "--type=merge",
                "-p",
                &json!({"spec": {"onRemoval": way}}).to_string(),
            ],
            "",
        );
        installed.until("m", Value::is_null);
        let map = live.get("ConfigMap/a");
        assert!(map.is_object() && map["metadata"]["finalizers"].is_null());
        assert_eq!(live.get("ConfigMap/note").is_object(), note_stays);
    }
}

#[test]
fn a_swap_that_would_strand_a_finalizer_is_refused() {
    let Some((installed, _replica)) = Live::new().map(holding) else {
        return;
    };
    let live = &installed.live;
    bind(live, "--clusterrole=edit", "trimtab");
    let other = json!({"source": "builtin:version-annotation"});
    assert_ready(
        &installed.apply("m", &other),
        "WouldStrand",
        "unruly.test/hold",
    );
}
