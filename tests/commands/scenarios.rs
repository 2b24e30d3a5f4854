//! `trimtab test`.

use trimtab_testkit::{Output, Scratch, Trimtab, example};

const HEAD: &str = "apiVersion: trimtab.dev/v1
kind: Scenario
modules: [./unruly.wasm]
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {act: echo, value: one}}
";

/// Runs a scenario of the tests' own module. `rest` starts on line 6.
fn test(rest: &str, args: &[&str]) -> (Output, Scratch) {
    let scratch = Scratch::default();
    scratch.module("unruly");
    scratch.file("s.yaml", format!("{HEAD}{rest}\n"));
    (
        Trimtab::new(["test", "s.yaml"])
            .args(args)
            .folder(scratch.path(""))
            .run(),
        scratch,
    )
}

#[test]
fn every_example_passes_and_a_filter_picks_some() {
    let all = Trimtab::new(["test", &example("")]).run().exits(0);
    for folder in std::fs::read_dir(example(""))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir())
    {
        assert!(
            all.stdout
                .contains(&format!("{}/", folder.file_name().display())),
            "{folder:?} has no scenario"
        );
    }
    Trimtab::new(["test", &example(""), "-k", "failed Job", "-k", "workload/"])
        .run()
        .exits(0)
        .prints("2 passed, 0 failed");
    Trimtab::new(["test", &example(""), "-k", "nothing like it"])
        .run()
        .exits(2)
        .logs("no scenario matches");
}

#[test]
fn a_failed_expectation_shows_its_line_and_what_was_found() {
    test(
        "steps:\n  - expect: {objects: [{kind: ConfigMap, data: {result: two}}]}",
        &[],
    )
    .0
    .exits(1)
    .prints("s.yaml:7: ")
    .prints("   7 | - expect:")
    .prints("+ data.result: \"one\"");
}

#[test]
fn steps_swap_the_module_move_the_clock_and_steer_a_rollout() {
    let steps = "steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {act: later}}
  - expect: {reasons: [too early], noWrites: true}
  - advance: 61s
  - expect: {actions: [patch ConfigMap/b]}
  - swap: {to: version-annotation}
  - set: {version: '2'}
  - patch: {kind: ConfigMap, metadata: {name: a}, data: {value: two}}
  - fail: Deployment
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, annotations: {release.openshift.io/desired-version: '2'}}
      spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}
  - expect:
      objects:
        - {kind: ConfigMap, metadata: {name: a}, data: {result: one}}
        - {kind: Deployment, status: {conditions: [{reason: ProgressDeadlineExceeded}]}}
  - complete: Deployment/web
  - expect: {objects: [{kind: Deployment, metadata: {annotations: {release.openshift.io/version: '2'}}}]}";
    test(steps, &[]).0.exits(0);
}

#[test]
fn a_bad_scenario_names_its_line_and_runs_nothing() {
    for (rest, line, cause) in [
        ("steps:\n  - restart: true", 1, "expects nothing"),
        ("steps:\n  - expect: {}", 7, "expects nothing"),
        ("steps:\n  - expect: {noWrite: true}", 7, "noWrites"),
        (
            "steps:\n  - expect: {absent: [ConfigMop/a]}",
            7,
            "ConfigMap",
        ),
        (
            "steps:\n  - {restart: true, delete: ConfigMap}",
            7,
            "exactly one",
        ),
        ("steps:\n  - advance: soon", 7, "duration"),
        (
            "steps:\n  - set: {colour: red}\n  - expect: {noWrites: true}",
            7,
            "colour",
        ),
        (
            "invariants:\n  - name: rule\n    always: size(ConfigMap",
            8,
            "bad CEL",
        ),
        (
            "steps:\n  - expect: {cel: ['true || nope(1)']}",
            7,
            "column 9: unknown function `nope`",
        ),
        (
            "invariants:\n  - name: rule\n    always: after == {}",
            8,
            "column 1: unknown variable `after`",
        ),
    ] {
        assert_eq!(
            test(rest, &[])
                .0
                .exits(2)
                .logs(&format!("s.yaml:{line}: "))
                .logs(cause)
                .stdout,
            ""
        );
    }
    test("steps: [{expect: {noWrites: true}}]", &["--live"])
        .0
        .exits(2)
        .logs("--context");
}

#[test]
fn an_expression_that_fails_does_not_quote_a_secret() {
    let secret =
        "  - {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: aHVudGVyMg==}}";
    let change = "steps:\n  - patch: {kind: Secret, metadata: {name: s, labels: {a: b}}}\n  - expect: {count: {Secret: 1}}";
    for (rule, cause) in [
        (
            "always: ConfigMap[Secret.s.data.key] == {}",
            "a key is missing",
        ),
        (
            "always: ip(Secret.s.data.key).family() == 4",
            "IP Address parse error",
        ),
        ("always: Secret.s.data.other == ''", "there is no `other`"),
        (
            "eachChange: ConfigMap[after.data.key] == {}\n    of: Secret",
            "a key is missing",
        ),
        (
            "eachChange: after.data.key + 1 == 2\n    of: Secret",
            "no such overload: _+_(string, int)",
        ),
    ] {
        let (output, _) = test(
            &format!("{secret}\n{change}\ninvariants:\n  - name: rule\n    {rule}"),
            &[],
        );
        let output = output.exits(1).prints(cause);
        assert!(!output.stdout.contains("aHVudGVyMg"), "{}", output.stdout);
    }
}

#[test]
fn the_junit_report_is_xml_whatever_the_text() {
    let (output, scratch) = test(
        "name: \"<a> & \\\"b\\\" \\e\"\nsteps: [{expect: {reasons: [']]><x>']}}]",
        &["--junit", "out/report.xml"],
    );
    output.exits(1);
    let text = std::fs::read_to_string(scratch.path("out/report.xml")).unwrap();
    let report = roxmltree::Document::parse(&text).unwrap();
    let find = |tag| {
        report
            .descendants()
            .find(|node| node.has_tag_name(tag))
            .unwrap()
    };
    assert!(
        find("testcase")
            .attribute("name")
            .unwrap()
            .starts_with("<a> & \"b\"")
    );
    assert!(find("failure").text().unwrap().contains("]]><x>"));
    assert_eq!(find("testsuite").attribute("failures"), Some("1"));
}
