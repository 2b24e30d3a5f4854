//! The values of Secrets stay out of every output.

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, condition};

use crate::{NOW, item, list, resource};

const PASSWORD: &str = "string(base64.decode(reads.login.data.password))";

fn secret(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password, "database": "store"}})
}

fn service() -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "store"}, "spec": {"ports": [{"port": 80}]}})
}

/// A module with one rule for Services, which can read the Secret.
fn module(scratch: &Scratch, mut rule: Value) -> String {
    rule["name"] = "rule".into();
    let config = json!({
        "match": {"apiVersion": "v1", "kind": "Service"},
        "reads": {"login": {"apiVersion": "v1", "kind": "Secret", "name": "login"}},
        "rules": [rule],
    });
    resource(
        scratch,
        "m",
        json!({"source": "builtin:rules", "config": config}),
    )
}

/// A rule that keeps the ConfigMap `settings` with `data`.
fn settings(data: Value) -> Value {
    json!({"generate": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data}})
}

fn address() -> Value {
    settings(json!({"address": format!("amqp://app:${{{PASSWORD}}}@queue")}))
}

fn on(command: &str, module: &str, objects: &[Value]) -> Trimtab {
    Trimtab::new([command, "--now", NOW, "-f", "-", "-m", module]).stdin(list(objects))
}

#[track_caller]
fn assert_hidden(output: &Output) {
    let all = format!("{}{}", output.stdout, output.stderr);
    assert!(!all.contains("tulip"), "{all}");
}

#[test]
fn an_error_shows_no_value_that_is_long_or_escaped() {
    let scratch = Scratch::default();
    for (expression, password) in [
        (
            format!("url({PASSWORD}) != null"),
            format!("tulip{}", "+".repeat(250)),
        ),
        (format!("url({PASSWORD}) != null"), "tulip\u{1b}rose".into()),
        (
            format!("ip('{}' + {PASSWORD}) != null", "-".repeat(250)),
            "tulip-rose".into(),
        ),
        (
            format!("object[{PASSWORD}]"),
            format!("tulip{}", "+".repeat(300)),
        ),
    ] {
        let module = module(&scratch, json!({"require": expression}));
        let output = on("plan", &module, &[service(), secret(&password)]).run();
        assert_hidden(&output.exits(1).prints("failed"));
    }
}

#[test]
fn a_value_that_is_a_key_is_masked() {
    let scratch = Scratch::default();
    let module = module(
        &scratch,
        settings(format!("${{ {{{PASSWORD}: 'on'}} }}").into()),
    );
    for format in ["text", "json", "markdown"] {
        let plan = on("plan", &module, &[service(), secret("tulip-rose")]);
        assert_hidden(&plan.args(["-o", format]).run().exits(0).prints("redacted"));
    }
}

#[test]
fn a_condition_is_stored_without_the_value_and_only_once() {
    let scratch = Scratch::default();
    let message = format!("store refuses ${{{PASSWORD}}}");
    let conditions = json!([{"type": "Linked", "status": true, "message": message}]);
    let module = module(&scratch, json!({"status": {"conditions": conditions}}));
    let simulate = on("simulate", &module, &[service(), secret("tulip-rose")]);
    let end = simulate.args(["-o", "json"]).run().exits(0).json();
    let service = item(&end, "Service", "store");
    assert_eq!(
        condition(&service, "Linked")["message"],
        "store refuses <redacted>"
    );

    let again = on("simulate", &module, &[service, secret("tulip-rose")]);
    again.run().exits(0).prints("0 writes");
}

#[test]
fn the_value_from_before_a_rotation_is_masked() {
    let scratch = Scratch::default();
    let module = module(&scratch, address());
    let first = on("simulate", &module, &[service(), secret("tulip-rose")]);
    let end = first.args(["-o", "json"]).run().exits(0).json();
    let state = [
        item(&end, "Service", "store"),
        item(&end, "ConfigMap", "settings"),
        secret("daisy-lily"),
    ];

    let plan = on("plan", &module, &state).run().exits(0);
    assert_hidden(&plan.prints("amqp://app:<redacted>@queue"));

    let journal = scratch.path("journal");
    on("simulate", &module, &state)
        .args(["--journal", &journal])
        .run()
        .exits(0);
    let history = Trimtab::new(["history", "--journal", &journal, "-o", "json"]).run();
    assert_hidden(&history.exits(0).prints("amqp://app:<redacted>@queue"));
}

#[test]
fn a_failed_scenario_shows_no_value_of_its_run() {
    let scratch = Scratch::default();
    let module = module(&scratch, address());
    let other = json!({"kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"address": "other"}});
    for expect in [
        json!({"objects": [other]}),
        json!({"cel": ["ConfigMap.settings.data.address == 'other'"]}),
    ] {
        let scenario = json!({
            "apiVersion": "trimtab.dev/v1",
            "kind": "Scenario",
            "modules": [module],
            "objects": [service(), secret("tulip-rose")],
            "steps": [{"apply": secret("tulip-lily")}, {"expect": expect}],
        });
        scratch.file("s.yaml", trimtab_files::yaml::to_string(&scenario));
        let run = |args: &[&str]| Trimtab::new(args).folder(scratch.path("")).run().exits(1);

        assert_hidden(&run(&["check", "s.yaml"]).prints("app:<redacted>@queue"));
        assert_hidden(&run(&[
            "test",
            "s.yaml",
            "-o",
            "json",
            "--junit=junit",
            "--html=html",
        ]));
        for file in ["junit", "html"] {
            let text = std::fs::read_to_string(scratch.path(file)).unwrap();
            assert!(
                text.contains("redacted") && !text.contains("tulip"),
                "{text}"
            );
        }
    }
}

#[test]
fn the_copy_of_a_key_that_its_secret_has_lost_is_masked() {
    let scratch = Scratch::default();
    let data = "${reads.login.data.transformMap(key, value, string(base64.decode(value)))}";
    let module = module(&scratch, settings(data.into()));
    let settled = on("simulate", &module, &[secret("tulip-one"), service()])
        .args(["-o", "json"])
        .run()
        .json();
    let mut login = secret("");
    login["stringData"] = json!({"database": "store"});
    let objects = [
        login,
        item(&settled, "Service", "store"),
        item(&settled, "ConfigMap", "settings"),
    ];
    assert_hidden(
        &on("plan", &module, &objects)
            .run()
            .exits(0)
            .prints("data.password"),
    );
}
