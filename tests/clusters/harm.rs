//! A module destroys only what it made: neither a user's object nor a user's field.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_testkit::site::{self, module, policy, site};
use trimtab_testkit::{Fate, World, condition, eventually};

stories! {
    a_namesake_is_left_exactly_as_it_is,
    an_adopted_namesake_is_written_and_never_deleted,
    a_retained_child_outlives_its_rule_and_its_owner,
    the_source_of_a_copy_is_skipped,
    a_renamed_module_takes_over_children_and_fields,
    a_removed_rule_takes_its_remote_child_and_its_fields_along,
    a_rule_that_waits_keeps_children_of_any_name,
    a_rule_that_needs_a_skipped_one_does_not_hold,
    a_policy_does_not_feed_on_its_children,
    a_finished_job_is_not_made_again,
    a_mutation_that_ends_leaves_the_users_deployment,
    a_rule_that_ends_its_own_condition_settles,
    a_rule_does_not_build_on_its_own_change,
    what_the_server_changes_with_a_field_goes_back,
    a_users_copy_of_a_child_is_not_pruned,
    two_modules_share_a_list,
    a_rules_finalizer_and_the_hosts_are_added_by_one_plan,
}

fn policy_with(world: &dyn World, name: &str, config: &str, mut spec: Value) -> String {
    json_patch::merge(&mut spec, &site::rules(config));
    module(world, name, &spec)
}

fn names(world: &dyn World, kind: &str) -> Vec<String> {
    let name = |object: Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    world.all(kind).into_iter().map(name).collect()
}

const SETTINGS: &str = "
rules:
  - name: settings
    when: object.spec.wanted
    generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: '${object.spec.data}'}";

const USERS_SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {own: x, a: x}}";

fn a_namesake_is_left_exactly_as_it_is(world: &mut dyn World) {
    world.create(USERS_SETTINGS);
    world.create(&site("a", json!({"wanted": true, "data": {"a": "1"}})));
    let before = world.get("ConfigMap/settings");

    let (output, writes) = world.attempt(&["-m", &policy(world, "p", SETTINGS)], &[]);
    assert!((output.stdout + &output.stderr).contains("set spec.adopt"));
    assert_eq!((writes, world.all("Event").len()), (1, 1));

    let only_created = format!("{SETTINGS}\n    createOnly: true");
    assert_eq!(world.reconcile(&policy(world, "p", &only_created)), 0);
    world.delete("Site/a");
    assert_eq!(world.get("ConfigMap/settings"), before);
}

fn an_adopted_namesake_is_written_and_never_deleted(world: &mut dyn World) {
    let adopting = policy_with(world, "p", SETTINGS, json!({"adopt": true}));
    world.create(USERS_SETTINGS);
    world.create(&site("a", json!({"wanted": true, "data": {"a": "x"}})));
    world.reconcile(&adopting);
    let adopted = world.get("ConfigMap/settings");
    assert_eq!(
        adopted["metadata"]["annotations"]["trimtab.dev/adopted"],
        "true"
    );
    assert!(adopted["metadata"]["ownerReferences"].is_null());

    world.patch("Site/a", json!({"spec": {"data": {"a": null, "b": "2"}}}));
    world.reconcile(&adopting);
    world.patch("Site/a", json!({"spec": {"wanted": false}}));
    world.reconcile(&adopting);
    let released = world.get("ConfigMap/settings");
    assert_eq!(released["data"], json!({"own": "x", "b": "2"}));
    assert!(released["metadata"]["labels"].is_null());
    assert!(world.get("Site/a")["metadata"]["finalizers"].is_null());
}

