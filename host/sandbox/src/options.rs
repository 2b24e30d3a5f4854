//! The `options` of manifests, actions and requests: the JSON by which the frozen interface grows.

use std::collections::{BTreeMap, BTreeSet};

use jsonptr::PointerBuf;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use trimtab_engine::{Children, ExpectedField, Fault, History, Input, PolicyViolation, Role, View};
use trimtab_model::schema::Origin;
use trimtab_model::{Key, Kind, Object, Parts};

/// The values of the options in `names`, each null if it is not given. Any other is refused.
pub(crate) fn known<const N: usize>(
    text: Option<&str>,
    names: [&str; N],
) -> Result<[Value; N], String> {
    let mut options: Map<String, Value> = serde_json::from_str(text.unwrap_or("{}"))
        .map_err(|_| "`options` must be a JSON object".to_owned())?;
    let values = names.map(|name| options.remove(name).unwrap_or_default());
    match options.keys().next() {
        Some(name) => Err(format!("this host does not know the option `{name}`")),
        None => Ok(values),
    }
}

fn parse<T: DeserializeOwned>(name: &str, option: Value) -> Result<Option<T>, String> {
    serde_json::from_value(option)
        .map_err(|error| format!("the option `{name}` is not valid: {error}"))
}

/// An option that is true or false. It is false if it is not given.
pub(crate) fn flag(name: &str, option: Value) -> Result<bool, String> {
    Ok(parse(name, option)?.unwrap_or_default())
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// A struct that flattens this must deny unknown fields itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct KindRef {
    pub api_version: String,
    pub kind: String,
    pub cluster: Option<String>,
}

impl KindRef {
    pub fn of(kind: &Kind) -> Self {
        Self {
            api_version: kind.api_version.to_string(),
            kind: kind.name.to_string(),
            cluster: unless_empty(&kind.cluster),
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
            .in_cluster(self.cluster.as_deref().unwrap_or_default())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObjectRef {
    #[serde(flatten)]
    pub kind: KindRef,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    pub fn of(key: &Key) -> Self {
        Self {
            kind: KindRef::of(&key.kind),
            namespace: unless_empty(&key.namespace),
            name: key.name.to_string(),
        }
    }

    pub fn key(&self) -> Key {
        self.kind
            .kind()
            .key(self.namespace.as_deref().unwrap_or_default(), &self.name)
    }
}

/// A manifest's `fields`.
pub(crate) fn fields(option: Value) -> Result<BTreeMap<Kind, Parts>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Fields {
        #[serde(flatten)]
        kind: KindRef,
        paths: Vec<String>,
    }
    let mut fields = BTreeMap::new();
    for Fields { kind, paths } in parse::<Vec<Fields>>("fields", option)?.unwrap_or_default() {
        fields.insert(kind.kind(), Parts::of(paths.iter().map(String::as_str)));
    }
    Ok(fields)
}

/// A manifest's `children`, for the module that writes under the name `module`.
pub(crate) fn children(option: Value, module: &str) -> Result<Option<Children>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Given {
        kinds: Vec<KindRef>,
        #[serde(default)]
        other_namespaces: bool,
        #[serde(default)]
        prune_unselected: bool,
    }
    let Some(given) = parse::<Given>("children", option)? else {
        return Ok(None);
    };
    Ok(Some(Children {
        other_namespaces: given.other_namespaces,
        prune_unselected: given.prune_unselected,
        ..Children::new(module, given.kinds.iter().map(KindRef::kind).collect())
    }))
}

/// A manifest's `defines` or `optional`.
pub(crate) fn kinds(name: &str, option: Value) -> Result<BTreeSet<Kind>, String> {
    let kinds = parse::<Vec<KindRef>>(name, option)?.unwrap_or_default();
    Ok(kinds.iter().map(KindRef::kind).collect())
}

/// A manifest's `expectedFields`.
pub(crate) fn expected_fields(option: Value) -> Result<Vec<ExpectedField>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Given {
        kinds: Vec<KindRef>,
        path: Vec<String>,
        place: String,
    }
    let convert = |Given { kinds, path, place }| ExpectedField {
        kinds: kinds.iter().map(KindRef::kind).collect(),
        path,
        place,
    };
    let given = parse::<Vec<Given>>("expectedFields", option)?;
    Ok(given.into_iter().flatten().map(convert).collect())
}

