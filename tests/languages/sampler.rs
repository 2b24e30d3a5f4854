//! Each part of each SDK. The module in `sampler` does what the name of a Sample asks for.

use serde_json::{Value, json};
use trimtab_testkit::{Language, Scratch, Trimtab, condition, root};

use crate::Built;

crate::in_each_language! {
    a_decision_is_tested_natively,
    the_config_is_typed,
    each_action_arrives_whole,
    the_status_and_the_finalizer_are_kept,
    a_mutation_reads_the_users_value_and_is_undone,
    wanted_takes_a_childs_options_and_a_failure_turns_ready_false,
    a_crash_names_the_authors_line,
    secure_random_fails_and_points_to_the_binding,
    a_list_of_a_thousand_fits_the_default_limits,
    it_can_probe_and_cannot_wait,
    a_review_shows_the_user_and_the_old_object,
}

fn sample(name: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": name, "namespace": "default"}})
}

fn command(built: &Built, scratch: &Scratch, name: &str, objects: Vec<Value>) -> Trimtab {
    let spec = json!({"source": built.sampler, "config": {"word": "hello"}, "probeTargets": ["tcp://db.example:5432"]});
    let module = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": "m"}, "spec": spec});
    let module = scratch.file("module.yaml", module.to_string());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    Trimtab::new([
        name,
        "-f",
        "-",
        "-m",
        &module,
        "-o",
        "json",
        "--now",
        "2026-01-01T00:00:00Z",
    ])
    .stdin(list.to_string())
}

/// The decision about one Sample.
fn decide(built: &Built, name: &str, mut others: Vec<Value>) -> Value {
    others.push(sample(name));
    command(built, &Scratch::default(), "plan", others)
        .run()
        .json()["decisions"][0]
        .take()
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "old"}})
}

fn a_decision_is_tested_natively(language: Language, built: &Built) {
    let (line, shown) = match language {
        Language::Go => ("go test -v .", "PASS: TestReads"),
        Language::TypeScript => ("npx tsx --test *.test.ts", "pass 5"),
        Language::Python => (".venv/bin/python -m unittest", "Ran 6 tests"),
    };
    built.project.lock().unwrap().run(line, shown);
}

fn the_config_is_typed(_: Language, built: &Built) {
    let inspect = |setting: &str| {
        Trimtab::new([
            "inspect",
            &built.sampler,
            "--set",
            "word=a",
            "--set",
            setting,
        ])
        .run()
    };
    inspect("times=3")
        .exits(0)
        .prints("times integer = 3")
        .prints("What to say.");
    inspect("times=many").exits(2).logs("times");
    inspect("wrod=b").exits(2).logs("did you mean `word`?");
    inspect("word=bad")
        .exits(2)
        .logs("the config is refused: word: it is bad");
    assert_eq!(
        decide(built, "config", vec![])["reason"],
        "hello hello at 2026"
    );
}

fn each_action_arrives_whole(_: Language, built: &Built) {
    let scratch = Scratch::default();
    let mut objects = Vec::from(["old", "listed", "doomed"].map(config_map));
    objects.push(sample("actions"));
    let decision = command(built, &scratch, "plan", objects)
        .run()
        .exits(1)
        .json()["decisions"][0]
        .take();

    // The three languages share the one file. `UPDATE=1` writes it again.
    let path = root().join("tests/languages/sampler/actions.json");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, format!("{decision:#}\n")).unwrap();
    }
    let expected: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    assert_eq!(decision, expected);
}