fn a_retained_child_outlives_its_rule_and_its_owner(world: &mut dyn World) {
    let owner = site("a", json!({"wanted": true, "data": {"a": "1"}}));
    let plain = policy(world, "p", SETTINGS);
    world.create(&owner);
    world.reconcile(&plain);
    let uid = world.get("ConfigMap/settings")["metadata"]["uid"].take();

    let retaining = policy(world, "p", &format!("{SETTINGS}\n    retain: true"));
    world.reconcile(&retaining);
    world.patch("Site/a", json!({"spec": {"wanted": false}}));
    world.reconcile(&retaining);
    world.delete("Site/a");
    world.create(&owner);
    world.reconcile(&policy(world, "p", SETTINGS));

    let metadata = world.get("ConfigMap/settings")["metadata"].take();
    assert_eq!(metadata["uid"], uid);
    assert!(metadata["annotations"].is_null(), "{metadata}");
    let reference = &metadata["ownerReferences"][0];
    assert_eq!(reference["uid"], world.get("Site/a")["metadata"]["uid"]);
}

fn the_source_of_a_copy_is_skipped(world: &mut dyn World) {
    let config = "
reads: {original: {apiVersion: v1, kind: ConfigMap, name: '${object.spec.from}'}}
rules:
  - name: copy
    forEach: [settings, copy]
    generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${item}'}, data: '${reads.original.data}'}";
    world.create(USERS_SETTINGS);
    world.create(&site("a", json!({"from": "settings"})));
    let before = world.get("ConfigMap/settings");
    world.reconcile(&policy_with(world, "p", config, json!({"adopt": true})));
    assert_eq!(world.get("ConfigMap/copy")["data"], before["data"]);
    assert_eq!(world.get("ConfigMap/settings"), before);
}

const SIZED: &str = "
  - name: size
    when: object.spec.wanted
    mutate: {spec: {size: 9}}";

fn a_renamed_module_takes_over_children_and_fields(world: &mut dyn World) {
    let config = format!("{SETTINGS}{SIZED}");
    let spec = json!({"wanted": true, "size": 1, "data": {"a": "1", "b": "2"}});
    world.create(&site("a", spec));
    world.reconcile(&policy(world, "old", &config));
    let uid = world.get("ConfigMap/settings")["metadata"]["uid"].take();

    let renamed = policy(world, "new", &config);
    world.patch("Site/a", json!({"spec": {"data": {"b": null}}}));
    world.reconcile(&renamed);
    let child = world.get("ConfigMap/settings");
    assert_eq!(child["metadata"]["uid"], uid);
    assert_eq!(child["data"], json!({"a": "1"}));

    world.patch("Site/a", json!({"spec": {"wanted": false}}));
    world.reconcile(&renamed);
    let owner = world.get("Site/a");
    assert_eq!(owner["spec"]["size"], 1);
    assert!(owner["metadata"]["annotations"].is_null(), "{owner}");
    assert!(world.get("ConfigMap/settings").is_null());
}

fn a_removed_rule_takes_its_remote_child_and_its_fields_along(world: &mut dyn World) {
    let name = world.namespace().to_owned();
    let kinds = "pruneKinds: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}]";
    let role = format!(
        "rules:
  - name: role
    generate: {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}}}}{SIZED}"
    );
    world.create(&site("a", json!({"wanted": true, "size": 1})));
    world.reconcile(&policy(world, "p", &role));
    assert!(names(world, "ClusterRole").contains(&name));

    world.reconcile(&policy(world, "p", &format!("{kinds}\nrules: []")));
    assert!(!names(world, "ClusterRole").contains(&name));
    let owner = world.get("Site/a");
    assert_eq!(owner["spec"]["size"], 1);
    assert!(owner["metadata"]["annotations"].is_null(), "{owner}");
    assert!(owner["metadata"]["finalizers"].is_null());
}

fn a_rule_that_waits_keeps_children_of_any_name(world: &mut dyn World) {
    for (owner, wait) in [("a", "after: [first]"), ("b", "when: ready.first")] {
        let config = format!(
            "match: {{apiVersion: {}, kind: Site, name: {owner}}}
rules:
  - name: first
    readyWhen: object.spec.ready
    generate: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {owner}}}}}
  - name: second
    {wait}
    generate: {{apiVersion: v1, kind: Secret, metadata: {{name: '{owner}-${{object.spec.v}}'}}}}",
            site::API_VERSION
        );
        let waiting = policy(world, "p", &config);
        world.create(&site(owner, json!({"ready": true, "v": 1})));
        world.reconcile(&waiting);
        for (is_ready, version) in [(false, 1), (true, 2)] {
            let patch = json!({"spec": {"ready": is_ready, "v": 2}});
            world.patch(&format!("Site/{owner}"), patch);
            world.reconcile(&waiting);
            assert_eq!(names(world, "Secret"), [format!("{owner}-{version}")]);
        }
        world.delete(&format!("Site/{owner}"));
    }
}