/// A manifest's `crds`. People apply them as administrators, so nothing else may pass for one.
pub(crate) fn crds(option: Value) -> Result<Vec<Value>, String> {
    let crds = parse::<Vec<Value>>("crds", option)?.unwrap_or_default();
    for crd in &crds {
        let is_definition = crd["apiVersion"] == "apiextensions.k8s.io/v1"
            && crd["kind"] == "CustomResourceDefinition"
            && crd["metadata"]["name"].is_string()
            && crd.get("items").is_none();
        if !is_definition {
            return Err("each of `crds` must be a named CustomResourceDefinition of apiextensions.k8s.io/v1".into());
        }
        let name = crd["metadata"]["name"].as_str().unwrap_or_default();
        if name.ends_with(".trimtab.dev") {
            return Err(format!(
                "it may not carry {name}, which is the host's own CRD"
            ));
        }
    }
    Ok(crds)
}

/// A manifest's `history`.
pub(crate) fn history(option: Value) -> Result<History, String> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Given {
        kinds: Vec<KindRef>,
        fields: Vec<String>,
        outlive: Vec<KindRef>,
    }
    let given: Given = parse("history", option)?.unwrap_or_default();
    if let Some(text) = given.fields.iter().find(|text| !text.starts_with('/')) {
        return Err(format!(
            "`{text}` in the option `history` is not a JSON pointer"
        ));
    }
    Ok(History {
        kinds: given.kinds.iter().map(KindRef::kind).collect(),
        fields: given.fields,
        outlive: given.outlive.iter().map(KindRef::kind).collect(),
    })
}

/// Takes `childState` out of the options of an action that a module asks about, and says whether it was there.
pub(crate) fn take_child_state(text: &mut Option<String>) -> bool {
    let parsed = text
        .as_deref()
        .map(serde_json::from_str::<Map<String, Value>>);
    let Some(Ok(mut options)) = parsed else {
        return false;
    };
    let option = options.remove("childState");
    *text = Some(Value::Object(options).to_string());
    option == Some(Value::Bool(true))
}

/// The path in the options of an action that a module asks about, if they have only `writersOf`.
pub(crate) fn writers_of(text: Option<&str>) -> Option<Vec<String>> {
    let [path] = known(text, ["writersOf"]).ok()?;
    parse("writersOf", path).ok()?
}

