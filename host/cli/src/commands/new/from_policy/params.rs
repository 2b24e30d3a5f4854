//! Writes the policy's parameter into the module, as a variable.
//!
//! A literal needs no read, so the rules can still be compiled into a native policy.

use serde_json::Value;
use trimtab_conventions::object::group_and_kind;

use super::findings::Findings;
use super::module::Variable;
use super::source::{Source, list, text};

/// None means that the policy has no parameter.
pub fn variable(source: &Source<'_>, findings: &mut Findings) -> Option<Variable> {
    if source.spec()["paramKind"].is_null() {
        return None;
    }
    let mut name = String::from("params");
    while list(&source.spec()["variables"])
        .iter()
        .any(|own| own["name"] == name)
    {
        name.push('_');
    }

    let mut expression = String::new();
    match find(source) {
        Ok(object) => {
            let kind = text(&object["kind"]);
            findings.note(&format!("`variables.{name}` is a copy of the parameter, so a change to that {kind} has no effect"));
            expression = literal(&without_bookkeeping(object), 0);
        }
        Err(cause) => findings.refuse("spec.paramKind", &cause),
    }
    Some(Variable { name, expression })
}

fn find<'a>(source: &Source<'a>) -> Result<&'a Value, String> {
    let (group, kind) = group_and_kind(&source.spec()["paramKind"]);
    let reference = &source.binding["spec"]["paramRef"];
    let name = text(&reference["name"]);
    let namespace = text(&reference["namespace"]);
    if (group, kind) == ("", "Secret") {
        return Err("a Secret's values are not copied into a module; read it with `reads`".into());
    }
    if name.is_empty() {
        return Err("it needs a binding whose `paramRef` has a `name`, and no `selector`".into());
    }

    let namespace_of = |object: &'a Value| text(&object["metadata"]["namespace"]);
    let mut objects = source.of_kind(group, kind);
    objects.retain(|object| object["metadata"]["name"] == name);
    let is_namespaced = (group, kind) == ("", "ConfigMap")
        || objects
            .iter()
            .any(|object| !namespace_of(object).is_empty())
        || source
            .definitions(group)
            .any(|crd| crd["names"]["kind"] == kind && crd["scope"] == "Namespaced");
    if is_namespaced && namespace.is_empty() {
        return Err(
            "the binding's `paramRef` has no `namespace`, so each namespace has its own parameter"
                .into(),
        );
    }

    objects.retain(|object| ["", namespace].contains(&namespace_of(object)));
    match objects[..] {
        [object] => Ok(object),
        _ => Err(format!("give the {kind} `{name}` with --from too, once")),
    }
}

/// An object from `kubectl get` has fields that would only make the module hard to read.
fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
    }
    object
}

/// JSON is CEL too, but a server wants one type for all entries of a list or a map. So each is `dyn`.
fn literal(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let mut entries = Vec::new();
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let key = Value::from(key.as_str());
                entries.push(format!("\n{indent}  {key}: {}", literal(field, depth + 1)));
            }
            format!("dyn({{{}\n{indent}}})", entries.join(","))
        }
        Value::Array(items) => {
            entries.extend(items.iter().map(|item| literal(item, depth)));
            format!("dyn([{}])", entries.join(", "))
        }
        scalar => format!("dyn({scalar})"),
    }
}