fn a_rule_that_needs_a_skipped_one_does_not_hold(world: &mut dyn World) {
    let config = format!(
        "{SETTINGS}
  - name: needs
    after: [settings]
    generate: {{apiVersion: v1, kind: Secret, metadata: {{name: '${{children.settings.metadata.name}}'}}}}
  - name: follows
    after: [settings]
    generate: {{apiVersion: v1, kind: Secret, metadata: {{name: follows}}}}"
    );
    let chain = policy(world, "p", &config);
    world.create(&site("a", json!({"wanted": true, "data": {}})));
    world.reconcile(&chain);
    assert_eq!(names(world, "Secret"), ["follows", "settings"]);
    world.patch("Site/a", json!({"spec": {"wanted": false}}));
    world.reconcile(&chain);
    assert_eq!(names(world, "Secret"), ["follows"]);
    assert!(world.get("ConfigMap/settings").is_null());
}

fn a_policy_does_not_feed_on_its_children(world: &mut dyn World) {
    let copying = |from: &str, to: &str| {
        format!(
            "match: {{apiVersion: v1, kind: {from}}}
rules: [{{name: copy, generate: {{apiVersion: v1, kind: {to}, metadata: {{name: '${{object.metadata.name}}x'}}}}}}]"
        )
    };
    world.create("{apiVersion: v1, kind: Secret, metadata: {name: a}}");
    world.reconcile(&policy(world, "own", &copying("Secret", "Secret")));
    assert_eq!(names(world, "Secret"), ["a", "ax"]);
    world.delete("Secret/a");

    world.create("{apiVersion: v1, kind: Secret, metadata: {name: b}}");
    let there = policy(world, "there", &copying("Secret", "ConfigMap"));
    let back = policy(world, "back", &copying("ConfigMap", "Secret"));
    let (output, _) = world.attempt(&["-m", &there, "-m", &back], &[]);
    assert!((output.stdout + &output.stderr).contains("more than 5 owners"));
    assert_eq!(names(world, "Secret"), ["b", "bxx", "bxxxx"]);
}

fn a_finished_job_is_not_made_again(world: &mut dyn World) {
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "${spec.image}"}]});
    let spec = json!({"spec": {"ttlSecondsAfterFinished": 3600, "template": {"spec": pod}}});
    let mut gate = site::gate(&[site::template("batch/v1", "Job", spec)]);
    gate["config"]["children"][0]["readyCondition"] = "Migrated".into();
    let gate = module(world, "gate", &gate);
    let ttl = |world: &dyn World| world.get("Job/a")["spec"]["ttlSecondsAfterFinished"].take();

    world.create(&site("a", json!({"image": "migrate:1"})));
    world.progress(Fate::Hold);
    world.reconcile(&gate);
    assert_eq!(ttl(world), Value::Null);
    world.progress(Fate::Succeed);
    world.reconcile(&gate);
    assert_eq!(ttl(world), 3600);

    world.delete("Job/a");
    assert_eq!(world.reconcile(&gate), 0);
    assert_eq!(
        condition(&world.get("Site/a"), "Migrated")["status"],
        "True"
    );

    world.patch("Site/a", json!({"spec": {"image": "migrate:2"}}));
    world.reconcile(&gate);
    eventually("the new template runs", || world.get("Job/a").is_object());
}

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {debug: 'true'}}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: app, image: 'app:1', resources: {limits: {memory: 1Gi}}}
        - {name: proxy, image: 'proxy:1'}";

