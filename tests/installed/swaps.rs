//! Modules are swapped, shadowed and suspended while the host runs.

use serde_json::{Value, json};
use trimtab_testkit::{Live, World, condition, eventually};

use crate::{act, assert_ready, await_router, echo, gate, ingress, merged, run_routers, unruly};

/// The same component with a custom section, so that it has another digest.
fn twin(path: &str) -> Vec<u8> {
    [std::fs::read(path).unwrap(), b"\0\x02\x01x".into()].concat()
}

#[test]
fn a_hundred_swaps_lose_no_edit_and_keep_no_memory() {
    let Some(live) = Live::new() else { return };
    let (installed, first) = unruly(live);
    let (replica, live) = (installed.start(&[]), &installed.live);
    let other = live
        .scratch()
        .file("twin.wasm", twin(&live.scratch().module("unruly")));
    let specs = [
        merged(&first, json!({"source": installed.store("twin", &other)})),
        first,
    ];
    act(live, "a", "echo");
    let mut digest = installed.apply("m", &specs[1])["status"]["digest"].take();
    let mut memory = Vec::new();
    std::thread::scope(|scope| {
        let swaps = scope.spawn(|| {
            for count in 0..100 {
                let new = installed.apply("m", &specs[count % 2])["status"]["digest"].take();
                assert_ne!(std::mem::replace(&mut digest, new), digest);
                memory.push(replica.host.memory("RssAnon"));
            }
        });
        (0..)
            .take_while(|_| !swaps.is_finished())
            .for_each(|count| echo(live, "a", &count.to_string()));
    });
    assert_eq!(replica.metric("trimtab_swaps_total"), 101.0);
    // A component that was kept would add more than 1 MiB each time.
    let [early, late] = [&memory[20..30], &memory[90..]].map(|part| *part.iter().min().unwrap());
    assert!(late < early + 20 * 1024, "{memory:?}");
}

#[test]
fn a_module_that_does_not_load_leaves_the_old_one_running_even_after_a_restart() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = unruly(live);
    let (replica, live) = (installed.start(&[]), &installed.live);
    act(live, "a", "echo");
    let digest = installed.apply("m", &spec)["status"]["digest"].take();
    let junk = installed.store("junk", &live.scratch().file("junk", [0xff; 9]));
    for (change, reason, message) in [
        (
            json!({"source": "configmap://none/x"}),
            "FetchFailed",
            "does not exist",
        ),
        (json!({"config": {"colour": 1}}), "LoadFailed", "colour"),
        (
            json!({"source": junk}),
            "LoadFailed",
            "not a WebAssembly component",
        ),
    ] {
        let refused = installed.apply("m", &merged(&spec, change));
        assert_ready(&refused, reason, message);
        assert_eq!(refused["status"]["digest"], digest);
    }
    assert!(
        live.kubectl(&["describe", "rmod", &installed.name("m")], "")
            .contains("not a WebAssembly component")
    );
    echo(live, "a", "before");
    assert_eq!(replica.host.terminate(), Some(0));
    let _replica = installed.start(&[]);
    echo(live, "a", "after");
}

#[test]
fn a_shadow_reports_what_it_would_change_and_a_suspended_module_rests() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = gate(live);
    let (_replica, live) = (installed.start(&[]), &installed.live);
    run_routers(&installed, &spec);
    let shadow = merged(
        &spec,
        json!({"mode": "shadow", "replaces": installed.name("routers")}),
    );
    assert_ready(&installed.apply("next", &shadow), "Shadowing", "");
    assert_eq!(
        installed.until("next", |own| own["status"]["objects"] == 1)["status"]["wouldChange"],
        0
    );

    let candidate: Value = shadow
        .to_string()
        .replace("4.18.0", "4.19.0")
        .parse()
        .unwrap();
    installed.apply("next", &candidate);
    let changes =
        installed.until("next", |own| own["status"]["wouldChange"] == 1)["status"]["changes"]
            .to_string();
    assert!(
        changes.contains("apply DaemonSet") && !changes.contains("apply Service"),
        "{changes}"
    );
    assert_eq!(live.get("DaemonSet/router-a")["metadata"]["generation"], 1);

    assert_ready(
        &installed.apply("routers", &merged(&spec, json!({"suspend": true}))),
        "Suspended",
        "",
    );
    ingress(live, "b", "two.example");
    installed.until("next", |own| own["status"]["wouldChange"] == 2);
    assert_eq!(live.get("DaemonSet/router-b"), Value::Null);
    installed.apply("routers", &spec);
    await_router(live, "b", "two.example");
}

#[test]
fn a_watched_file_is_swapped_unless_it_is_broken() {
    let Some(live) = Live::new() else { return };
    let path = live.scratch().file(
        "policy.wasm",
        trimtab_bundled::get("version-annotation").unwrap(),
    );
    act(&live, "a", "echo");
    let host = live.trimtab(&["run", "--watch", "-m", &path]).spawn();
    host.await_log("it runs version-annotation");
    std::fs::copy(live.scratch().module("unruly"), &path).unwrap();
    echo(&live, "a", "swapped");
    std::fs::write(&path, "half a file").unwrap();
    host.await_log("the modules stay as they are");
    echo(&live, "a", "still");
}

#[test]
fn a_spinning_module_does_not_starve_a_healthy_one() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = unruly(live);
    let (replica, live) = (installed.start(&[]), &installed.live);
    let map = |index| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("s{index}"), "labels": {"spin": ""}}, "data": {"act": "loop"}});
    live.kubectl(
        &["create", "-f", "-"],
        &String::from_iter((0..200).map(|index| map(index).to_string())),
    );
    installed.apply("spinner", &merged(&spec, json!({"selector": "spin"})));
    installed.apply("healthy", &merged(&spec, json!({"selector": "!spin"})));
    act(live, "a", "echo");
    (0..3).for_each(|count| echo(live, "a", &count.to_string()));
    let failing = installed.until("spinner", |own| {
        condition(own, "Degraded")["status"] == "True"
    });
    assert!(
        failing["status"]["lastError"]
            .as_str()
            .unwrap()
            .contains("ran out of fuel")
    );
    assert!(
        (1.0..200.0).contains(&replica.metric("trimtab_traps_total")),
        "the spinner has not had its first round"
    );
}

#[test]
fn a_fight_is_slowed_and_names_the_field_and_the_other_manager() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = unruly(live);
    let (replica, live) = (installed.start(&[]), &installed.live);
    installed.apply("m", &spec);
    act(live, "a", "fight");
    eventually("it is slowed", || {
        live.kubectl(
            &[
                "patch",
                "configmap/a",
                "--field-manager=rival",
                "-p",
                r#"{"data":{"result":"theirs"}}"#,
            ],
            "",
        );
        replica.host.log().contains("it is slowed")
    });
    let slowed = installed.until("m", |own| {
        condition(own, "Degraded")["reason"] == "Rewriting"
    });
    let message = condition(&slowed, "Degraded")["message"].as_str().unwrap();
    assert!(
        message.contains("data.result") && message.contains("rival"),
        "{message}"
    );
}
