//! Hooks that are written for Metacontroller, as in `hooks`.

use std::sync::OnceLock;

use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Language, Live, Output, Scratch, Trimtab, World, documents, eventually, example,
    root,
};

fn passes_its_scenario(language: Language, name: &str, hook: &str) {
    let (Some(mut terminal), Some(plane)) = (language.terminal(), ControlPlane::shared()) else {
        return;
    };
    let folder = root().join("tests/languages/hooks").join(name);
    let (folder, kubeconfig) = (folder.display(), plane.kubeconfig());
    for (line, shown) in [
        (
            format!(
                "trimtab new {name} --metacontroller '{folder}/controller.yaml' --hook '{folder}/{hook}'"
            ),
            "",
        ),
        (format!("cd {name}"), ""),
        // A child with the strategy OnDelete is meant to miss edits.
        (
            r"sed -i 's/ check -m / check --skip editsArrive -m /' Makefile".into(),
            "",
        ),
        ("make test".into(), ""),
        (
            format!("cp '{folder}/scenario.yaml' . && trimtab test scenario.yaml"),
            "1 passed",
        ),
        (
            format!(
                "trimtab test scenario.yaml --live --kubeconfig '{}'",
                kubeconfig.display()
            ),
            "1 passed",
        ),
    ] {
        terminal.confirm(&(line, shown.into()));
    }
}

#[test]
fn a_composite_controller_in_javascript() {
    passes_its_scenario(Language::TypeScript, "pool", "hook.js");
}

#[test]
fn a_decorator_controller_in_python() {
    passes_its_scenario(Language::Python, "account", "hook.py");
}

#[test]
fn files_with_no_controller_are_refused_before_anything_is_made() {
    let scratch = Scratch::default();
    let hook = scratch.file("sync.py", "");
    let new = Trimtab::new([
        "new",
        &scratch.path("m"),
        "--hook",
        &hook,
        "--metacontroller",
    ]);
    let output = new.args([example("expose/state.yaml")]).run().exits(2);
    output.logs("must give one CompositeController or DecoratorController, and gives 0");
    assert!(!std::fs::exists(scratch.path("m")).unwrap());
}

#[test]
fn a_key_that_is_not_carried_over_is_refused_before_anything_is_made() {
    let scratch = Scratch::default();
    let mut controller = documents(&told_file("controller.yaml")).remove(0);
    controller["spec"]["parentResource"]["revisionHistory"] = json!({"fieldPaths": ["spec"]});
    let controller = scratch.file("controller.json", controller.to_string());
    Trimtab::new(["new", &scratch.path("m"), "--metacontroller", &controller])
        .args(["--hook", &scratch.file("sync.py", "")])
        .run()
        .exits(2)
        .logs("controller.spec.parentResource.revisionHistory: Trimtab does not carry this key");
    assert!(!std::fs::exists(scratch.path("m")).unwrap());
}

fn told_file(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/languages/hooks/told").join(name)).unwrap()
}

/// The folder of the module whose hook answers as each Order tells it to. It is built once.
fn told() -> Option<&'static Scratch> {
    static FOLDER: OnceLock<Scratch> = OnceLock::new();
    let mut terminal = Language::TypeScript.terminal()?;
    Some(FOLDER.get_or_init(|| {
        let scratch = Scratch::default();
        let [controller, hook] =
            ["controller.yaml", "hook.js"].map(|name| scratch.file(name, told_file(name)));
        let folder = scratch.path("told");
        let line = format!(
            "trimtab new '{folder}' --metacontroller '{controller}' --hook '{hook}' \
             && make -C '{folder}' build"
        );
        terminal.confirm(&(line, String::new()));
        scratch
    }))
}

#[test]
fn related_objects_replacements_and_responses_are_held_to_their_rules() {
    let (Some(folder), Some(plane)) = (told(), ControlPlane::shared()) else {
        return;
    };
    for name in ["offline.yaml", "recreate.yaml"] {
        let scenario = folder.file(&format!("told/{name}"), told_file(name));
        Trimtab::new(["test", &scenario]).run().exits(0);
    }
    // The stories share the CRD, so the scenario must not bring it and take it away again.
    install_orders(plane);
    let kubeconfig = plane.kubeconfig().display().to_string();
    let scenario = told_file("recreate.yaml").replace("files: [state.yaml]\n", "");
    let scenario = folder.file("told/live.yaml", scenario);
    Trimtab::new(["test", &scenario, "--live", "--kubeconfig", &kubeconfig])
        .run()
        .exits(0);
}