fn a_mutation_that_ends_leaves_the_users_deployment(world: &mut dyn World) {
    let config = "
match: {apiVersion: apps/v1, kind: Deployment}
rules:
  - name: debug
    mutate:
      spec:
        template:
          spec:
            containers:
              - {name: app, env: [{name: LEVEL, value: debug}], resources: {limits: {memory: 2Gi}}}
              - {name: agent, image: 'agent:1', livenessProbe: {httpGet: {port: 80}}}";
    let debug = policy_with(world, "p", config, json!({"selector": "debug"}));
    world.create(WEB);
    let before = world.get("Deployment/web");

    world.reconcile(&debug);
    let changed = world.get("Deployment/web")["spec"]["template"]["spec"]["containers"].take();
    assert_eq!(changed[0]["resources"]["limits"]["memory"], "2Gi");
    assert_eq!(changed[2]["name"], "agent");
    assert_eq!(world.reconcile(&debug), 0);

    world.patch(
        "Deployment/web",
        json!({"metadata": {"labels": {"debug": null}}}),
    );
    world.reconcile(&debug);
    let after = world.get("Deployment/web");
    assert_eq!(after["spec"]["template"], before["spec"]["template"]);
    assert!(!after.to_string().contains("trimtab"), "{after}");
}

fn a_rule_that_ends_its_own_condition_settles(world: &mut dyn World) {
    let config = "
rules: [{name: cap, when: object.spec.size > 5, mutate: {spec: {size: 5}}}]";
    let cap = policy(world, "p", config);
    world.create(&site("a", json!({"size": 9})));
    assert_eq!(world.reconcile(&cap), 1);
    assert_eq!(world.get("Site/a")["spec"]["size"], 5);

    world.patch("Site/a", json!({"spec": {"size": 3}}));
    world.reconcile(&cap);
    let owner = world.get("Site/a");
    assert_eq!(owner["spec"]["size"], 3);
    assert!(owner["metadata"]["annotations"].is_null(), "{owner}");
}

fn a_rule_does_not_build_on_its_own_change(world: &mut dyn World) {
    let config = r#"
rules:
  - name: feed
    mutate:
      metadata: {annotations: {first: "${object.metadata.?annotations.first.orValue(object.spec.name)}"}}
      spec: {size: "${object.spec.size / 2}", list: "${object.spec.list + ['b']}"}
  - name: follow
    mutate: {spec: {copy: "${object.spec.size}"}}"#;
    let feed = policy(world, "p", config);
    world.create(&site("a", json!({"name": "x", "size": 8, "list": ["a"]})));
    world.reconcile(&feed);
    let wanted = json!({"name": "x", "size": 4, "copy": 4, "list": ["a", "b"]});
    assert_eq!(world.get("Site/a")["spec"], wanted);

    let edit = json!({"spec": {"name": "y", "list": ["a", "b", "c"]}});
    world.patch("Site/a", edit);
    world.reconcile(&feed);
    let owner = world.get("Site/a");
    assert_eq!(owner["spec"]["list"], json!(["a", "b", "c"]));
    assert_eq!(owner["metadata"]["annotations"]["first"], "x");
}

fn what_the_server_changes_with_a_field_goes_back(world: &mut dyn World) {
    let config = "
match: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: Service}]
rules:
  - name: inside
    when: object.kind == 'Service'
    mutate: {spec: {type: ClusterIP, sessionAffinity: None}}
  - name: mesh
    when: object.kind == 'Deployment'
    mutate:
      spec:
        strategy: {type: RollingUpdate}
        template:
          spec:
            serviceAccountName: mesh
            containers: [{name: app, env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]";
    let debug = policy_with(world, "p", config, json!({"selector": "debug"}));
    world.create(WEB);
    let app = json!({"name": "app", "image": "app:1", "env": [{"name": "NODE"}]});
    let strategy = json!({"type": "Recreate", "rollingUpdate": null});
    let spec = json!({"strategy": strategy, "template": {"spec": {"containers": [app]}}});
    world.patch("Deployment/web", json!({"spec": spec}));
    world.create(
        "
apiVersion: v1
kind: Service
metadata: {name: web, labels: {debug: 'on'}}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  ports: [{port: 80}]",
    );
    let objects = ["Deployment/web", "Service/web"];
    let specs = |world: &dyn World| objects.map(|name| world.get(name)["spec"].take());
    let before = specs(world);

    world.reconcile(&debug);
    let [deployment, service] = specs(world);
    assert_eq!(deployment["template"]["spec"]["serviceAccount"], "mesh");
    assert_eq!(service["type"], "ClusterIP");

    for name in objects {
        world.patch(name, json!({"metadata": {"labels": {"debug": null}}}));
    }
    world.reconcile(&debug);
    assert_eq!(specs(world), before);
}

