use serde_json::{Value, json};

use super::*;
use crate::schema::Catalog;
use crate::{Kind, RefusalKind, Verb, diff};

fn request(manager: &str, api_version: &str, kind: &str, verb: Verb) -> Request {
    let mut request = Request::new(manager, Kind::new(api_version, kind).key("ns", "a"), verb);
    if let Verb::Apply { body, .. } | Verb::Create(body) = &mut request.verb {
        json_patch::merge(body, &identity(&request.target));
    }
    request
}

fn deployment(manager: &str, verb: Verb) -> Request {
    request(manager, "apps/v1", "Deployment", verb)
}

fn apply(body: Value) -> Verb {
    Verb::Apply { body, force: false }
}

fn pod(container: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

fn run(current: Option<&Value>, request: &Request) -> Result<Written, Refusal> {
    let info = Catalog::default().get(&request.target.kind);
    let written = perform(&info, current, request)?;
    check(&info, request, current, &written.object)?;
    Ok(written)
}

fn changed(current: &Value, request: &Request) -> Vec<String> {
    let after = run(Some(current), request).unwrap().object;
    let changes = diff::objects(
        &Catalog::default().get(&request.target.kind),
        Some(current),
        Some(&after),
    );
    changes.into_iter().map(|change| change.path).collect()
}

#[test]
fn an_apply_is_respelled_and_its_repeat_changes_nothing() {
    let request = deployment(
        "m",
        apply(pod(
            json!({"name": "c", "args": [], "env": [{"name": "E", "value": ""}], "ports": [{"containerPort": 80}],
            "resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}}),
        )),
    );
    let first = run(None, &request).unwrap().object;
    assert_eq!(
        first["spec"]["template"]["spec"]["containers"][0],
        json!({"name": "c", "env": [{"name": "E"}], "ports": [{"containerPort": 80, "protocol": "TCP"}],
            "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}, "imagePullPolicy": "IfNotPresent",
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"})
    );
    assert_eq!(run(Some(&first), &request).unwrap().object, first);
}

#[test]
fn an_empty_text_gets_the_fields_default() {
    let port = json!({"containerPort": 80, "protocol": ""});
    let create = Verb::Create(pod(json!({"name": "c", "ports": [port]})));
    let stored = run(None, &deployment("m", create)).unwrap().object;
    assert_eq!(
        stored["spec"]["template"]["spec"]["containers"][0]["ports"],
        json!([{"containerPort": 80, "protocol": "TCP"}])
    );
}

#[test]
fn an_apply_removes_what_it_dropped_and_keeps_what_others_own() {
    let env = |names: &[&str]| {
        apply(pod(
            json!({"name": "c", "env": Vec::from_iter(names.iter().map(|n| json!({"name": n})))}),
        ))
    };
    let first = run(None, &deployment("m", env(&["A", "B"])))
        .unwrap()
        .object;
    let second = run(Some(&first), &deployment("other", env(&["B", "C"])))
        .unwrap()
        .object;
    assert_eq!(
        changed(&second, &deployment("m", env(&[]))),
        ["spec.template.spec.containers[name=c].env[name=A]"]
    );
}

#[test]
fn a_patched_field_conflicts_until_it_is_forced() {
    let body = json!({"spec": {"replicas": 2}});
    let first = run(None, &deployment("m", apply(body.clone())))
        .unwrap()
        .object;
    let edited = run(
        Some(&first),
        &deployment(
            "kubectl",
            Verb::MergePatch(json!({"spec": {"replicas": 5}})),
        ),
    )
    .unwrap()
    .object;
    let refusal = run(Some(&edited), &deployment("m", apply(body.clone()))).unwrap_err();
    assert_eq!(
        refusal,
        RefusalKind::Ownership.because("Apply failed: conflict with \"kubectl\": .spec.replicas")
    );
    let forced = run(
        Some(&edited),
        &deployment("m", Verb::Apply { body, force: true }),
    )
    .unwrap();
    assert_eq!(
        forced.taken,
        [(vec!["f:spec".into(), "f:replicas".into()], "kubectl".into())]
    );
    assert_eq!(forced.object["spec"]["replicas"], 2);
}

#[test]
fn generations_move_as_on_the_server() {
    let annotate = json!({"metadata": {"annotations": {"a": "b"}}});
    for (api_version, kind, patch, generation) in [
        ("apps/v1", "Deployment", &annotate, json!(2)),
        (
            "apps/v1",
            "Deployment",
            &json!({"metadata": {"labels": {"a": "b"}}}),
            json!(1),
        ),
        ("apps/v1", "DaemonSet", &annotate, json!(1)),
        ("x.dev/v1", "Thing", &annotate, json!(1)),
        ("x.dev/v1", "Thing", &json!({"spec": {"a": 1}}), json!(2)),
        ("x.dev/v1", "Thing", &json!({"status": {"a": 1}}), json!(1)),
        ("v1", "ConfigMap", &json!({"data": {"a": "b"}}), Value::Null),
    ] {
        let first = run(
            None,
            &request(
                "m",
                api_version,
                kind,
                Verb::Create(json!({"status": {"x": 1}})),
            ),
        )
        .unwrap()
        .object;
        assert!(
            kind == "ConfigMap" || first["status"].is_null(),
            "a create drops the status"
        );
        let after = run(
            Some(&first),
            &request("m", api_version, kind, Verb::MergePatch(patch.clone())),
        )
        .unwrap()
        .object;
        assert_eq!(
            after["metadata"]["generation"], generation,
            "{kind} {patch}"
        );
    }
}

#[test]
fn a_status_write_changes_only_the_status() {
    let first = run(
        None,
        &request(
            "m",
            "x.dev/v1",
            "Thing",
            Verb::Create(json!({"spec": {"a": 1}})),
        ),
    )
    .unwrap()
    .object;
    let patch = Verb::MergePatch(json!({"spec": {"a": 2}, "status": {"ok": true}}));
    assert_eq!(
        changed(
            &first,
            &Request {
                status: true,
                ..request("m", "x.dev/v1", "Thing", patch)
            }
        ),
        ["status.ok"]
    );
}

#[test]
fn string_data_is_compared_as_data() {
    let request = request(
        "m",
        "v1",
        "Secret",
        apply(json!({"stringData": {"k": "hi"}})),
    );
    let first = run(None, &request).unwrap().object;
    assert_eq!(
        (&first["data"], first.get("stringData")),
        (&json!({"k": "aGk="}), None)
    );
    assert!(changed(&first, &request).is_empty());
}

#[test]
fn a_write_leaves_the_rest_of_a_loaded_object_as_it_was_given() {
    let mut loaded = pod(
        json!({"name": "c", "ports": [{"containerPort": 80}], "resources": {"limits": {"cpu": "1000m"}}}),
    );
    json_patch::merge(
        &mut loaded,
        &identity(&Kind::new("apps/v1", "Deployment").key("ns", "a")),
    );
    let label = deployment(
        "m",
        Verb::MergePatch(json!({"metadata": {"labels": {"a": "b"}}})),
    );
    assert_eq!(
        run(Some(&loaded), &label).unwrap().object["spec"],
        loaded["spec"]
    );
}

#[test]
fn invalid_writes_name_the_field() {
    for (body, message) in [
        (
            json!({"spec": {"replica": 1}}),
            "spec.replica is not declared in the schema; did you mean `replicas`?",
        ),
        (
            pod(json!({"name": "c", "env": [{"name": "E", "value": 1}]})),
            "containers[0].env[0].value must be a string",
        ),
        (
            pod(json!({"name": "c", "env": [{"name": "E"}, {"name": "E"}]})),
            "env[1] repeats an earlier entry",
        ),
        (
            json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}}}}),
            "maxUnavailable may not be 0 when `maxSurge` is 0",
        ),
        (
            json!({"metadata": {"labels": {"a": "x".repeat(64)}}}),
            "must be at most 63",
        ),
        (
            json!({"metadata": {"annotations": {"a": "x".repeat(300_000)}}}),
            "more than 262144 bytes",
        ),
    ] {
        let refusal = run(None, &deployment("m", apply(body))).unwrap_err();
        assert!(refusal.message.contains(message), "{refusal}");
    }
}

