//! Reads a spec's `admission` and `exceptions`, and refuses those that would have no effect.

use anyhow::{Context, Result, bail, ensure};
use trimtab_api::{ExceptionSpec, FailurePolicy, Spec, Violations};
use trimtab_engine::{Access, Admission, Enforcement, Exception, Manifest};
use trimtab_model::{names, text};

use crate::spec::read_selector;

/// What the module does at admission, if anything.
pub fn admission(spec: &Spec) -> Result<Option<Admission>> {
    let Some(given) = &spec.admission else {
        return Ok(None);
    };
    ensure!(
        given.violations.is_some() || given.mutate,
        "spec.admission needs `violations: deny`, `violations: warn` or `mutate: true`"
    );
    let denies = given.violations == Some(Violations::Deny);
    Ok(Some(Admission {
        violations: given.violations.map(|own| match own {
            Violations::Deny => Enforcement::Deny,
            Violations::Warn => Enforcement::Warn,
        }),
        mutates: given.mutate,
        fails_closed: given
            .failure_policy
            .map_or(denies, |own| own == FailurePolicy::Fail),
    }))
}

/// The module's exceptions, also those that have ended.
pub fn exceptions(spec: &Spec) -> Result<Vec<Exception>> {
    let mut all = Vec::new();
    for (index, given) in spec.exceptions.iter().enumerate() {
        all.push(exception(given).with_context(|| format!("spec.exceptions[{index}]"))?);
    }
    Ok(all)
}

fn exception(given: &ExceptionSpec) -> Result<Exception> {
    ensure!(!given.reason.trim().is_empty(), "its `reason` is blank");
    if let Some(namespace) = &given.namespace {
        ensure!(
            names::is_dns_label(namespace),
            "`{namespace}` is not the name of a namespace; only `name` takes `*`"
        );
    }
    let until = given.until.as_ref().map(|text| text.parse()).transpose();
    Ok(Exception {
        rules: given.rules.clone(),
        namespace: given.namespace.clone(),
        name: given.name.clone(),
        selector: read_selector(&given.selector)?,
        until: until
            .ok()
            .context("until: write a time with its zone, such as 2027-06-01T00:00:00Z")?,
        reason: given.reason.clone(),
    })
}

/// Refuses settings that the module's manifest gives nothing to act on.
pub fn check(spec: &Spec, manifest: &Manifest) -> Result<()> {
    if let Some(admission) = admission(spec)? {
        let own = || {
            manifest
                .reconciles
                .iter()
                .filter(|own| own.scope.kind.cluster.is_empty())
        };
        let changes = own().any(Access::may_change);
        let judges = manifest.reports_violations && own().next().is_some();
        ensure!(
            (admission.violations.is_some() && judges) || (admission.mutates && changes),
            "spec.admission: the module has nothing to do there; \
             `violations` needs one that reports violations, and `mutate` one that changes its objects"
        );
    }

    let Some(policy) = &manifest.policy else {
        return Ok(());
    };
    let reviews = spec
        .admission
        .as_ref()
        .is_some_and(|own| own.violations.is_some());
    for rule in policy.rules.iter().filter(|_| !reviews) {
        ensure!(
            !trimtab_admission::needs_request(policy, rule),
            "the rule {} uses `request` or `oldObject`, so it would never hold; add spec.admission.violations",
            rule.name
        );
    }
    let known = || policy.rules.iter().map(|rule| rule.name.as_str());
    for (index, exception) in spec.exceptions.iter().enumerate() {
        if let Some(rule) = exception
            .rules
            .iter()
            .find(|rule| known().all(|own| own != *rule))
        {
            let suggestion = text::suggestion(rule, known());
            bail!(
                "spec.exceptions[{index}].rules: no rule with `require` is called `{rule}`{suggestion}"
            );
        }
    }
    Ok(())
}
