//! What one team may use of a host.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use trimtab_api::{Amount, Spec};
use trimtab_loader::TEAM_LIMITS;
use trimtab_model::quantity;

/// One cap that differs from its default, as `--team-limit` gives it.
#[derive(Clone, Debug)]
pub struct TeamLimit {
    key: &'static str,
    value: usize,
}

/// Each cap, with its default. Those from `fuel` on are keys of `spec.limits` too.
const DEFAULTS: [(&str, usize); 9] = [
    ("modules", 10),
    ("cacheSize", 64 << 20),
    ("componentSize", 32 << 20),
    ("fuel", TEAM_LIMITS.fuel as usize),
    ("memory", TEAM_LIMITS.memory),
    ("reads", TEAM_LIMITS.reads),
    ("actions", TEAM_LIMITS.actions),
    ("planSize", TEAM_LIMITS.plan_bytes),
    ("logSize", TEAM_LIMITS.log_bytes),
];

impl TeamLimit {
    /// The names of the caps.
    pub fn keys() -> [&'static str; 9] {
        DEFAULTS.map(|(key, _)| key)
    }
}

impl FromStr for TeamLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
        let key = Self::keys().into_iter().find(|key| *key == name);
        let key = key.ok_or(format!("the keys are {}", Self::keys().join(", ")))?;
        let value = quantity::whole(value).and_then(|value| usize::try_from(value).ok());
        let value = value.filter(|value| *value > 0 || key == "modules");
        let value = value.ok_or("write a positive number, or a quantity such as 64Mi")?;
        Ok(Self { key, value })
    }
}

impl fmt::Display for TeamLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// The caps of a host. The default has each at its default.
#[derive(Clone, Default)]
pub struct TeamLimits(pub Vec<TeamLimit>);

impl TeamLimits {
    fn get(&self, key: &str) -> usize {
        let given = self.0.iter().rfind(|own| own.key == key);
        let default = DEFAULTS.iter().find(|(own, _)| *own == key);
        let (_, default) = default.expect("it is one of the keys");
        given.map_or(*default, |own| own.value)
    }

    /// How many modules of one namespace run.
    pub(crate) fn modules(&self) -> usize {
        self.get("modules")
    }

    /// How many bytes of JSON the watches of one namespace may hold.
    pub(crate) fn cache_bytes(&self) -> usize {
        self.get("cacheSize")
    }

    /// The size of the largest component.
    pub(crate) fn component_bytes(&self) -> usize {
        self.get("componentSize")
    }

    /// Refuses a limit of `spec` that is above its cap, and lowers a default that is.
    pub(crate) fn apply(&self, spec: &mut Spec) -> Result<()> {
        let asked = trimtab_loader::spec::limits(spec, TEAM_LIMITS)?;
        let limits = &mut spec.limits;
        for (key, given, asked) in [
            ("fuel", &mut limits.fuel, asked.fuel as usize),
            ("memory", &mut limits.memory, asked.memory),
            ("reads", &mut limits.reads, asked.reads),
            ("actions", &mut limits.actions, asked.actions),
            ("planSize", &mut limits.plan_size, asked.plan_bytes),
            ("logSize", &mut limits.log_size, asked.log_bytes),
        ] {
            let cap = self.get(key);
            ensure!(
                given.is_none() || asked <= cap,
                "spec.limits.{key}: the host's --team-limit {key} is {cap}"
            );
            *given = Some(Amount::Number(asked.min(cap) as u64));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use trimtab_engine::Limits;

    use super::*;

    fn apply(flags: &[&str], limits: Value) -> Result<Limits> {
        let caps = TeamLimits(flags.iter().map(|flag| flag.parse().unwrap()).collect());
        let mut spec = serde_json::from_value(json!({"source": "", "limits": limits})).unwrap();
        caps.apply(&mut spec)?;
        trimtab_loader::spec::limits(&spec, TEAM_LIMITS)
    }

    #[test]
    fn a_cap_lowers_a_default_and_refuses_a_wish() {
        assert_eq!(apply(&[], json!({})).unwrap(), TEAM_LIMITS);
        assert_eq!(apply(&["memory=1Mi"], json!({})).unwrap().memory, 1 << 20);
        assert_eq!(apply(&["fuel=9G"], json!({})).unwrap(), TEAM_LIMITS);

        let wish = json!({"fuel": "3G"});
        assert_eq!(
            apply(&["fuel=3G"], wish.clone()).unwrap().fuel,
            3_000_000_000
        );
        let refusal = apply(&[], wish).unwrap_err().to_string();
        assert!(refusal.contains("--team-limit fuel is 2000000000"));
    }

    #[test]
    fn a_flag_needs_a_known_key_and_an_amount() {
        for flag in ["fuel", "feul=1", "fuel=0", "fuel=lots", "modules=-1"] {
            assert!(flag.parse::<TeamLimit>().is_err(), "{flag}");
        }
        assert!("modules=0".parse::<TeamLimit>().is_ok());
    }
}
