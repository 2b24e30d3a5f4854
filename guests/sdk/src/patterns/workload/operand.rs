//! Where the Deployment is, and what it should hold.

use super::Config;
use crate::patterns::given;
use crate::prelude::*;
use crate::{names, path, template};

/// On the Pod template: a digest of the named ConfigMaps and Secrets.
pub const INPUTS_ANNOTATION: &str = "trimtab.dev/inputs";

fn kind(config: &Config, api_version: &str, name: &str) -> Kind {
    Kind::new(api_version, name).in_cluster(config.cluster.as_deref())
}

/// The namespace that the config alone gives.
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

pub(super) fn locate(cx: &Context, config: &Config) -> Result<Ref> {
    let mapped = config
        .cluster
        .as_deref()
        .and_then(|cluster| cx.namespace_in(cluster));
    let namespace = mapped.or(namespace(config));
    let missing =
        || Error::new("give the deployment a metadata.namespace, or its cluster a namespace");
    Ok(target(config, Some(namespace.ok_or_else(missing)?)))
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
    let field = |at: &str| path::get(operator, at).cloned();
    let values = template::render(&json!(config.values), &field)?;
    template::render(&config.deployment, &|at| {
        values.get(at).cloned().or_else(|| field(at))
    })
}

/// The body to apply, or the condition that says why there is none.
pub(super) fn body(cx: &Context, config: &Config, target: &Ref) -> Result<Value, Condition> {
    let degraded = |reason, message: String| config.condition("Degraded", true, reason, message);
    let mut body =
        render(cx.object(), config).map_err(|cause| degraded("InvalidSpec", cause.to_string()))?;
    body["metadata"]["namespace"] = json!(target.namespace);

    let mut contents = Vec::new();
    for Input {
        target: input,
        is_optional,
    } in inputs(config, target.namespace.as_deref())
    {
        let object = match cx.get(&input) {
            Some(object) => object,
            None if is_optional => continue,
            None => return Err(degraded("InputMissing", format!("{input} does not exist"))),
        };
        // Whoever may read Pods sees the digest. The uid keeps them from testing guesses against it.
        let salt = if input.kind.kind == "Secret" {
            object.uid()
        } else {
            ""
        };
        contents.push(json!([
            input.to_string(),
            salt,
            object["data"],
            object["binaryData"]
        ]));
    }
    contents.sort_by_cached_key(Value::to_string);
    let digest = (!contents.is_empty()).then(|| names::digest(&json!(contents).to_string(), 32));
    let annotations = [
        ("/spec/template", INPUTS_ANNOTATION, digest.as_deref()),
        ("", &config.desired_annotation, given(&config.version)),
    ];
    for (pointer, name, value) in annotations {
        let Some(value) = value else { continue };
        let is_map = |value: &&mut Value| value.is_object() || value.is_null();
        let meta = body
            .pointer_mut(pointer)
            .filter(is_map)
            .map(|object| &mut object["metadata"]);
        let map = meta
            .filter(is_map)
            .map(|meta| &mut meta["annotations"])
            .filter(is_map);
        let invalid = || {
            degraded(
                "InvalidSpec",
                format!("the annotations of {target} must be maps"),
            )
        };
        map.ok_or_else(invalid)?[name] = value.into();
    }
    Ok(body)
}