/// An action's `child`, `prune` and `mutation`.
pub(crate) fn role(child: Value, prune: Value, mutation: Value) -> Result<Role, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Child {
        #[serde(default)]
        create_only: bool,
        #[serde(default)]
        retain: bool,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Mutation {
        #[serde(default)]
        keep: bool,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Prune {
        #[serde(default)]
        keep: Vec<ObjectRef>,
    }
    let child: Option<Child> = parse("child", child)?;
    let prune: Option<Prune> = parse("prune", prune)?;
    let mutation: Option<Mutation> = parse("mutation", mutation)?;
    match (child, prune, mutation) {
        (None, None, None) => Ok(Role::Plain),
        (Some(child), None, None) => Ok(Role::Child {
            create_only: child.create_only,
            retain: child.retain,
        }),
        (None, Some(Prune { keep }), None) => Ok(Role::Prune {
            keep: keep.iter().map(ObjectRef::key).collect(),
        }),
        (None, None, Some(Mutation { keep })) => Ok(Role::Mutation { keep }),
        _ => Err("the options `child`, `prune` and `mutation` exclude each other".into()),
    }
}

/// An action's `leaveAlone`.
pub(crate) fn leave_alone(option: Value) -> Result<Vec<PointerBuf>, String> {
    let mut pointers = Vec::new();
    for text in parse::<Vec<String>>("leaveAlone", option)?.unwrap_or_default() {
        let pointer = PointerBuf::parse(&text)
            .map_err(|_| format!("`{text}` in the option `leaveAlone` is not a JSON pointer"))?;
        pointers.push(pointer);
    }
    Ok(pointers)
}

/// The violations that a decision has found, and its error if it has failed all the same.
type Findings = (Vec<PolicyViolation>, Option<Fault>);

/// The `violations` and the `error` in the options of an assert, if it has nothing else.
pub(crate) fn violations(text: Option<&str>) -> Result<Option<Findings>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Error {
        message: String,
        #[serde(default)]
        retry: bool,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Given {
        rule: String,
        message: String,
    }
    let Ok([option, error]) = known(text, ["violations", "error"]) else {
        return Ok(None);
    };
    let Some(given) = parse::<Vec<Given>>("violations", option)? else {
        return Ok(None);
    };
    let convert = |Given { rule, message }| PolicyViolation { rule, message };
    let error = parse::<Error>("error", error)?;
    let error = error.map(|own| crate::convert::returned(own.message, own.retry));
    Ok(Some((given.into_iter().map(convert).collect(), error)))
}

/// What the module is shown of the reconciled object without its mutations, if there are any.
pub(crate) fn unmutated(view: &View) -> Option<Box<RawValue>> {
    let text = view.manifest().show(&view.unmutated()?);
    Some(RawValue::from_string(text).expect("it is JSON"))
}

/// What a request tells a module beside its fields.
pub(crate) fn request(input: &Input, view: &mut View) -> Result<String, Fault> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Told<'a> {
        writes_as: &'a str,
        builtin: bool,
        status_subresource: bool,
        children: Vec<ObjectRef>,
        #[serde(skip_serializing_if = "Option::is_none")]
        before_restore: Option<Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        restored_dependents: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        absent_kinds: Vec<KindRef>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        kinds_without_status: Vec<KindRef>,
        #[serde(skip_serializing_if = "Option::is_none")]
        unmutated: Option<Box<RawValue>>,
    }
    let info = view.kind_info();
    let told = Told {
        unmutated: unmutated(view),
        absent_kinds: view.absent_kinds().into_iter().map(KindRef::of).collect(),
        kinds_without_status: view
            .kinds_without_status()
            .into_iter()
            .map(KindRef::of)
            .collect(),
        writes_as: &input.module.writes_as,
        builtin: info.origin == Origin::Builtin,
        status_subresource: info.status,
        before_restore: input.before_restore.as_ref().map(Object::value),
        restored_dependents: input.restored_dependents.clone(),
        children: view.children()?.iter().map(ObjectRef::of).collect(),
    };
    Ok(serde_json::to_string(&told).expect("its keys are text"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_key_beside_a_kind_is_refused_by_name() {
        let with = |mut more: Value| {
            json_patch::merge(&mut more, &json!({"apiVersion": "v1", "kind": "Secret"}));
            json!([more])
        };
        let kinds = with(json!({"clustr": "edge"}));
        let kept = with(json!({"name": "a", "clustr": "edge"}));
        for refusal in [
            fields(with(json!({"paths": [], "clustr": "edge"}))).err(),
            children(json!({"kinds": kinds}), "m").err(),
            super::kinds("defines", kinds.clone()).err(),
            history(json!({"outlive": kinds})).err(),
            role(Value::Null, json!({"keep": kept}), Value::Null).err(),
        ] {
            assert!(refusal.unwrap().contains("unknown field `clustr`"));
        }
    }

    #[test]
    fn a_flag_must_be_true_or_false() {
        assert_eq!(flag("preflight", Value::Null), Ok(false));
        assert_eq!(flag("preflight", true.into()), Ok(true));
        let refusal = flag("preflight", "true".into()).unwrap_err();
        assert!(refusal.starts_with("the option `preflight` is not valid"));
    }
}
