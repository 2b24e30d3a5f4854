//! `trimtab manifests`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use trimtab_files::{Input, State, yaml};
use trimtab_install::{HistoryVolume, Installation, Part};
use trimtab_loader::Loader;

use crate::args::{self, Manifests, Modules, Registries};
use crate::{Verdict, modules, render};

pub fn run(args: &Manifests, registries: &Registries, loader: &Loader) -> Result<Verdict> {
    let loader = loader.with_default_namespace(None);
    let load = |args: &Modules| match args.modules.is_empty() {
        true => Ok(Vec::new()),
        false => modules::load(&loader, args),
    };
    let modules = load(&args.modules)?;
    let previous = load(&Modules {
        modules: args.previous.clone(),
        settings: Vec::new(),
        namespace: args.modules.namespace.clone(),
    })?;
    let definitions = State::read(&[Input {
        paths: args.files.clone(),
        namespace: "default".into(),
        ..Input::default()
    }])?;
    let installation = Installation {
        host_namespace: args.host_namespace.clone(),
        image: args.image.clone(),
        replicas: args.replicas,
        shards: args.shards,
        namespace: args.modules.namespace.clone(),
        policy: args.policy.config(),
        previous,
        cosign_key: registries.cosign_key.as_deref().map(read_pem).transpose()?,
        registry_ca: registries
            .registry_ca
            .as_deref()
            .map(read_pem)
            .transpose()?,
        plain_http: registries.plain_http.clone(),
        history_volume: args.history_volume.clone().map(|size| HistoryVolume {
            size,
            storage_class: args.storage_class.clone(),
        }),
        openshift: args.openshift,
        alerts: args.alerts,
    };
    let mut parts = parts(&args.only);
    if parts.is_empty() {
        parts = installation.own_parts(&modules);
        if parts.contains(&Part::Host) && !parts.contains(&Part::Crds) {
            tracing::warn!(
                "a host with a module selector shares its CRDs with others; `--only crds` prints them"
            );
        }
    }
    let objects = installation.objects(&modules, definitions.catalog, &parts)?;
    ensure!(!objects.is_empty(), "give the modules with -m");

    let documents: Vec<_> = objects.iter().map(yaml::to_string).collect();
    let mut out = render::stdout();
    if parts.contains(&Part::Host) {
        writeln!(
            out,
            "# To uninstall, delete the modules first. If a deletion hangs, `trimtab held` shows why."
        )?;
    }
    write!(out, "{}", documents.join("---\n"))?;
    out.flush()?;
    Ok(Verdict::Done)
}

fn parts(only: &[args::Part]) -> BTreeSet<Part> {
    let mut parts = BTreeSet::new();
    for part in only {
        parts.extend(match part {
            args::Part::Namespace => &[Part::Namespace][..],
            args::Part::Crds => &[Part::Crds],
            args::Part::Host => &[Part::Host],
            args::Part::Roles => &[Part::Roles],
            args::Part::Modules => &[Part::Roles, Part::Modules],
        });
    }
    parts
}

fn read_pem(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| path.display().to_string())
}
