//! Reads the parts of a spec that are text there, and have types of their own in the engine.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::SignedDuration;
use serde_json::Value;
use trimtab_api::{Amount, Mode, Spec};
use trimtab_engine::{Allowed, Canary, DeleteBudget, Limits};
use trimtab_model::{Selector, quantity};

/// The addresses that the module may probe.
pub fn probe_targets(spec: &Spec) -> Result<Allowed> {
    let mut addresses = Vec::new();
    for (index, text) in spec.probe_targets.iter().enumerate() {
        let address = text
            .parse()
            .map_err(|cause| anyhow!("spec.probeTargets[{index}]: {cause}"))?;
        addresses.push(address);
    }
    Ok(Allowed(addresses.into()))
}

/// The selector of the objects that the module reconciles. With none it selects all.
pub fn selector(spec: &Spec) -> Result<Selector> {
    read_selector(&spec.selector).context("spec.selector")
}

pub(crate) fn read_selector(given: &Value) -> Result<Selector> {
    let selector = match given {
        Value::Null => Selector::default(),
        Value::String(text) => text.parse()?,
        structured => Selector::from_structured(structured)?,
    };
    Ok(selector)
}

/// What becomes of the module's plans, and whose objects it takes.
pub fn mode(spec: &Spec) -> Result<trimtab_engine::Mode> {
    Ok(match (canary(spec)?, spec.mode) {
        (Some(canary), _) => trimtab_engine::Mode::Canary(canary),
        (None, Mode::Enforce) => trimtab_engine::Mode::Enforce,
        (None, Mode::Shadow) => trimtab_engine::Mode::Shadow {
            replaces: spec.replaces.as_deref().map(Into::into),
        },
    })
}

/// The share that the module takes as a canary. In shadow mode it is none, and decides every object.
pub fn canary(spec: &Spec) -> Result<Option<Canary>> {
    let Some(given) = &spec.canary else {
        return Ok(None);
    };
    let stable = spec.replaces.as_deref().context(
        "spec.canary needs `replaces`, with the name of the module whose objects it takes",
    )?;
    let selector = read_selector(&given.selector).context("spec.canary.selector")?;
    ensure!(
        given.percent.is_some() || !selector.is_empty(),
        "spec.canary needs a `percent` or a `selector`"
    );
    let canary = Canary {
        stable: stable.into(),
        percent: given.percent.unwrap_or(100),
        selector,
        max_failing: given.max_failing,
    };
    Ok((spec.mode == Mode::Enforce).then_some(canary))
}

/// The module's budget of deletes, if it has one.
pub fn delete_budget(spec: &Spec) -> Result<Option<DeleteBudget>> {
    let Some(given) = &spec.delete_budget else {
        return Ok(None);
    };
    let period = given
        .period
        .parse()
        .ok()
        .filter(SignedDuration::is_positive);
    let period = period.context("spec.deleteBudget.period: write a duration such as 10m or 24h")?;
    Ok(Some(DeleteBudget {
        count: given.count,
        period: period.unsigned_abs(),
    }))
}

/// The limits of one decision, with that of `default` for each that the spec leaves out.
pub fn limits(spec: &Spec, default: Limits) -> Result<Limits> {
    let given = &spec.limits;
    let actions = amount("actions", &given.actions, default.actions)?;
    // A module reads each object before it writes it, and asks what the write would change.
    let default_reads = default.reads.max(actions.saturating_mul(2));
    Ok(Limits {
        fuel: amount("fuel", &given.fuel, default.fuel as usize)? as u64,
        memory: amount("memory", &given.memory, default.memory)?,
        reads: amount("reads", &given.reads, default_reads)?,
        actions,
        plan_bytes: amount("planSize", &given.plan_size, default.plan_bytes)?,
        log_bytes: amount("logSize", &given.log_size, default.log_bytes)?,
    })
}

fn amount(name: &str, given: &Option<Amount>, default: usize) -> Result<usize> {
    let number = match given {
        None => return Ok(default),
        Some(Amount::Number(number)) => Some(*number),
        Some(Amount::Quantity(text)) => quantity::whole(text),
    };
    match number.map(usize::try_from) {
        Some(Ok(number)) if number > 0 => Ok(number),
        _ => bail!("spec.limits.{name} must be a positive number, or a quantity such as 64Mi"),
    }
}
