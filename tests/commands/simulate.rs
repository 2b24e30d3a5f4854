use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, condition, example};

use crate::{NOW, act, item, on_example, unruly};

#[test]
fn every_example_settles_and_its_dump_reads_back_settled() {
    for entry in std::fs::read_dir(example(""))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().join("module.yaml").exists())
    {
        let name = entry.file_name().into_string().unwrap();
        let module = example(&format!("{name}/module.yaml"));
        let settled = on_example("simulate", &name)
            .args(["-o", "json"])
            .run()
            .exits(0)
            .json();
        assert_eq!(
            (&settled["apiVersion"], &settled["kind"]),
            (&json!("v1"), &json!("List"))
        );
        let dump = on_example("simulate", &name)
            .args(["-o", "yaml"])
            .run()
            .exits(0)
            .stdout;
        let again =
            |command| Trimtab::new([command, "--now", NOW, "-f", "-", "-m", &module]).stdin(&dump);
        again("plan").run().exits(0).prints("No changes");
        assert_eq!(
            again("simulate").args(["-o", "json"]).run().exits(0).json(),
            settled,
            "{name}"
        );
    }
}

#[test]
fn the_stand_ins_decide_whether_a_version_appears() {
    for (workloads, version) in [
        ("succeed", "4.18.0"),
        ("hold", "4.17.0"),
        ("fail", "4.17.0"),
        ("frozen", "4.17.0"),
    ] {
        let list = on_example("simulate", "version-annotation")
            .args(["-o", "json", "--workloads", workloads])
            .run();
        let deployment = item(&list.exits(0).json(), "Deployment", "controller");
        assert_eq!(
            deployment["metadata"]["annotations"]["release.openshift.io/version"], version,
            "{workloads}"
        );
    }
}

#[test]
fn a_failed_job_ends_its_lane() {
    let list = on_example("simulate", "deployed-flag")
        .args(["-o", "json", "--workloads", "fail"])
        .run()
        .json();
    let owner = item(&list, "OpenStackDataPlaneDeployment", "update");
    assert_eq!(
        (
            &condition(&owner, "Ready")["reason"],
            &owner["status"]["deployed"]
        ),
        (&json!("JobFailed"), &Value::Null)
    );
    assert_eq!(
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["kind"] == "Job")
            .count(),
        1
    );
}

#[test]
fn a_loop_is_named_and_is_a_finding() {
    unruly(
        &Scratch::default(),
        "simulate",
        &[act("flip"), act("behave")],
    )
    .args(["--max-steps", "40"])
    .run()
    .exits(1)
    .prints("A loop")
    .logs("it does not settle: unruly keeps sending patch ConfigMap default/flip (data.result)\n");
}

#[test]
fn the_clock_follows_a_requeue_as_far_as_the_horizon() {
    let result = |horizon| {
        let list = unruly(&Scratch::default(), "simulate", &[act("later")])
            .args(["-o", "json", "--horizon", horizon])
            .run();
        item(&list.exits(0).json(), "ConfigMap", "later")["data"]["result"].clone()
    };
    assert_eq!([result("59s"), result("61s")], [Value::Null, json!("done")]);
}

#[test]
fn what_ends_badly_or_is_missing_is_pointed_out() {
    let failed = on_example("simulate", "deployed-flag")
        .args(["--workloads", "fail"])
        .run()
        .exits(0);
    failed.logs("OpenStackDataPlaneDeployment openstack/update ends with a failing condition: Ready is False: JobFailed");
    assert!(
        !on_example("simulate", "deployed-flag")
            .run()
            .stderr
            .contains("failing")
    );

    for command in ["plan", "simulate"] {
        let named = on_example(command, "version-annotation")
            .args(["--set", "names=[node, typo]"])
            .run();
        let log = named.exits(0).logs("StatefulSet typo is missing").stderr;
        assert!(!log.contains("node is missing"));
    }
}
