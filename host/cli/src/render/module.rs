//! A module for people: what it is, its config and its manifest.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use jiff::SignedDuration;
use trimtab_engine::{Access, Module};
use trimtab_loader::{Loaded, Schema};
use trimtab_model::text;

use super::{FAINT, NAME, STRONG, paint, plain};

pub fn write(out: &mut impl Write, loaded: &Loaded, module: Option<&Module>) -> io::Result<()> {
    let info = &loaded.info;
    writeln!(
        out,
        "{} {}",
        paint(STRONG, format!("{} {}", info.name, info.version)),
        plain(&info.description)
    )?;
    writeln!(out, "  runs as  trimtab/{}", loaded.name)?;
    writeln!(out, "  world    {}", loaded.component.world().name())?;
    writeln!(
        out,
        "  digest   {} ({} KiB)",
        loaded.digest,
        loaded.bytes.len().div_ceil(1024)
    )?;

    let schema = Schema::new(&info.config_schema);
    writeln!(
        out,
        "\n{}",
        paint(
            STRONG,
            if schema.fields().is_empty() {
                "Config: none"
            } else {
                "Config"
            }
        )
    )?;
    for (name, field) in schema.fields() {
        let required = schema
            .keyword("required")
            .as_array()
            .is_some_and(|names| names.contains(&name.into()));
        let value = match (loaded.config.get(name), field.keyword("default")) {
            (Some(value), _) => format!(" = {value}"),
            (None, _) if required => ", required".into(),
            (None, serde_json::Value::Null) => String::new(),
            (None, default) => format!(", default {default}"),
        };
        let types = Some(field.types().join(" or "))
            .filter(|types| !types.is_empty())
            .unwrap_or("any".into());
        writeln!(
            out,
            "  {} {}",
            paint(NAME, name),
            plain(text::shorten(format!("{types}{value}"), 90))
        )?;
        for line in field
            .keyword("description")
            .as_str()
            .unwrap_or_default()
            .lines()
        {
            writeln!(out, "      {}", paint(FAINT, line))?;
        }
    }

    let Some(module @ Module { manifest, .. }) = module else {
        return writeln!(
            out,
            "\nWhat it touches depends on its config. Give a ReconcileModule file or --set to see its manifest."
        );
    };
    for (title, entries) in [
        ("Reconciles", &manifest.reconciles),
        ("Also uses", &manifest.access),
    ] {
        if !entries.is_empty() {
            writeln!(out, "\n{}", paint(STRONG, title))?;
            entries
                .iter()
                .try_for_each(|access| writeln!(out, "  {}", plain(describe(access))))?;
        }
    }
    if !manifest.fields.is_empty() {
        writeln!(out, "\n{}", paint(STRONG, "Is shown only"))?;
    }
    for (kind, parts) in &manifest.fields {
        writeln!(
            out,
            "  {}",
            plain(format!("{kind}: {}", parts.paths().join(", ")))
        )?;
    }
    if !manifest.crds.is_empty() {
        writeln!(out, "\n{}", paint(STRONG, "Carries the CRDs"))?;
    }
    for crd in &manifest.crds {
        let name = crd["metadata"]["name"].as_str().unwrap_or_default();
        writeln!(out, "  {}", plain(name))?;
    }
    if manifest.reports_violations {
        writeln!(out, "\nIt reports violations.")?;
    }
    write_admission(out, module)?;
    let resync = manifest
        .resync
        .and_then(|period| SignedDuration::try_from(period).ok());
    writeln!(
        out,
        "\nResync: {}",
        resync.map_or("never".into(), |period| format!("every {period:#}"))
    )?;
    if let Some(children) = &manifest.children {
        let finalizer = plain(&children.finalizer);
        writeln!(
            out,
            "Finalizer, while an owner has children outside its namespace: {finalizer}"
        )?;
    }
    manifest
        .finalizer
        .iter()
        .try_for_each(|name| writeln!(out, "Finalizer: {}", plain(name)))
}

/// Which way each rule goes at admission, and the exceptions.
fn write_admission(out: &mut impl Write, module: &Module) -> io::Result<()> {
    if let Some(admission) = module.admission {
        writeln!(out, "\n{} ({admission})", paint(STRONG, "At admission"))?;
        let routes = trimtab_admission::routes(module, &Default::default());
        if routes.is_empty() && admission.violations.is_some() && module.manifest.reports_violations
        {
            writeln!(
                out,
                "  violations: the webhook, since only a `rules` policy has its rules in CEL"
            )?;
        }
        for route in routes {
            let way = match route.obstacle {
                Some(obstacle) => format!("the webhook, since {obstacle}"),
                None => "a ValidatingAdmissionPolicy".into(),
            };
            let only = if route.needs_request {
                "; it holds only at admission"
            } else {
                ""
            };
            writeln!(out, "  {}", plain(format!("{}: {way}{only}", route.rule)))?;
        }
        if admission.mutates {
            writeln!(out, "  changes: the webhook")?;
        }
    }
    if !module.exceptions.is_empty() {
        writeln!(out, "\n{}", paint(STRONG, "Exceptions"))?;
    }
    for exception in &module.exceptions {
        writeln!(
            out,
            "  {}",
            plain(format!("{exception}: {}", exception.reason))
        )?;
    }
    Ok(())
}

fn describe(Access { scope, writes }: &Access) -> String {
    let list = |label: &str, items: &Option<BTreeSet<Arc<str>>>| match items {
        Some(items) if items.is_empty() => " in no namespace".into(),
        Some(items) => format!(
            " {label} {}",
            Vec::from_iter(items.iter().map(|item| &**item)).join(", ")
        ),
        None => String::new(),
    };
    let selector = if scope.selector.is_empty() {
        String::new()
    } else {
        format!(" matching {}", scope.selector)
    };
    let verbs: String = writes
        .iter()
        .map(|write| format!(", {}", write.name()))
        .collect();
    format!(
        "{}{}{}{selector}: read{verbs}",
        scope.kind,
        list("named", &scope.names),
        list("in", &scope.namespaces)
    )
}
