//! `trimtab snapshot`.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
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
    let secrets = if args.show_secrets {
        Secrets::revealed()
    } else {
        Secrets::default()
    };
    let mut out = render::stdout();
    let format = if args.output == Format::Json {
        Format::Json
    } else {
        Format::Yaml
    };
    render::data(
        &mut out,
        format,
        &render::json::list(objects.iter(), &secrets),
    )?;
    out.flush()?;
    Ok(Verdict::Done)
}
