//! `explain --live`.

use serde_json::json;
use trimtab_testkit::{Installed, Live, Trimtab, World, eventually, site};

use crate::{act, merged, unruly};

#[test]
fn the_responsible_replica_explains_to_those_who_may_ask() {
    let Some(live) = Live::alone() else { return };
    let (installed, spec) = unruly(live);
    let (replicas, live) = (
        [(); 2].map(|()| installed.start(&["--shards=2"])),
        &installed.live,
    );
    installed.apply("m", &merged(&spec, json!({"selector": "!off"})));
    installed.until("m", |own| own["status"]["replicas"][1].is_object());
    eventually("the shards are shared", || {
        replicas
            .iter()
            .all(|own| own.metric("trimtab_shards") == 1.0)
    });
    live.kubectl(
        &[
            "create",
            "secret",
            "generic",
            "source",
            "--from-literal=password=hunter2hunter2",
        ],
        "",
    );
    for (name, asked) in [("a", "behave"), ("b", "leak"), ("c", "none")] {
        act(live, name, asked);
    }
    live.kubectl(&["label", "configmap/c", "off=yes"], "");
    eventually("it has written", || {
        ["a", "b"]
            .iter()
            .all(|name| live.get(&format!("ConfigMap/{name}"))["data"]["result"].is_string())
    });

    let (explain, saved) = (
        |object| live.trimtab(&["explain", "--live", object]),
        live.scratch().path("saved"),
    );
    explain("cm/a")
        .args(["--save", &saved])
        .run()
        .exits(0)
        .prints("as asked")
        .prints("+ data.result: \"done\"");
    Trimtab::new(["replay", &saved, "-m", &live.scratch().module("unruly")])
        .run()
        .exits(0)
        .prints("gave the same bytes.");
    let secret = explain("cm/b")
        .args(["-o", "json"])
        .run()
        .exits(0)
        .prints("copying");
    assert!(!secret.stdout.contains("aHVudGVyMmh1bnRlcjI") && !secret.stdout.contains("hunter2"));
    explain("cm/c")
        .run()
        .exits(0)
        .prints("No module reconciles")
        .prints("selects !off, which its labels do not match");
    explain("sa/default")
        .run()
        .exits(0)
        .prints("reconciles ConfigMap, not ServiceAccount");

    live.act_as(&["readers"]);
    live.kubectl(
        &[
            "create",
            "rolebinding",
            "view",
            "--clusterrole=view",
            "--group=readers",
        ],
        "",
    );
    explain("cm/a")
        .run()
        .exits(2)
        .logs("trimtab-explain")
        .logs("forbidden");
    live.kubectl(
        &[
            "create",
            "clusterrolebinding",
            "ask",
            "--clusterrole=trimtab-explain",
            "--group=readers",
        ],
        "",
    );
    eventually("the role counts", || {
        explain("cm/a").run().stdout.contains("as asked")
    });
    assert_eq!(live.kubectl(&["get", "explanations", "-o", "name"], ""), "");
}

#[test]
fn a_secret_in_a_config_or_an_annotation_is_never_shown() {
    let Some(mut live) = Live::alone() else {
        return;
    };
    let mut fields = json!({"stringData": {"password": "correct-horse"}});
    fields["metadata"] = json!({"annotations": {"tool.example/dsn": "db://u:correct-horse@h"}});
    let spec = site::gate(&[site::template("v1", "Secret", fields)]);
    let module = site::module(&live, "gate", &spec);
    live.create(&site::site("a", json!({})));

    let installed = Installed::confined(live, &["-m", &module, "-f", &site::definition()]);
    let live = &installed.live;
    let journal = live.scratch().path("journal");
    let _replica = installed.start(&["--journal", &journal]);
    installed.apply("gate", &spec);
    eventually("it is applied", || {
        site::verdict(live, "a") == site::APPLIED
    });

    let print = |args: &[&str]| live.trimtab(args).run().exits(0).stdout;
    let mut recorded = String::new();
    for file in std::fs::read_dir(&journal).unwrap().flatten() {
        recorded += &std::fs::read_to_string(file.path()).unwrap_or_default();
    }
    for text in [
        recorded,
        print(&["explain", "--live", "site/a", "-o", "json"]),
        print(&["snapshot", "-m", &module]),
    ] {
        assert!(text.contains("tool.example/dsn"), "{text}");
        assert!(!text.contains("correct-horse"), "{text}");
        assert!(!text.contains("Y29ycmVjdC1ob3JzZ"), "{text}");
    }
}
