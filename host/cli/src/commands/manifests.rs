//! `trimtab manifests`.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result};
use serde_json::json;
use trimtab_files::{Input, State, yaml};
use trimtab_loader::{Loaded, Loader, ModuleSet};
use trimtab_model::schema::openapi::{Entry, Table};
use trimtab_model::schema::{Catalog, Origin};

use crate::args::{Manifests, Registries};
use crate::install::rbac::{self, Rules};
use crate::install::{self, NAME, object};
use crate::{Verdict, modules, render};

/// The kinds that the files define, and a guess at each other custom kind.
fn catalog(args: &Manifests, loaded: &[Loaded]) -> Result<Catalog> {
    let mut catalog = State::read(&[Input {
        paths: args.files.clone(),
        namespace: "default".into(),
        ..Input::default()
    }])?
    .catalog;
    for module in &ModuleSet::new(loaded, None)?.modules {
        for scope in module.manifest.scopes() {
            let info = catalog.get(&scope.kind);
            if info.origin == Origin::Unknown {
                // One object that is named without a namespace is cluster-scoped.
                let (plural, namespaced) = (
                    info.plural.clone(),
                    scope.names.is_none() || scope.namespaces.is_some(),
                );
                let place = if namespaced {
                    "namespaced"
                } else {
                    "cluster-scoped"
                };
                tracing::warn!(
                    "{} is taken to be {place} and to have the plural {plural}; give its definition with -f",
                    scope.kind
                );
                catalog.add_served(
                    &scope.kind,
                    Entry {
                        plural,
                        namespaced,
                        status: true,
                        root: String::new(),
                    },
                    &Table::default(),
                );
            }
        }
    }
    Ok(catalog)
}

pub fn run(args: &Manifests, registries: &Registries, loader: &Loader) -> Result<Verdict> {
    let key = registries.cosign_key.as_deref();
    let plain_http = &registries.plain_http;
    let (home, policy) = (Some(args.host_namespace.as_str()), &args.policy);
    let loaded = if args.modules.modules.is_empty() {
        Vec::new()
    } else {
        modules::load(loader, &args.modules)?
    };
    let set = ModuleSet::new(&loaded, args.modules.namespace.as_deref())?;
    let mut rules = Rules::of_host(&args.host_namespace);
    rules.add_modules(&set.modules, &catalog(args, &loaded)?);
    for spec in loaded.iter().map(Loaded::spec) {
        spec.pull_secret
            .iter()
            .for_each(|name| rules.add(&args.host_namespace, ["", "secrets", name], &["get"]));
    }
    // A component in a ConfigMap is given here as a file, and its ConfigMap's name is not known yet.
    if key.is_none() && loaded.iter().any(|module| module.file().is_some()) {
        rules.add(&args.host_namespace, ["", "configmaps", ""], &["get"]);
    }

    let variables = loaded
        .iter()
        .flat_map(|module| module.spec().config_from_env.values())
        .chain(&policy.allow_env);
    let targets = set
        .modules
        .iter()
        .flat_map(|module| module.probe_targets.0.iter())
        .chain(&policy.allow_probe);
    let flags = (args
        .modules
        .namespace
        .iter()
        .map(|namespace| format!("--namespace={namespace}")))
    .chain(
        policy
            .module_selector
            .iter()
            .map(|selector| format!("--module-selector={selector}")),
    )
    .chain(variables.map(|name| format!("--allow-env={name}")))
    .chain(targets.map(|target| format!("--allow-probe={target}")))
    .chain(plain_http.iter().map(|host| format!("--plain-http={host}")));
    let clusters = BTreeSet::from_iter(
        set.clusters
            .keys()
            .chain(policy.allow_cluster.iter().map(|(name, _)| name))
            .cloned(),
    );

    let mut objects = vec![object(
        "v1",
        "Namespace",
        None,
        &args.host_namespace,
        json!({}),
    )];
    objects.extend(trimtab_api::crd::definitions());
    objects.push(object("v1", "ServiceAccount", home, NAME, json!({})));
    objects.extend(
        rules
            .objects(&args.host_namespace)
            .into_iter()
            .chain([rbac::explainer()]),
    );
    if let Some(path) = key {
        let pem = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
        objects.push(object(
            "v1",
            "ConfigMap",
            home,
            &format!("{NAME}-cosign"),
            json!({"data": {"cosign.pub": pem}}),
        ));
    }
    objects.push(install::deployment(
        args,
        BTreeSet::from_iter(flags).into_iter().collect(),
        &Vec::from_iter(clusters),
        key.is_some(),
    ));

    let mut out = render::stdout();
    write!(
        out,
        "{}",
        Vec::from_iter(objects.iter().map(yaml::to_string)).join("---\n")
    )?;
    out.flush()?;
    Ok(Verdict::Done)
}
