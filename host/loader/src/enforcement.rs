//! The settings that say whether, where and how far a module's plans are carried out.
//!
//! A change to one of them may alter no decision, and still matters as much as one that does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use trimtab_api::{Grant, Mode, OnRemoval, Spec};

use crate::spec;

const UNSET: &str = "unset";

/// Each such field of `spec` in words. Two spellings of one value give the same words.
pub fn enforcement(spec: &Spec) -> Result<BTreeMap<&'static str, String>> {
    let mode = match spec.mode {
        Mode::Enforce => "enforce",
        Mode::Shadow => "shadow",
    };
    let on_removal = match spec.on_removal {
        OnRemoval::Hold => "hold",
        OnRemoval::CleanUp => "cleanUp",
        OnRemoval::Release => "release",
    };
    let mut settings = BTreeMap::from([
        ("suspend", spec.suspend.to_string()),
        ("mode", mode.into()),
        ("adopt", spec.adopt.to_string()),
        ("onRemoval", on_removal.into()),
        ("selector", spec::selector(spec)?.to_string()),
        ("namespaces", sorted(&spec.namespaces)),
        ("probeTargets", sorted(&spec.probe_targets)),
        ("grants", grants(spec)),
        ("canary", canary(spec)?),
        ("admission", admission(spec)?),
        ("exceptions", exceptions(spec)?),
        ("deleteBudget", delete_budget(spec)?),
    ]);
    for value in settings.values_mut().filter(|value| value.is_empty()) {
        *value = UNSET.into();
    }
    Ok(settings)
}

fn sorted<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let words: BTreeSet<_> = words.into_iter().map(String::as_str).collect();
    Vec::from_iter(words).join(", ")
}

fn grants(spec: &Spec) -> String {
    match &spec.grants {
        None => String::new(),
        Some(grants) if grants.is_empty() => "nothing".into(),
        Some(grants) => {
            let described: BTreeSet<_> = grants.iter().map(grant).collect();
            Vec::from_iter(described).join("; ")
        }
    }
}

fn grant(grant: &Grant) -> String {
    let read = String::from("read");
    let verbs = sorted(grant.verbs.iter().chain([&read]));
    let mut words = format!("{} {} ({verbs})", grant.api_version, grant.kind);
    for (lead, list) in [
        ("named", sorted(&grant.names)),
        ("in", sorted(&grant.namespaces)),
        ("in the cluster", grant.cluster.clone()),
    ] {
        if !list.is_empty() {
            words += &format!(" {lead} {list}");
        }
    }
    words
}

fn canary(spec: &Spec) -> Result<String> {
    let (Some(canary), Some(stable)) = (spec::canary(spec)?, &spec.replaces) else {
        return Ok(String::new());
    };
    let mut words = format!("{}% of {stable}", canary.percent);
    if !canary.selector.is_empty() {
        words += &format!(" with the labels {}", canary.selector);
    }
    if let Some(limit) = canary.max_failing {
        words += &format!(", until more than {limit} fail");
    }
    Ok(words)
}

fn admission(spec: &Spec) -> Result<String> {
    let admission = crate::admission::admission(spec)?;
    Ok(admission.map(|own| own.to_string()).unwrap_or_default())
}

fn exceptions(spec: &Spec) -> Result<String> {
    let exceptions = crate::admission::exceptions(spec)?;
    let described = BTreeSet::from_iter(exceptions.iter().map(ToString::to_string));
    Ok(Vec::from_iter(described).join("; "))
}

fn delete_budget(spec: &Spec) -> Result<String> {
    let Some(budget) = spec::delete_budget(spec)? else {
        return Ok(String::new());
    };
    let period = jiff::SignedDuration::try_from(budget.period)?;
    Ok(format!("{} in {period:#}", budget.count))
}
