//! From `matchConstraints` and a binding's `matchResources` to `match`, and to conditions for what that cannot say.

use serde_json::{Map, Value, json};
use trimtab_admission::POD_SUBRESOURCES;

use super::findings::Findings;
use super::kinds::{self, Builtin, Target, api_version};
use super::module::Match;
use super::names::{Names, covers};
use super::source::{Source, list, texts};

const RULES: &str = "spec.matchConstraints.resourceRules";
const OPERATIONS: [&str; 2] = ["CREATE", "UPDATE"];

#[derive(Default)]
pub struct Selection {
    pub matches: Vec<Match>,
    /// Expressions that must all be true.
    pub conditions: Vec<String>,
    pub uses_request: bool,
}

pub fn select(source: &Source<'_>, builtin: Builtin<'_>, findings: &mut Findings) -> Selection {
    check_operations(source, findings);
    let mut selection = Selection::default();
    let mut tests = Vec::new();
    for target in kinds::targets(source, builtin, findings) {
        let [created, updated] =
            OPERATIONS.map(|operation| Names::reviewed(source, &target, &target.plural, operation));
        if target.is("", "pods") {
            check_pod_subresources(source, &target, &updated, findings);
        }
        if created.is_empty() && updated.is_empty() {
            findings.note(&format!(
                "`{}` is left out, since no request to Kubernetes 1.34 would match",
                target.plural
            ));
            continue;
        }
        if target.is("coordination.k8s.io", "leases") {
            findings.refuse(RULES, "`leases` are never reviewed");
        }
        selection.matches.push(entry(source, &target, findings));
        selection.uses_request |= created != updated;
        tests.push(test(&created, &updated));
    }

    if selection.matches.is_empty() {
        findings.refuse_if_alone(RULES, "they match no resource that Kubernetes 1.34 serves");
    }
    if selection.uses_request {
        findings.note(
            "the policy tells CREATE from UPDATE, so `when` tests `request.operation`, and the rules hold only at \
             admission. Remove that test to have `plan` and reports too. An object that already breaks a rule can \
             still be edited then",
        );
    }
    selection.conditions = conditions(&selection.matches, tests);
    selection
}

fn check_operations(source: &Source<'_>, findings: &mut Findings) {
    let rules = list(&source.spec()["matchConstraints"]["resourceRules"]);
    for (index, rule) in rules.iter().enumerate() {
        for operation in texts(&rule["operations"]) {
            let subject = match operation {
                "DELETE" | "CONNECT" => operation,
                "*" => "`*` includes DELETE, which",
                _ => continue,
            };
            let cause = format!("{subject} is not reviewed; a module sees only CREATE and UPDATE");
            findings.refuse(&format!("{RULES}[{index}].operations"), &cause);
        }
    }
}

fn check_pod_subresources(
    source: &Source<'_>,
    pods: &Target,
    updated: &Names<'_>,
    findings: &mut Findings,
) {
    let mut added = Vec::new();
    for subresource in POD_SUBRESOURCES {
        let names = Names::reviewed(source, pods, subresource, "UPDATE");
        if names == *updated {
            continue;
        }
        if names.is_empty() {
            added.push(subresource);
        } else {
            findings.refuse(
                RULES,
                &format!("`{subresource}` is reviewed only together with an UPDATE of `pods`"),
            );
        }
    }
    if !added.is_empty() {
        findings.note(&format!(
            "the module also judges a Pod's update through {}",
            added.join(" and ")
        ));
    }
}

fn test(created: &Names<'_>, updated: &Names<'_>) -> Option<String> {
    if created == updated {
        return created.test();
    }
    let mut choices = Vec::new();
    for (operation, names) in OPERATIONS.into_iter().zip([created, updated]) {
        if !names.is_empty() {
            let mut parts = vec![format!("request.operation == '{operation}'")];
            parts.extend(names.test());
            choices.push(parts.join(" && "));
        }
    }
    Some(choices.join(" || "))
}

/// Each of `tests` is about the entry of `matches` at its place.
fn conditions(matches: &[Match], mut tests: Vec<Option<String>>) -> Vec<String> {
    if tests.windows(2).all(|pair| pair[0] == pair[1]) {
        return Vec::from_iter(tests.pop().flatten());
    }
    let mut conditions = Vec::new();
    for (own, test) in matches.iter().zip(tests) {
        let Match {
            api_version, kind, ..
        } = own;
        let other = format!("object.apiVersion != '{api_version}' || object.kind != '{kind}'");
        conditions.extend(test.map(|test| format!("{other} || {test}")));
    }
    conditions
}