fn the_status_and_the_finalizer_are_kept(_: Language, built: &Built) {
    let mut leaving = sample("status");
    leaving["metadata"]["namespace"] = "leaving".into();
    leaving["metadata"]["finalizers"] = json!(["oldCleanUp", "example.com/other"]);
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    let scratch = Scratch::default();
    let end = command(built, &scratch, "simulate", vec![sample("status"), leaving]);
    let mut items = end.run().exits(0).json()["items"].take();
    items
        .as_array_mut()
        .unwrap()
        .retain(|item| item["kind"] == "Sample");

    let condition = json!({"type": "Said", "status": "True", "reason": "Asked", "message": "it was said",
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    assert_eq!(
        items[0]["status"],
        json!({"word": "hello", "observedGeneration": 1, "conditions": [condition]})
    );
    assert_eq!(items[0]["metadata"]["finalizers"], json!(["oldCleanUp"]));
    assert_eq!(
        items[1]["metadata"]["finalizers"],
        json!(["example.com/other"])
    );
}

fn a_mutation_reads_the_users_value_and_is_undone(_: Language, built: &Built) {
    let scratch = Scratch::default();
    let settled = |object: Value| {
        let end = command(built, &scratch, "simulate", vec![object]);
        let mut items = end.run().exits(0).json()["items"].take();
        let mut items = items.as_array_mut().unwrap().iter_mut();
        items.find(|item| item["kind"] == "Sample").unwrap().take()
    };
    let mut object = sample("halve");
    object["spec"] = json!({"size": 8, "halve": true});

    let mut object = settled(object);
    assert_eq!(object["spec"]["size"], 4);

    object["spec"]["halve"] = false.into();
    let object = settled(object);
    assert_eq!(object["spec"]["size"], 8);
    assert!(object["metadata"]["annotations"].is_null(), "{object}");
}

fn a_crash_names_the_authors_line(language: Language, built: &Built) {
    let [file, _] = language.files();
    let source =
        std::fs::read_to_string(root().join("tests/languages/sampler").join(file)).unwrap();
    let line = source
        .lines()
        .position(|line| line.contains("the flux is too high"))
        .unwrap()
        + 1;

    let scratch = Scratch::default();
    let output = command(built, &scratch, "plan", vec![sample("crash")])
        .run()
        .exits(1);
    output.logs(&format!("{file}:{line}: the flux is too high"));
    assert_eq!(decide(built, "error", vec![])["error"], "it cannot be done");
}

fn secure_random_fails_and_points_to_the_binding(_: Language, built: &Built) {
    for name in ["random", "random-again"] {
        let error = decide(built, name, vec![])["error"].to_string();
        assert!(
            error.contains("have the host put a random value into a Secret"),
            "{error}"
        );
    }
}

fn a_list_of_a_thousand_fits_the_default_limits(_: Language, built: &Built) {
    let deployment = |index| {
        let env = Vec::from_iter(
            (0..20).map(|n| json!({"name": format!("SETTING_{n}"), "value": "some value"})),
        );
        let labels = json!({"app": format!("d{index}")});
        let pod =
            json!({"containers": [{"name": "c", "image": "registry.example/c:1", "env": env}]});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": format!("d{index}"), "labels": labels},
            "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}})
    };
    let decision = decide(built, "count", (0..1000).map(deployment).collect());
    assert_eq!(decision["reason"], "2000 replicas", "{}", decision["error"]);
}

fn it_can_probe_and_cannot_wait(_: Language, built: &Built) {
    let scratch = Scratch::default();
    let observed = json!({"apiVersion": "trimtab.dev/v1", "kind": "Observations",
        "observations": [{"target": "tcp://db.example:5432", "failed": "no route"}]});
    let plan = command(
        built,
        &scratch,
        "plan",
        vec![sample("probe"), sample("sleep")],
    );
    let plan = plan.args([
        "--observations",
        &scratch.file("observed.json", observed.to_string()),
    ]);
    let decisions = plan.run().exits(0).json()["decisions"].take();
    assert_eq!(decisions[0]["reason"], "failed: no route");
    assert_eq!(decisions[1]["reason"], "awake");

    for (component, world) in [(&built.sampler, "live"), (&built.website, "pure")] {
        let described = Trimtab::new(["inspect", component, "-o", "json"])
            .run()
            .exits(0)
            .json();
        assert_eq!(described["modules"][0]["world"], world);
    }
}

fn wanted_takes_a_childs_options_and_a_failure_turns_ready_false(_: Language, built: &Built) {
    let mut owner = sample("wanted");
    owner["spec"] = json!({"value": "1"});
    let mut objects = vec![owner];
    let find = |objects: &[Value], name: &str| {
        objects
            .iter()
            .position(|own| own["metadata"]["name"] == name)
            .unwrap()
    };
    let mut settle = |value: &str, code: i32| {
        let owner = find(&objects, "wanted");
        objects[owner]["spec"]["value"] = value.into();
        let output = command(built, &Scratch::default(), "simulate", objects.clone()).run();
        objects = output.exits(code).json()["items"]
            .as_array()
            .unwrap()
            .clone();
        ["wanted", "fixed", "beside"].map(|name| objects[find(&objects, name)].clone())
    };
    settle("1", 0);
    let [owner, fixed, beside] = settle("2", 0);
    assert_eq!([&fixed["data"]["k"], &beside["data"]["k"]], ["1", "2"]);
    assert_eq!(owner["status"]["monitored"], false);
    assert_eq!(condition(&owner, "Ready")["status"], "True");

    let [owner, ..] = settle("", 1);
    assert_eq!(condition(&owner, "Ready")["reason"], "ReconcileFailed");
}

fn a_review_shows_the_user_and_the_old_object(_: Language, built: &Built) {
    let spec = json!({"source": built.sampler, "config": {"word": "hello"}, "admission": {"violations": "deny"}});
    let module = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": "m"}, "spec": spec});
    let sized = |size: u8| {
        let mut object = sample("config");
        object["spec"] = json!({"size": size});
        json!({"apply": object, "user": {"username": "alice"}})
    };
    let refused = json!({"expect": {"refused": ["no-shrinking: UPDATE by alice, from size 8"]}});
    let steps = [sized(8), sized(4), refused];
    let scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "modules": [module], "steps": steps});
    let scratch = Scratch::default();
    let path = scratch.file("scenario.json", scenario.to_string());
    Trimtab::new(["test", &path]).run().exits(0);
}
