//! Files as people have them.

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, documents, example};

use crate::NOW;

fn plan(path: &str) -> Output {
    Trimtab::new([
        "plan",
        "-o",
        "json",
        "--now",
        NOW,
        "-m",
        "version-annotation",
        "-f",
        path,
    ])
    .run()
}

fn state() -> String {
    std::fs::read_to_string(example("version-annotation/state.yaml")).unwrap()
}

#[test]
fn however_a_file_was_saved_it_gives_the_same_plan() {
    let (scratch, text) = (Scratch::default(), state());
    let objects = documents(&text);
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(unit))
    };
    let typed_list = |object: &Value| {
        let mut item = object.clone();
        item.as_object_mut()
            .unwrap()
            .retain(|name, _| name != "kind" && name != "apiVersion");
        let kind = format!("{}List", object["kind"].as_str().unwrap());
        json!({"apiVersion": object["apiVersion"], "kind": kind, "items": [item]}).to_string()
    };
    let expected = plan(&example("version-annotation/state.yaml"))
        .exits(0)
        .prints("is rolled out");
    for (form, bytes) in [
        ("CRLF", text.replace('\n', "\r\n").into_bytes()),
        ("a byte-order mark", format!("\u{feff}{text}").into_bytes()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("no last newline", text.trim_end().into()),
        (
            "empty documents",
            format!("---\n---\n# nothing\n---\n{text}---\n").into_bytes(),
        ),
        ("twice", format!("{text}---\n{text}").into_bytes()),
        (
            "a List",
            format!(
                "{:#}",
                json!({"apiVersion": "v1", "kind": "List", "items": objects})
            )
            .into_bytes(),
        ),
        (
            "a JSON stream",
            objects
                .iter()
                .rev()
                .map(|object| format!("{object:#}\n"))
                .collect::<String>()
                .into_bytes(),
        ),
        (
            "typed lists",
            objects
                .iter()
                .map(typed_list)
                .collect::<String>()
                .into_bytes(),
        ),
    ] {
        assert_eq!(plan(&scratch.file("state.yaml", bytes)), expected, "{form}");
    }
}

#[test]
fn a_folders_other_files_are_skipped_and_counted() {
    let scratch = Scratch::default();
    scratch.file("dump/deep/down/state.YML", state());
    scratch.file("dump/README.md", "# kind: of a dump");
    scratch.file("dump/values.yaml", "replicas: 3");
    scratch.file("dump/.git/state.yaml", state().replace("4.18.0", "9"));
    let found = plan(&scratch.path("dump"))
        .exits(0)
        .logs("skipped 2 files with no manifest");
    assert_eq!(
        found.stdout,
        plan(&example("version-annotation/state.yaml")).stdout
    );
}

#[test]
fn a_nameless_item_in_a_dump_is_skipped_with_a_warning() {
    let scratch = Scratch::default();
    scratch.file("dump/state.yaml", state());
    let list = "apiVersion: v1\nkind: SecretList\nitems: [{metadata: {name: a}}, {metadata: {}}, {metadata: {name: ''}}]";
    let path = scratch.file("dump/secrets.yaml", list);
    let warning = format!("skipped 2 items with no name, the first at {path}:1 (items[1])");
    plan(&scratch.path("dump"))
        .exits(0)
        .prints("is rolled out")
        .logs(&warning);
    plan(&path).exits(2).logs("`metadata.name` is missing");
}

#[test]
fn the_empty_file_of_a_failed_export_is_pointed_out() {
    let scratch = Scratch::default();
    plan(&scratch.file("state.yaml", ""))
        .exits(2)
        .logs("the input holds no object");
    assert!(
        !plan(&example("version-annotation"))
            .stderr
            .contains("no object")
    );
}

