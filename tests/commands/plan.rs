use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, documents, example, site};

use crate::{NOW, act, on_example, unruly};

#[test]
fn json_has_the_shape_of_the_contract() {
    let plan = on_example("plan", "version-annotation")
        .args(["-o", "json"])
        .run()
        .exits(0)
        .json();
    assert_eq!(plan["apiVersion"], "trimtab.dev/v1");
    let [set, deployment] = &plan["decisions"].as_array().unwrap()[..] else {
        panic!("{plan}")
    };
    assert_eq!(
        (&set["module"], &set["error"], &set["reason"]),
        (
            &json!("version-annotation"),
            &Value::Null,
            &json!("version 4.18.0 is rolled out")
        )
    );
    assert_eq!(
        set["object"],
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "namespace": "csi", "name": "node"})
    );
    let contract = [
        "verb",
        "apiVersion",
        "kind",
        "namespace",
        "name",
        "subresource",
        "body",
    ];
    let body = json!({"metadata": {"annotations": {"release.openshift.io/version": "4.18.0"}}});
    assert_eq!(
        json!(contract.map(|field| set["actions"][0].get(field).unwrap())),
        json!(["patch", "apps/v1", "DaemonSet", "csi", "node", null, body])
    );
    assert_eq!(set["actions"][1]["verb"], "event");
    assert_eq!(deployment["actions"], json!([]));
    assert!(
        deployment["reason"]
            .as_str()
            .unwrap()
            .contains("1 of 2 Pods are updated")
    );
}

#[test]
fn yaml_says_what_json_says() {
    let plan = |format| {
        on_example("plan", "generation-gate")
            .args(["-o", format])
            .run()
            .exits(0)
    };
    assert_eq!(documents(&plan("yaml").stdout), [plan("json").json()]);
}

#[test]
fn text_gives_the_reason_the_changed_fields_and_a_total() {
    on_example("plan", "generation-gate")
        .run()
        .exits(0)
        .prints("spec changed (generation 2): spec.domain")
        .prints(r#""apps.old.example" → "apps.new.example""#)
        .prints("+ create Service openshift-ingress/router-default")
        .prints("Plan: 1 to create, 2 to change, 0 to delete, from 1 decision.");
}

#[test]
fn a_write_that_would_change_nothing_is_left_out() {
    let mut done = act("behave");
    done["data"]["result"] = "done".into();
    let plan = unruly(&Scratch::default(), "plan", &[done])
        .args(["-o", "json"])
        .run()
        .exits(0)
        .json();
    assert_eq!(
        (
            &plan["decisions"][0]["reason"],
            &plan["decisions"][0]["actions"]
        ),
        (&json!("as asked"), &json!([]))
    );
}

#[test]
fn a_value_that_is_not_known_yet_is_a_symbol() {
    unruly(&Scratch::default(), "plan", &[act("bind")])
        .run()
        .exits(0)
        .prints("<uid of ConfigMap default/made>");
}

#[test]
fn the_order_of_files_and_modules_does_not_show() {
    let plan = |names: [&str; 2]| {
        let flags = names.map(|name| {
            [
                "-f".into(),
                example(name),
                "-m".into(),
                example(&format!("{name}/module.yaml")),
            ]
        });
        Trimtab::new(["plan", "-o", "json", "--now", NOW])
            .args(flags.concat())
            .run()
            .exits(0)
            .stdout
    };
    assert_eq!(
        plan(["generation-gate", "version-annotation"]),
        plan(["version-annotation", "generation-gate"])
    );
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let coloured = |variables: &[&str]| {
        let command = variables
            .iter()
            .fold(on_example("plan", "generation-gate"), |c, name| {
                c.env(name, "1")
            });
        command.run().exits(0).stdout.contains('\u{1b}')
    };
    assert_eq!(
        [
            coloured(&[]),
            coloured(&["CLICOLOR_FORCE"]),
            coloured(&["CLICOLOR_FORCE", "NO_COLOR"])
        ],
        [false, true, false]
    );
}

#[test]
fn a_modules_text_cannot_steer_the_terminal() {
    let scratch = Scratch::default();
    for (command, format) in [
        ("plan", "text"),
        ("plan", "json"),
        ("plan", "yaml"),
        ("simulate", "text"),
        ("simulate", "yaml"),
    ] {
        let command = unruly(&scratch, command, &[act("shout")]).args(["-v", "-o", format]);
        // Without colour the terminal library would strip escapes, and hide a fault of ours.
        let output = command
            .env("CLICOLOR_FORCE", "1")
            .run()
            .exits(0)
            .logs(r"printed \u{1b}[31m");
        for sequence in [
            "\u{1b}[2J",
            "\u{1b}]0;",
            "\u{7}",
            "\u{9b}",
            "\nwith a second line",
        ] {
            assert!(
                !output.stdout.contains(sequence),
                "{sequence:?} in {}",
                output.stdout
            );
        }
    }
}

#[test]
fn secret_values_are_shown_only_on_request() {
    let scratch = Scratch::default();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "stringData": {"password": "swordfish"}});
    let shows = |command: &str, flags: &[&str]| {
        let output = unruly(&scratch, command, &[act("leak"), secret.clone()])
            .args(flags)
            .run()
            .exits(0);
        ["c3dvcmRmaXNo", "007", "MDA3"]
            .iter()
            .any(|value| output.stdout.contains(value) || output.stderr.contains(value))
    };
    assert!(
        !shows("plan", &["-v"]) && !shows("plan", &["-o", "json"]) && !shows("simulate", &["-v"])
    );
    assert!(shows("plan", &["--show-secrets"]) && shows("simulate", &["-o", "json"]));
}

#[test]
fn bad_usage_exits_2() {
    let state = example("version-annotation");
    let plan = |args: &[&str]| Trimtab::new(["plan"]).args(args).run().exits(2);
    plan(&["-f", &state]).logs("give a module with -m");
    plan(&["-m", "version-annotation"]).logs("give the state with -f");
    plan(&["-m", "version-annotation", "-f", &state, "--now", "noon"]).logs("--now");
    plan(&["-m", "version-annotation", "-f", &state, "--live"]).logs("--live");
    plan(&["-m", "version-annotation", "-f", "no-such.yaml"]).logs("no-such.yaml");
}

#[test]
fn direction_characters_are_escaped_in_every_format() {
    let marks = "\u{202e}\u{200f}\u{61c}";
    let scratch = Scratch::default();
    let module = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule",
        "metadata": {"name": "m"}, "spec": site::gate(&[site::config_map()])});
    let module = scratch.file("module.yaml", module.to_string());
    let owner = site::site("a", json!({"data": {"k": format!("left{marks}right")}}));
    for format in ["text", "json", "yaml"] {
        let command = Trimtab::new(["plan", "-f", "-", "-m", &module, "-o", format]);
        let output = command.stdin(&owner).run().exits(0).prints("right");
        assert!(!output.stdout.contains(|c| marks.contains(c)), "{format}");
    }
}