fn install_orders(plane: &ControlPlane) {
    static DONE: OnceLock<()> = OnceLock::new();
    DONE.get_or_init(|| {
        let crd = documents(&told_file("controller.yaml")).remove(1);
        plane.kubectl(&["create", "-f", "-"], &crd.to_string());
        let name = "crd/orders.example.com";
        plane.kubectl(&["wait", "--for=condition=Established", name], "");
    });
}

/// A namespace with the Order `a`.
struct Story {
    live: Live,
    module: String,
}

impl Story {
    fn new(spec: Value) -> Option<Self> {
        let module = told()?.path("told/module.yaml");
        let mut live = Live::new()?;
        install_orders(live.plane);
        let metadata =
            json!({"name": "a", "finalizers": ["metacontroller.io/compositecontroller-orders"]});
        let order = json!({"apiVersion": "example.com/v1", "kind": "Order", "metadata": metadata, "spec": spec});
        live.create(&order.to_string());
        Some(Self { live, module })
    }

    /// Creates `child` as Metacontroller does.
    fn made_before_the_move(&self, mut child: Value) {
        let uid = &self.live.get("Order/a")["metadata"]["uid"];
        child["metadata"]["namespace"] = self.live.namespace().into();
        child["metadata"]["labels"]["controller-uid"] = uid.clone();
        child["metadata"]["annotations"]["metacontroller.k8s.io/last-applied-configuration"] =
            child.to_string().into();
        child["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "example.com/v1", "kind": "Order", "name": "a", "uid": uid,
            "controller": true, "blockOwnerDeletion": true,
        }]);
        let create = ["create", "--field-manager=metacontroller", "-f", "-"];
        self.live.kubectl(&create, &child.to_string());
    }

    fn want(&mut self, children: &[Value]) {
        self.live
            .patch("Order/a", json!({"spec": {"children": children}}));
    }

    fn run(&mut self) -> (Output, usize) {
        self.live.attempt(&["-m", &self.module], &[])
    }

    fn uids<const N: usize>(&self, objects: [&str; N]) -> [Value; N] {
        objects.map(|object| self.live.get(object)["metadata"]["uid"].clone())
    }
}

fn map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn pod() -> Value {
    let container = json!({"name": "c", "image": "registry.example/c:1", "workingDir": "/work"});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [container]}})
}

fn job() -> Value {
    let mut spec = pod()["spec"].take();
    spec["restartPolicy"] = "Never".into();
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"template": {"spec": spec}}})
}

/// A story in which Metacontroller has made these children.
fn moved(children: &[Value]) -> Option<Story> {
    let story = Story::new(json!({"children": children}))?;
    for child in children {
        story.made_before_the_move(child.clone());
    }
    Some(story)
}

#[test]
fn the_move_remakes_no_child_and_a_later_edit_does() {
    let Some(mut story) = moved(&[map("a", json!({"k": "v"})), pod(), job()]) else {
        return;
    };
    let objects = ["ConfigMap/a", "Pod/a", "Job/a"];
    let before = story.uids(objects);
    story.run().0.exits(0);
    assert_eq!(story.uids(objects), before);
    let status = &story.live.get("Order/a")["status"];
    assert_eq!(status["children"], json!(["a", "a", "a"]));
    assert_eq!(story.run().1, 0);

    let mut plainer = pod();
    let container = plainer["spec"]["containers"][0].as_object_mut().unwrap();
    container.remove("workingDir");
    story.want(&[plainer, job()]);
    story.run().0.exits(0);
    let [map, pod, job] = story.uids(objects);
    assert!(map.is_null() && pod != before[1] && job == before[2]);
    let container = &story.live.get("Pod/a")["spec"]["containers"][0];
    assert!(container["name"] == "c" && container["workingDir"].is_null());
}