fn a_users_copy_of_a_child_is_not_pruned(world: &mut dyn World) {
    let settings = policy(world, "p", SETTINGS);
    world.create(&site("a", json!({"wanted": true, "data": {"a": "1"}})));
    world.reconcile(&settings);
    let metadata = world.get("ConfigMap/settings")["metadata"].take();
    let backup = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
        "name": "backup",
        "labels": metadata["labels"],
        "ownerReferences": metadata["ownerReferences"],
    }});
    world.create(&backup.to_string());

    world.patch("Site/a", json!({"spec": {"wanted": false}}));
    world.reconcile(&settings);
    let left = names(world, "ConfigMap");
    assert!(left.contains(&"backup".into()), "{left:?}");
    assert!(!left.contains(&"settings".into()), "{left:?}");
}

fn two_modules_share_a_list(world: &mut dyn World) {
    let [a, b] = ["a", "b"].map(|name| {
        let list = format!("${{object.spec.list + ['{name}']}}");
        let when = format!("object.spec.{name}");
        let rule = json!({"name": "add", "when": when, "mutate": {"spec": {"list": list}}});
        policy(world, name, &json!({"rules": [rule]}).to_string())
    });
    let list = |world: &dyn World| world.get("Site/a")["spec"]["list"].take();
    world.create(&site("a", json!({"a": true, "b": true, "list": ["own"]})));
    world.reconcile(&a);
    world.reconcile(&b);
    assert_eq!(world.reconcile(&a), 0);
    assert_eq!(list(world), json!(["own", "a", "b"]));

    world.patch("Site/a", json!({"spec": {"a": false}}));
    world.reconcile(&a);
    world.reconcile(&b);
    assert_eq!(list(world), json!(["own", "b"]));
    world.patch("Site/a", json!({"spec": {"b": false}}));
    world.reconcile(&b);
    assert_eq!(list(world), json!(["own"]));
}

fn a_rules_finalizer_and_the_hosts_are_added_by_one_plan(world: &mut dyn World) {
    let [users, rules, hosts] = [
        "example.com/user",
        "example.com/rule",
        "children.trimtab.dev/p",
    ];
    for (name, is_kept, is_first) in [
        ("a", true, true),
        ("b", true, false),
        ("c", false, true),
        ("d", false, false),
    ] {
        let when = "object.spec.wanted";
        let metadata = json!({"name": format!("{}-{name}", world.namespace())});
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata});
        let mut both = [
            json!({"name": "role", "when": when, "generate": role}),
            json!({"name": "hold", "when": when, "keep": is_kept, "mutate": {"metadata": {"finalizers": [rules]}}}),
        ];
        if is_first {
            both.reverse();
        }
        let matched = json!({"apiVersion": site::API_VERSION, "kind": "Site", "name": name});
        let module = policy(
            world,
            "p",
            &json!({"match": matched, "rules": both}).to_string(),
        );
        let owner = format!("Site/{name}");
        let finalizers = |world: &dyn World| -> BTreeSet<String> {
            serde_json::from_value(world.get(&owner)["metadata"]["finalizers"].take()).unwrap()
        };
        world.create(&site(name, json!({"wanted": true})));
        world.patch(&owner, json!({"metadata": {"finalizers": [users]}}));

        // Each finalizer takes one write, and so does the child. A fourth would put a finalizer back.
        assert_eq!(world.reconcile(&module), 3, "{name}");
        assert_eq!(
            finalizers(world),
            [users, rules, hosts].map(String::from).into()
        );

        world.patch(&owner, json!({"spec": {"wanted": false}}));
        world.reconcile(&module);
        let mut left = BTreeSet::from([users.to_owned()]);
        left.extend(is_kept.then(|| rules.to_owned()));
        assert_eq!(finalizers(world), left, "{name}");
    }
}