#[test]
fn bad_input_names_the_file_the_line_and_the_cause() {
    let scratch = Scratch::default();
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
    let bomb = (1..10).map(|n| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 10].join(",")
        )
    });
    for (text, place, cause) in [
        (format!("{head}data:\n\ta: b\n"), ":6: ", "tab"),
        (format!("{head}data: [a\n"), ":", "bad YAML"),
        (format!("{head}data: *nowhere\n"), ":5: ", "anchor"),
        (
            format!("{head}---\nkind: Pod\n"),
            ":6: ",
            "`apiVersion` is missing",
        ),
        (
            format!("{head}  labels: {{version: 4.10}}\n"),
            ":1: ",
            "must be a string; put it in quotes",
        ),
        (
            format!("{head}---\n{head}data: {{a: b}}\n"),
            ":6: ",
            "is also given, differently, at",
        ),
        (
            format!("{head}data: {}{}\n", "[".repeat(200), "]".repeat(200)),
            ":5: ",
            "deep",
        ),
        (
            format!("{head}a0: &a0 [x]\n{}", bomb.collect::<String>()),
            ":",
            "alias",
        ),
        (
            "{\n\"kind\": \"Pod\",\n\"a\": ]}".into(),
            ":3: ",
            "bad JSON",
        ),
        ("just words".into(), ":1: ", "not a Kubernetes object"),
    ] {
        let path = scratch.file("bad.yaml", text);
        assert_eq!(
            plan(&path)
                .exits(2)
                .logs(&format!("{path}{place}"))
                .logs(cause)
                .stdout,
            ""
        );
    }
}

#[test]
fn a_kind_in_another_version_is_not_passed_over_in_silence() {
    let scratch = Scratch::default();
    plan(&scratch.file("old.yaml", state().replace("apps/v1", "apps/v1beta2")))
        .exits(2)
        .logs("files are not converted");
}

#[test]
fn any_order_and_any_split_of_the_input_gives_the_same_output() {
    let names = [
        "version-annotation",
        "generation-gate",
        "deployed-flag",
        "workload",
    ];
    let texts = names.iter().flat_map(|name| {
        ["crd", "state"]
            .map(|file| std::fs::read_to_string(example(&format!("{name}/{file}.yaml"))))
    });
    let mut objects = Vec::from_iter(texts.flatten().flat_map(|text| documents(&text)));
    let (mut modules, mut outputs) = (
        names.map(|name| format!("-m{}", example(&format!("{name}/module.yaml")))),
        Vec::new(),
    );
    for seed in 0..5 {
        let (mut rng, scratch) = (fastrand::Rng::with_seed(seed), Scratch::default());
        rng.shuffle(&mut objects);
        rng.shuffle(&mut modules);
        for (index, part) in objects.chunks(rng.usize(1..8)).enumerate() {
            let written = |write: fn(&Value) -> String| Vec::from_iter(part.iter().map(write));
            match rng.bool() {
                true => scratch.file(&format!("{index}.json"), written(Value::to_string).concat()),
                false => scratch.file(
                    &format!("{index}.yaml"),
                    written(trimtab_files::yaml::to_string).join("---\n"),
                ),
            };
        }
        let run = |args: &[&str]| {
            Trimtab::new(args)
                .args(["--now", NOW, "-f", &scratch.path("")])
                .args(&modules)
                .run()
                .exits(0)
                .stdout
        };
        outputs.push([
            run(&["plan"]),
            run(&["simulate"]),
            run(&["simulate", "-o", "yaml"]),
        ]);
        assert_eq!(outputs.first(), outputs.last(), "seed {seed}");
    }
}

#[test]
fn kubectls_yaml_means_the_same_here() {
    let text = "
defaults: &defaults {mode: 0644, on: yes}
apiVersion: v1
kind: Thing
metadata: {name: a}
spec: {<<: *defaults, version: 4.10, quoted: 'no', date: 2024-01-01}";
    let simulate = |text: &str, format| {
        Trimtab::new([
            "simulate",
            "-f",
            "-",
            "-m",
            "version-annotation",
            "-o",
            format,
        ])
        .stdin(text)
        .run()
        .exits(0)
    };
    let expected =
        json!({"mode": 420, "true": true, "version": 4.1, "quoted": "no", "date": "2024-01-01"});
    for text in [text, &simulate(text, "yaml").stdout] {
        assert_eq!(simulate(text, "json").json()["items"][0]["spec"], expected);
    }
}