#[test]
fn an_effect_gives_the_changes_that_a_diff_of_whole_objects_does() {
    let container = json!({"name": "c", "image": "a", "resources": {"limits": {"cpu": "1000m"}}});
    let first = deployment("m", apply(pod(container.clone())));
    let info = Catalog::default().get(&first.target.kind);
    let stored = run(None, &first).unwrap().object;
    // A file has neither defaults nor managedFields.
    let file = first.verb.body().unwrap().clone();

    for (verb, is_change) in [
        (apply(pod(container)), false),
        (Verb::MergePatch(json!({"spec": {"replicas": 1}})), false),
        (Verb::MergePatch(json!({"spec": {"replicas": 2}})), true),
        (Verb::MergePatch(json!({"spec": null})), true),
        (
            Verb::MergePatch(json!({"metadata": {"labels": {"a": "b"}}})),
            true,
        ),
        (Verb::MergePatch(json!({"extra": {"a": "b"}})), true),
    ] {
        let request = deployment("m", verb);
        for current in [&stored, &file].map(|own| Stored::of(own.clone())) {
            let effect = Effect::of(&info, Some(&current), &request).unwrap();
            let changes = effect.changes(&info, Some(&current));
            let whole = diff::objects(&info, Some(&current.value), Some(&effect.after.value));
            assert_eq!(changes, whole, "{request:?}");
            assert_eq!(!changes.is_empty(), is_change, "{request:?}");
        }
    }
}
