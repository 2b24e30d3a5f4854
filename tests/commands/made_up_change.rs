//! `trimtab check -m OLD --against NEW`.

use serde_json::Value;
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::{changed_example, check_example};

/// Checks the example policy `name` against itself with `old` replaced by `new`.
fn against(scratch: &Scratch, name: &str, old: &str, new: &str) -> Trimtab {
    let module = format!("rules/{name}/module.yaml");
    let changed = changed_example(scratch, &module, old, new);
    check_example(scratch, &format!("rules/{name}"), &example(&module)).args([
        "--depth=0",
        "--against",
        &changed,
    ])
}

fn differences(check: Trimtab, code: i32) -> Vec<Value> {
    let found = check.args(["-o", "json"]).run().exits(code).json();
    assert_eq!(found["search"]["complete"], false);
    found["differences"].as_array().unwrap().clone()
}

#[test]
fn a_refactoring_makes_no_difference() {
    let scratch = Scratch::default();
    against(
        &scratch,
        "disruption-budget",
        "replicas > 1",
        "replicas >= 2",
    )
    .run()
    .exits(0)
    .prints("No difference found. A sample, and no proof: ");
    against(
        &scratch,
        "web-app",
        "ready.servers && ready.service",
        "ready.service && ready.servers",
    )
    .run()
    .exits(0);
}

