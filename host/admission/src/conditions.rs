//! Selectors and exceptions as expressions for the API server.

use serde_json::json;
use trimtab_engine::{Exception, WORKLOADS};
use trimtab_model::Selector;

use crate::targets::Target;

pub const TRUE: &str = "true";

/// JSON's literals are CEL's too.
pub fn quoted(text: &str) -> String {
    json!(text).to_string()
}

/// `expression` as an operand.
pub fn enclosed(expression: &str) -> String {
    // The line break ends a comment.
    let end = if expression.contains("//") { "\n" } else { "" };
    format!("({}{end})", expression.trim())
}

pub fn all(mut terms: Vec<String>) -> String {
    terms.retain(|term| term != TRUE);
    match &terms[..] {
        [] => TRUE.into(),
        [only] => only.clone(),
        _ => enclosed(&terms.join(" && ")),
    }
}

pub fn any(terms: Vec<String>) -> String {
    match &terms[..] {
        _ if terms.iter().any(|term| term == TRUE) => TRUE.into(),
        [] => "false".into(),
        [only] => only.clone(),
        _ => enclosed(&terms.join(" || ")),
    }
}

/// What must hold of any request that is reviewed.
pub fn of_any_request(targets: &[Target]) -> String {
    let mut terms =
        vec!["(oldObject == null || !has(oldObject.metadata.deletionTimestamp))".into()];
    // The host's Pods need a node, so nodes must be able to join with no host.
    if targets.iter().any(|own| own.kind.is("", "Node")) {
        terms.push("!('system:nodes' in request.userInfo.?groups.orValue([]))".into());
    }
    all(terms)
}

/// `of_template` of the Pod template if `root` is a workload, and else `root` itself.
pub fn in_template(root: &str, of_template: impl Fn(&str) -> String) -> String {
    let mut expression = root.to_owned();
    let mut paths = WORKLOADS.map(|(.., path)| path).to_vec();
    paths.sort_unstable();
    paths.dedup();
    for path in paths {
        let own = WORKLOADS.iter().filter(|(.., own)| *own == path);
        let kinds = own.map(|(api_version, name, _)| format!("{api_version} {name}"));
        let kinds = json!(Vec::from_iter(kinds));
        let template = of_template(&format!("{root}.{path}"));
        expression = format!(
            "({root}.apiVersion + ' ' + {root}.kind) in {kinds} ? dyn({template}) : {expression}"
        );
    }
    enclosed(&format!("{root}.kind == 'Pod' ? {root} : {expression}"))
}

fn has_labels(selector: &Selector, labelled: &str) -> String {
    let labels = format!("{labelled}.?metadata.?labels.orValue({{}})");
    let mut terms = Vec::new();
    for (key, values, is_negated) in selector.requirements() {
        let key = quoted(key);
        let mut term = format!("{key} in {labels}");
        if !values.is_empty() {
            term += &format!(" && {labels}[{key}] in {}", json!(values));
        }
        let not = if is_negated { "!" } else { "" };
        terms.push(format!("{not}({term})"));
    }
    all(terms)
}

/// Whether `root` is among `targets`, whatever its Namespace's labels. `labelled` is `root`, or its Pod template.
pub fn is_target(targets: &[Target], root: &str, labelled: &str) -> String {
    let mut narrowings = Vec::new();
    for target in targets {
        let mut terms = vec![has_labels(&target.selector, labelled)];
        if let Some(namespaces) = &target.namespaces {
            terms.push(format!("request.namespace in {}", json!(namespaces)));
        }
        if let Some(names) = &target.names {
            terms.push(format!(
                "{root}.metadata.?name.orValue('') in {}",
                json!(names)
            ));
        }
        narrowings.push(all(terms));
    }
    if narrowings.iter().all(|own| *own == narrowings[0]) {
        return narrowings.pop().unwrap_or_else(|| "false".into());
    }

    let mut choices = Vec::new();
    for (target, narrowing) in targets.iter().zip(narrowings) {
        let kinds = target.kinds();
        let kinds = kinds
            .iter()
            .map(|kind| format!("{}/{}", kind.group(), kind.name));
        let kinds = json!(Vec::from_iter(kinds));
        let has_kind = format!("(request.kind.group + '/' + request.kind.kind) in {kinds}");
        choices.push(all(vec![has_kind, narrowing]));
    }
    any(choices)
}

/// Whether `exception` covers `object`. `labelled` is `object`, or its Pod template.
pub fn is_covered(exception: &Exception, labelled: &str) -> String {
    let mut terms = vec![has_labels(&exception.selector, labelled)];
    if let Some(namespace) = &exception.namespace {
        let own = "object.apiVersion == 'v1' && object.kind == 'Namespace' \
                   ? object.metadata.name : object.metadata.?namespace.orValue('')";
        terms.push(format!("({own}) == {}", quoted(namespace)));
    }
    if let Some(name) = &exception.name {
        terms.push(has_name(name));
    }
    // The server has no clock to read. So with no host to remove it, an exception ends only for new objects.
    if let Some(until) = exception.until {
        terms.push(format!(
            "timestamp(object.metadata.creationTimestamp) < timestamp('{until}')"
        ));
    }
    all(terms)
}

/// As the engine has it in [`Exception::follows_controller`].
fn has_name(wildcard: &str) -> String {
    let mut pattern = String::from("^");
    for character in wildcard.chars() {
        match character {
            '*' => pattern.push_str(".*"),
            '-' => pattern.push('-'),
            _ if character.is_ascii_punctuation() => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    let ending_in = |suffix: &str| quoted(&format!("{pattern}{suffix}$"));
    let (exact, revision, run) = (ending_in(""), ending_in("-[^-]*"), ending_in("-[0-9]+"));
    format!(
        "(object.metadata.name.matches({exact}) || \
         (request.kind.group + '/' + request.kind.kind) in ['/Pod', 'apps/ReplicaSet', 'batch/Job'] && \
         object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && \
         (o.name.matches({exact}) || o.kind == 'ReplicaSet' && o.name.matches({revision}) || \
         o.kind == 'Job' && o.name.matches({run}))))"
    )
}
