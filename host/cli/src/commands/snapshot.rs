//! `trimtab snapshot`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value};
use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_engine::Secrets;
use trimtab_loader::Loader;
use trimtab_model::schema::Origin;
use trimtab_model::{Kind, Object, Request, Verb};

use super::setup;
use crate::args::{Format, Snapshot};
use crate::progress::Spinner;
use crate::{Verdict, modules, render};

pub fn run(args: &Snapshot, loader: &Loader) -> Result<Verdict> {
    let set = modules::load_set(loader, &args.modules)?;
    let mut objects = setup::block_on(async {
        let (mut clusters, _spinner) = (
            setup::kube_clusters(&args.connection, &set).await?,
            Spinner::new("reading the cluster"),
        );
        let mut objects = clusters.read_for(&set.modules).await?;
        // With their definitions, custom kinds merge offline as they do on the server.
        let kinds = BTreeSet::from_iter(
            set.modules
                .iter()
                .flat_map(|module| module.manifest.scopes())
                .map(|scope| &scope.kind),
        );
        for (kind, info) in kinds
            .into_iter()
            .map(|kind| (kind, clusters.catalog().get(kind)))
            .filter(|(_, info)| info.origin == Origin::Custom)
        {
            let definitions = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
                .in_cluster(&kind.cluster);
            let key = definitions.key("", &format!("{}.{}", info.plural, kind.group()));
            match clusters
                .send(&Request::new("trimtab", key, Verb::Get))
                .await
            {
                Ok(definition) => objects.extend(definition),
                Err(refusal) => tracing::warn!("the definition of {kind} is left out: {refusal}"),
            }
        }
        Ok(objects)
    })?;
    objects.sort_by(|a, b| a.key().cmp(b.key()));
    objects.dedup();
    let is_secret = |object: &Object| Secrets::is_secret(&object.key().kind);
    if !args.show_secrets && objects.iter().any(is_secret) {
        tracing::warn!(
            "Secret values are masked, so a module that uses them will decide otherwise; --show-secrets keeps them"
        );
    }
    if !args.show_secrets {
        objects = without_secret_values(objects)?;
    }
    let mut out = render::stdout();
    let format = if args.output == Format::Json {
        Format::Json
    } else {
        Format::Yaml
    };
    render::data(
        &mut out,
        format,
        &render::json::list(objects.iter(), &Secrets::revealed()),
    )?;
    out.flush()?;
    Ok(Verdict::Done)
}

/// Masks the Secrets, and their values wherever an annotation in their namespace repeats them, or a module may have
/// copied them. Other fields stay, since a value such as `admin` or `true` would match much that modules need.
fn without_secret_values(objects: Vec<Object>) -> Result<Vec<Object>> {
    let mut by_namespace: BTreeMap<_, Secrets> = BTreeMap::new();
    let mut all = Secrets::default();
    for object in &objects {
        all.learn_object(object);
        let secrets = by_namespace
            .entry(object.key().namespace.clone())
            .or_default();
        secrets.learn_object(object);
    }

    let mut masked = Vec::new();
    for object in objects {
        let key = object.key();
        let mut value = Secrets::default().redact(&key.kind, "", &object.whole());
        let annotations = value.pointer_mut("/metadata/annotations");
        // Their keys stay too, since a masked one would make the object invalid.
        for annotation in annotations
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(Map::values_mut)
        {
            if let Value::String(text) = annotation {
                *text = by_namespace[&key.namespace].scrub(text);
            }
        }
        if object.label(CHILD_LABEL).is_some() || object.records().next().is_some() {
            mask_content(&mut value, &all);
        }
        masked.push(Object::new(&key.kind.cluster, value)?);
    }
    Ok(masked)
}

/// Masks the strings outside the object's identity and metadata. Keys stay.
fn mask_content(object: &mut Value, secrets: &Secrets) {
    let mut unseen = Vec::new();
    for (name, value) in object.as_object_mut().into_iter().flatten() {
        if !matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
            unseen.push(value);
        }
    }
    while let Some(value) = unseen.pop() {
        match value {
            Value::String(text) => *text = secrets.scrub(text),
            Value::Array(items) => unseen.extend(items),
            Value::Object(map) => unseen.extend(map.values_mut()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copy_that_a_module_has_made_is_masked_in_any_namespace() {
        let object = |kind: &str, metadata: Value, text: &str| {
            let mut value = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"key": text}});
            value["metadata"]["name"] = "a".into();
            Object::new("", value).unwrap()
        };
        let record = json!({"mutations.trimtab.dev/m": "{}"});
        let objects = vec![
            object("Secret", json!({"namespace": "vault"}), "c3dvcmRmaXNo"),
            object(
                "ConfigMap",
                json!({"labels": {CHILD_LABEL: "true"}}),
                "u:swordfish",
            ),
            object("ConfigMap", json!({"annotations": record}), "u:swordfish"),
            object("ConfigMap", json!({}), "u:swordfish"),
        ];
        let masked = without_secret_values(objects).unwrap();
        let texts = Vec::from_iter(masked.iter().map(|own| own.value()["data"]["key"].take()));
        assert_eq!(
            texts,
            ["<redacted>", "u:<redacted>", "u:<redacted>", "u:swordfish"]
        );
    }
}