#[test]
fn one_cause_is_told_once_by_its_shortest_story() {
    let scratch = Scratch::default();
    let check = || {
        against(
            &scratch,
            "disruption-budget",
            "replicas > 1",
            "replicas >= 1",
        )
    };
    check()
        .run()
        .exits(1)
        .prints(r#"a user patches Deployment/shop/web with {"spec":{"replicas":1}}"#)
        .prints("PodDisruptionBudget shop/web differs (- old, + new):\n    - it does not exist\n    + it exists\n");

    let found = differences(check(), 1);
    let story = found[0]["story"].as_array().unwrap().iter();
    assert_eq!(
        story
            .filter(|line| line.as_str().unwrap().starts_with("a user"))
            .count(),
        1
    );
    assert_eq!(found.len(), 1, "{found:#?}");
}

#[test]
fn an_accepted_difference_hides_no_other() {
    let scratch = Scratch::default();
    let check = |count: &str| {
        against(
            &scratch,
            "disruption-budget",
            "maxUnavailable: 1",
            &format!("maxUnavailable: {count}"),
        )
    };
    let found = differences(check("2"), 1);
    let id = found[0]["id"].as_str().unwrap();
    check("2")
        .args(["--accept", id])
        .run()
        .exits(0)
        .prints("apart from 1 accepted");

    let file = scratch.file(
        "accepted.yaml",
        format!("\u{feff}# Meant.\r\n{id}: two may go\r\n"),
    );
    check("2").args(["--accept-from", &file]).run().exits(0);
    check("3")
        .args(["--accept-from", &file])
        .run()
        .exits(1)
        .logs(&format!("{id} is accepted, and no difference has that id"));

    let list = scratch.file("list.yaml", format!("- {id}"));
    check("2")
        .args(["--accept-from", &list])
        .run()
        .exits(2)
        .logs("list.yaml:1: write one `ID: why");
}

#[test]
fn an_id_covers_what_a_new_object_holds_and_fields_that_are_not_shown() {
    let scratch = Scratch::default();
    let id = |old: &str, new: &str| {
        differences(against(&scratch, "disruption-budget", old, new), 1)[0]["id"].clone()
    };
    let with_keys = |last: u8| {
        let keys = String::from_iter((0..20).map(|index| format!("k{index}: a, ")));
        format!(
            "    rules:\n      - {{name: map, generate: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: '${{object.metadata.name}}'}}, data: {{{keys}z: '{last}'}}}}}}\n"
        )
    };
    assert_ne!(
        id("    rules:\n", &with_keys(1)),
        id("    rules:\n", &with_keys(2))
    );
}

#[test]
fn bounds_names_and_types_in_an_expression_are_tried() {
    let scratch = Scratch::default();
    for (more, told) in [
        ("object.spec.replicas < 50", r#"{"spec":{"replicas":50}}"#),
        (
            "object.metadata.namespace != 'prod'",
            "DIFF Deployment prod/web comes",
        ),
        (
            "!object.metadata.name.startsWith('canary-')",
            "DIFF Deployment shop/canary-web comes",
        ),
        (
            "object.spec.strategy.type != 'Recreate'",
            r#""type":"Recreate""#,
        ),
    ] {
        let check = against(
            &scratch,
            "disruption-budget",
            "> 1",
            &format!("> 1 && {more}"),
        );
        let output = check.run().exits(1).prints(told);
        assert!(!output.stdout.contains(r#""template":{"metadata":null"#));
    }
}

#[test]
fn an_edit_that_only_the_old_version_denies_is_a_difference() {
    let scratch = Scratch::default();
    let module = "rules/pinned-images/module.yaml";
    let typo = changed_example(&scratch, module, "':latest'", "':lastest'");
    check_example(&scratch, "rules/disruption-budget", &example(module))
        .args(["--depth=0", "--against", &typo])
        .run()
        .exits(1)
        .prints(r#"+ spec.template.spec.containers[web].image: ":latest""#);

    let probes = "object.spec.containers.all(c, has(c.readinessProbe))";
    let network = changed_example(
        &scratch,
        module,
        probes,
        "object.spec.?hostNetwork.orValue(false) == true",
    );
    check_example(&scratch, "rules/disruption-budget", &example(module))
        .args(["--depth=0", "--against", &network])
        .run()
        .exits(1)
        .prints(r#"{"spec":{"template":{"spec":{"hostNetwork":true}}}}"#);
}

#[test]
fn a_swap_that_rolls_pods_is_a_cause_of_its_own() {
    let scratch = Scratch::default();
    against(&scratch, "web-app", "database:1", "database:2")
        .run()
        .exits(1)
        .prints("+ spec.template.spec.containers[database].image: \"registry.example/database:2\"")
        .prints("a module is swapped")
        .prints("+ (times its Pods were rolled): 1")
        .prints("2 differences.");
}

#[test]
fn a_difference_may_need_time_a_failure_or_a_violation() {
    let scratch = Scratch::default();
    for (name, old, new, told) in [
        (
            "ttl",
            "annotations.ttl)",
            "annotations.ttl) + duration('1s')",
            "then time passes",
        ),
        (
            "web-app",
            "after: [database]",
            "after: [password]",
            "every rollout and Job fails",
        ),
        (
            "limits",
            "limits.memory",
            "limits.cpu",
            "(breaks the rule memory-limit)",
        ),
    ] {
        against(&scratch, name, old, new)
            .run()
            .exits(1)
            .prints(told);
    }
}

#[test]
fn a_failure_of_an_oracle_counts_only_if_it_is_new() {
    let scratch = Scratch::default();
    let (old, new) = ("ready.servers && ready.service", "ready.service");
    let found = differences(against(&scratch, "web-app", old, new), 1);
    assert!(found.iter().any(|own| own["oracle"] == "truthful"));

    let faulty = changed_example(&scratch, "rules/web-app/module.yaml", old, new);
    check_example(&scratch, "rules/web-app", &faulty)
        .args(["--depth=0", "--against", &faulty])
        .run()
        .exits(0)
        .prints("The old version fails in this way too.")
        .prints("The oracle is truthful.");
}

#[test]
fn markdown_keeps_text_in_fences_and_shows_no_secret() {
    let scratch = Scratch::default();
    let leak = "{name: pull, labels: {token: \"${string(base64.decode(reads.original.data.token))}\"}, annotations: {a: '``` @all'}}";
    let check = against(&scratch, "copy-secret", "{name: pull}", leak);
    let output = check.args(["-o", "markdown"]).run().exits(1);
    let output = output
        .prints("### `trimtab check`")
        .prints("\n#### Differences\n\n```");
    let output = output.prints("metadata.labels.token: \"<redacted>\"");
    assert!(!output.stdout.contains("first") && !output.stdout.contains('\u{1b}'));

    check_example(&scratch, "rules/ttl", &example("rules/ttl/module.yaml"))
        .args(["-o", "markdown"])
        .run()
        .exits(0)
        .prints("```diff\nok   made-up scenarios");
}

#[test]
fn a_module_that_the_new_folder_lacks_is_removed() {
    let scratch = Scratch::default();
    let copy = |name: &str, folder: &str| {
        let text = std::fs::read(example(&format!("rules/{name}/module.yaml"))).unwrap();
        scratch.file(&format!("{folder}/{name}.yaml"), text)
    };
    copy("disruption-budget", "old");
    copy("limits", "old");
    let kept = copy("limits", "new");
    let state = example("rules/disruption-budget/state.yaml");
    let run = |command: &str, new: &str| {
        Trimtab::new([command, "-f", &state, "-m", "old", "--against", new])
            .folder(scratch.path(""))
            .run()
    };

    run("check", "new")
        .exits(1)
        .prints("PodDisruptionBudget shop/web differs (- old, + new):\n    - it exists\n");
    run("diff", "new")
        .exits(1)
        .prints("~ disruption-budget: spec.source: builtin:rules → unset")
        .prints("1 setting and 1 of 2 decisions would change.");

    // A file replaces only the modules that it has.
    run("check", &kept).exits(0);
    run("diff", &kept).exits(0);
}

#[test]
fn a_change_of_config_is_a_change_and_a_cut_search_says_so() {
    let scratch = Scratch::default();
    let check = || {
        check_example(
            &scratch,
            "secret-copier",
            &example("secret-copier/module.yaml"),
        )
        .args(["--depth=0", "--against-set", "to=example.com/other"])
    };
    check()
        .run()
        .exits(1)
        .prints("Secret shop/registry differs");
    check()
        .args(["--time=1ms"])
        .run()
        .exits(0)
        .prints("Cut short by --time, so this is no proof");
}
