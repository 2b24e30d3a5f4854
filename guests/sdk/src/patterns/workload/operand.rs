//! Where the Deployment is, and what it should hold.

use super::Config;
use crate::patterns::non_empty;
use crate::prelude::*;
use crate::{names, template};

/// On the Pod template: a digest of the named ConfigMaps and Secrets.
pub const INPUTS_ANNOTATION: &str = "trimtab.dev/inputs";

fn kind(config: &Config, api_version: &str, name: &str) -> Kind {
    Kind::new(api_version, name).in_cluster(config.cluster.as_deref())
}

/// The Deployment's namespace in the config, or else the operator resource's.
pub(super) fn namespace(config: &Config) -> Option<&str> {
    config.deployment["metadata"]["namespace"]
        .as_str()
        .or(config.operator.namespace.as_deref())
}

pub(super) fn target(config: &Config, namespace: Option<&str>) -> Ref {
    let name = config.deployment["metadata"]["name"]
        .as_str()
        .unwrap_or_default();
    kind(config, "apps/v1", "Deployment").named(namespace, name)
}

/// As [`target`], in the namespace that the ReconcileModule gives the cluster, if it gives one.
pub(super) fn locate(cx: &Context, config: &Config) -> Result<Ref> {
    let cluster_namespace = match &config.cluster {
        Some(cluster) => cx.namespace_in(cluster),
        None => None,
    };
    let Some(namespace) = cluster_namespace.or(namespace(config)) else {
        return Err(Error::new(
            "give the deployment a metadata.namespace, or its cluster a namespace",
        ));
    };
    Ok(target(config, Some(namespace)))
}

/// A ConfigMap or a Secret that the Pods read.
pub(super) struct Input {
    pub target: Ref,
    is_optional: bool,
}

pub(super) fn inputs(config: &Config, namespace: Option<&str>) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (kind_name, names, is_optional) in [
        ("ConfigMap", &config.config_maps, false),
        ("Secret", &config.secrets, false),
        ("ConfigMap", &config.optional_config_maps, true),
        ("Secret", &config.optional_secrets, true),
    ] {
        for name in names {
            inputs.push(Input {
                target: kind(config, "v1", kind_name).named(namespace, name),
                is_optional,
            });
        }
    }
    inputs
}

fn render(operator: &Object, config: &Config) -> Result<Value> {
    let in_operator = |reference: &str| template::lookup(operator, reference);
    let values = template::render(&json!(config.values), &in_operator)?;

    let lookup = |reference: &str| match values.get(reference) {
        Some(value) => Some(value.clone()),
        None => in_operator(reference),
    };
    template::render(&config.deployment, &lookup)
}

/// The body to apply, or the condition that says why there is none.
pub(super) fn body(cx: &Context, config: &Config, target: &Ref) -> Result<Value, Condition> {
    let mut body = render(cx.object(), config)
        .map_err(|cause| config.degraded("InvalidSpec", cause.to_string()))?;
    body["metadata"]["namespace"] = json!(target.namespace);

    let not_maps = || {
        let message = format!("the annotations of {target} must be maps");
        config.degraded("InvalidSpec", message)
    };
    if let Some(digest) = digest_inputs(cx, config, target)? {
        let pod_template = body.pointer_mut("/spec/template").ok_or_else(not_maps)?;
        let annotations = annotations_mut(pod_template).ok_or_else(not_maps)?;
        annotations[INPUTS_ANNOTATION] = digest.into();
    }
    if let Some(version) = non_empty(&config.version) {
        let annotations = annotations_mut(&mut body).ok_or_else(not_maps)?;
        annotations[&config.desired_annotation] = version.into();
    }
    Ok(body)
}

/// None if no input exists. A required input that is missing is an error.
fn digest_inputs(
    cx: &Context,
    config: &Config,
    deployment: &Ref,
) -> Result<Option<String>, Condition> {
    let mut contents = Vec::new();
    for input in inputs(config, deployment.namespace.as_deref()) {
        let name = input.target.to_string();
        let object = match cx.get(&input.target) {
            Some(object) => object,
            None if input.is_optional => continue,
            None => return Err(config.degraded("InputMissing", format!("{name} does not exist"))),
        };

        // Whoever may read Pods sees the digest. The uid keeps them from testing guesses against it.
        let is_secret = input.target.kind.kind == "Secret";
        let salt = if is_secret { object.uid() } else { "" };
        contents.push(json!([name, salt, object["data"], object["binaryData"]]));
    }
    if contents.is_empty() {
        return Ok(None);
    }

    // Reordering the config's lists must not roll the Pods.
    contents.sort_by_cached_key(Value::to_string);
    Ok(Some(names::digest(&json!(contents).to_string(), 32)))
}

/// None if a template has put something other than a map on the way to `metadata.annotations`.
fn annotations_mut(object: &mut Value) -> Option<&mut Value> {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if !is_map(object) || !is_map(&object["metadata"]) {
        return None;
    }
    let annotations = &mut object["metadata"]["annotations"];
    is_map(annotations).then_some(annotations)
}
