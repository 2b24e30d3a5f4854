//! `trimtab manifests`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use trimtab_files::{Input, State, yaml};
use trimtab_install::{HistoryVolume, Installation};
use trimtab_loader::Loader;

use crate::args::{Manifests, Registries};
use crate::{Verdict, modules, render};

pub fn run(args: &Manifests, registries: &Registries, loader: &Loader) -> Result<Verdict> {
    let modules = if args.modules.modules.is_empty() {
        Vec::new()
    } else {
        modules::load(loader, &args.modules)?
    };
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
        cosign_key: registries.cosign_key.as_deref().map(read_key).transpose()?,
        plain_http: registries.plain_http.clone(),
        history_volume: args.history_volume.clone().map(|size| HistoryVolume {
            size,
            storage_class: args.storage_class.clone(),
        }),
        alerts: args.alerts,
    };
    let objects = installation.objects(&modules, definitions.catalog)?;

    let documents: Vec<_> = objects.iter().map(yaml::to_string).collect();
    let mut out = render::stdout();
    write!(out, "{}", documents.join("---\n"))?;
    out.flush()?;
    Ok(Verdict::Done)
}

fn read_key(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| path.display().to_string())
}