fn entry(source: &Source<'_>, target: &Target, findings: &mut Findings) -> Match {
    let both = [
        &source.spec()["matchConstraints"],
        &source.binding["spec"]["matchResources"],
    ];
    let mut of_object = Vec::from(both.map(|own| &own["objectSelector"]));
    let mut of_namespace = Vec::from(both.map(|own| &own["namespaceSelector"]));
    // The server tests a Namespace's own labels, and lets other cluster-scoped objects match.
    if target.is("", "namespaces") {
        of_object.append(&mut of_namespace);
    } else if !target.resource.namespaced {
        of_namespace.clear();
    }
    if merge(&both.map(|own| &own["objectSelector"])).is_some() {
        findings.note("`selector` tests the new object alone, so an update that removes the labels is not judged");
    }

    Match {
        api_version: api_version(&target.group, version(source, target, findings)),
        kind: target.resource.kind.clone(),
        templates: target.is("", "pods") && has_templates(source, findings),
        selector: merge(&of_object),
        namespace_selector: merge(&of_namespace),
    }
}

/// A module sees each object in one version.
fn version<'t>(source: &Source<'_>, target: &'t Target, findings: &mut Findings) -> &'t str {
    let constraints = &source.spec()["matchConstraints"];
    let plural = &target.plural;
    let mut named = Vec::new();
    for rule in list(&constraints["resourceRules"]) {
        if OPERATIONS
            .iter()
            .any(|operation| covers(rule, target, plural, operation))
        {
            named.extend(texts(&rule["apiVersions"]));
        }
    }
    let mut served = Vec::from_iter(target.versions.iter().map(String::as_str));
    served.retain(|version| named.contains(version) || named.contains(&"*"));
    named.retain(|version| *version != "*" && !served.contains(version));
    named.dedup();

    let chosen = served[0];
    if !named.is_empty() {
        let gone = named.join(", ");
        findings.note(&format!(
            "`{plural}` is not served as {gone}, so a file in such a version is not judged"
        ));
    }
    if served.len() > 1 {
        findings.note(&format!("the policy names several versions of `{plural}`, and the module judges each object as {chosen}"));
    }
    let bound = &source.binding["spec"]["matchResources"];
    for (path, own) in [
        ("spec.matchConstraints", constraints),
        ("the binding's spec.matchResources", bound),
    ] {
        if own["matchPolicy"] == "Exact" && target.versions.len() > 1 {
            let cause = format!(
                "`Exact` tells the versions of `{plural}` apart, and a module sees them all"
            );
            findings.refuse(&format!("{path}.matchPolicy"), &cause);
        }
    }
    chosen
}

/// Kyverno extends a policy to workloads only if it is about all Pods and nothing else.
fn has_templates(source: &Source<'_>, findings: &mut Findings) -> bool {
    let constraints = &source.spec()["matchConstraints"];
    let [rule] = list(&constraints["resourceRules"]) else {
        return false;
    };
    let is_all_pods = texts(&rule["apiGroups"]) == [""]
        && texts(&rule["apiVersions"]) == ["v1"]
        && texts(&rule["resources"]) == ["pods"]
        && list(&rule["resourceNames"]).is_empty()
        && list(&constraints["excludeResourceRules"]).is_empty()
        && merge(&[&constraints["objectSelector"]]).is_none();
    let controllers = &source.spec()["autogen"]["podControllers"]["controllers"];
    if !source.is_kyverno() || !is_all_pods || *controllers == json!([]) {
        return false;
    }

    findings.note(match controllers.is_null() {
        true => "`templates` stands for autogen, and also covers ReplicationControllers",
        false => "`templates` covers every built-in workload, whichever spec.autogen.podControllers lists",
    });
    true
}

/// One selector for what all of these select. None selects everything.
fn merge(selectors: &[&Value]) -> Option<Value> {
    let mut labels = Map::new();
    let mut expressions = Vec::new();
    for selector in selectors {
        for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
            if labels.entry(key).or_insert_with(|| value.clone()) != value {
                expressions.push(json!({"key": key, "operator": "In", "values": [value]}));
            }
        }
        expressions.extend_from_slice(list(&selector["matchExpressions"]));
    }

    let mut merged = Map::new();
    if !labels.is_empty() {
        merged.insert("matchLabels".into(), labels.into());
    }
    if !expressions.is_empty() {
        merged.insert("matchExpressions".into(), expressions.into());
    }
    (!merged.is_empty()).then(|| merged.into())
}