#[test]
fn a_field_from_before_the_move_goes_once_the_hook_drops_it() {
    let Some(mut story) = moved(&[map("a", json!({"kept": "1", "dropped": "1"}))]) else {
        return;
    };
    story.run().0.exits(0);
    story.want(&[map("a", json!({"kept": "1"}))]);
    story.run().0.exits(0);
    assert_eq!(story.live.get("ConfigMap/a")["data"], json!({"kept": "1"}));
}

#[test]
fn a_child_that_the_hook_never_wanted_stays_until_finalize_drops_it() {
    let Some(mut story) = moved(&[]) else {
        return;
    };
    story.made_before_the_move(map("old", json!({})));
    story.run().0.exits(0);
    assert!(story.live.get("ConfigMap/old").is_object());

    story
        .live
        .kubectl(&["delete", "Order/a", "--wait=false"], "");
    story.run().0.exits(0);
    assert_eq!(
        story.uids(["Order/a", "ConfigMap/old"]),
        [Value::Null, Value::Null]
    );
}

#[test]
fn finalize_leaves_the_children_of_a_parent_that_orphans_them() {
    let maps = Vec::from_iter((0..20).map(|index| map(&format!("m{index}"), json!({}))));
    let Some(story) = Story::new(json!({"children": maps})) else {
        return;
    };
    let live = &story.live;
    let _host = live.trimtab(&["run", "-m", &story.module]).spawn();
    eventually("it has its children", || {
        live.get("Order/a")["status"]["children"][19].is_string()
    });

    live.kubectl(
        &["delete", "Order/a", "--cascade=orphan", "--wait=false"],
        "",
    );
    eventually("it is gone", || live.get("Order/a").is_null());
    let mut left = live.all("ConfigMap");
    left.retain(|map| map["metadata"]["labels"]["controller-uid"].is_string());
    assert_eq!(left.len(), maps.len());
}

#[test]
fn what_admission_adds_is_no_reason_to_recreate() {
    // The server appends two tolerations to a list that is owned as a whole.
    let mut tolerant = pod();
    tolerant["spec"]["tolerations"] = json!([{"key": "spot", "operator": "Exists"}]);
    for is_echoed in [false, true] {
        let spec = json!({"children": [tolerant], "returnsWhatItIsShown": is_echoed});
        let Some(mut story) = Story::new(spec) else {
            return;
        };
        story.run().0.exits(0);
        let before = story.uids(["Pod/a"]);
        assert_eq!(story.run().1, 0);
        assert!(before[0].is_string() && story.uids(["Pod/a"]) == before);
    }
}

#[test]
fn a_pod_stays_if_only_admission_would_refuse_its_replacement() {
    let Some(mut story) = moved(&[pod()]) else {
        return;
    };
    let before = story.uids(["Pod/a"]);
    let mut stranded = pod();
    stranded["spec"]["serviceAccountName"] = "missing".into();
    story.want(&[stranded]);
    let plan = story.live.trimtab(&["plan", "--live", "-m", &story.module]);
    plan.run().prints("its replacement is refused");

    let (output, _) = story.run();
    output
        .exits(1)
        .logs("it stays, since its replacement is refused")
        .logs("serviceaccount \"missing\" not found");
    assert_eq!(story.uids(["Pod/a"]), before);
}

#[test]
fn recreate_leaves_a_users_namesake() {
    let mut other = pod();
    other["spec"]["containers"][0]["workingDir"] = "/other".into();
    let Some(mut story) = Story::new(json!({"children": [other]})) else {
        return;
    };
    story.live.create(&pod().to_string());
    let before = story.uids(["Pod/a"]);
    story.run().0.exits(1);
    assert_eq!(story.uids(["Pod/a"]), before);
}

#[test]
fn with_ignore_status_changes_a_hook_is_not_called_for_its_own_status() {
    let Some(mut story) = Story::new(json!({"countsCalls": true})) else {
        return;
    };
    story.run().0.exits(0);
    assert_eq!(story.live.get("Order/a")["status"]["calls"], 1);
}
