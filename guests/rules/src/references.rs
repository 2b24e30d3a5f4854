//! Refuses a reference to a read, a variable or a rule that does not exist, or that leads in a circle.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_cel::{self as cel, Step};
use trimtab_sdk::prelude::*;

use crate::config::Config;
use crate::scope::members;
use crate::sites::{Expression, Part};

/// For each part of the config, the others that must be worked out for it.
type Needs<'a> = BTreeMap<Part<'a>, BTreeSet<Part<'a>>>;

/// The rules that use one of `variables`, themselves or through what they need.
pub fn rules_using<'a>(
    variables: &[&str],
    config: &'a Config,
    expressions: &[Expression<'a>],
) -> Result<BTreeSet<&'a str>> {
    let mut users = BTreeSet::new();
    loop {
        let known = users.len();
        for expression in expressions {
            let is_direct = variables
                .iter()
                .any(|own| expression.program.refers_to(own));
            let needed = referred_to(config, expression)?;
            if is_direct || needed.iter().any(|part| users.contains(part)) {
                users.insert(expression.site.part);
            }
        }
        if users.len() == known {
            break;
        }
    }
    let is_user = |name: &&str| users.contains(&Part::When) || users.contains(&Part::Rule(name));
    let names = config.rules.iter().map(|rule| rule.name.as_str());
    Ok(names.filter(is_user).collect())
}

pub fn check<'a>(config: &'a Config, expressions: &[Expression<'a>]) -> Result<()> {
    let mut needs = Needs::new();
    for expression in expressions {
        let parts = referred_to(config, expression)?;
        needs.entry(expression.site.part).or_default().extend(parts);
    }

    for (index, rule) in config.rules.iter().enumerate() {
        let own = needs.entry(Part::Rule(&rule.name)).or_default();
        own.insert(Part::When);
        for other in &rule.after {
            if config
                .generators()
                .all(|generator| generator.name != *other)
            {
                return Err(Error::new(format!(
                    "rules[{index}].after: rule {}: no rule with `generate` is called `{other}`",
                    rule.name
                )));
            }
            own.insert(Part::Rule(other));
        }
    }

    let mut cleared = BTreeSet::new();
    for part in needs.keys() {
        if let Err(circle) = find_circle(&needs, *part, &mut Vec::new(), &mut cleared) {
            let names: Vec<_> = circle.iter().map(name_of).collect();
            let path = path_of(config, circle[0]);
            return Err(Error::new(format!(
                "{path}: it needs itself: {}",
                names.join(" → ")
            )));
        }
    }
    Ok(())
}

fn referred_to<'a>(config: &'a Config, expression: &Expression<'a>) -> Result<Vec<Part<'a>>> {
    let mut parts = Vec::new();
    for path in expression.program.paths() {
        let Some(mut names) = members(config, &path.variable) else {
            continue;
        };
        let (noun, part): (_, fn(&'a str) -> Part<'a>) = match &*path.variable {
            "reads" => ("read", Part::Read),
            "variables" => ("variable", Part::Variable),
            _ => ("rule with `generate`", Part::Rule),
        };

        if let Some(Step::Field(field)) = path.steps.first() {
            if !names.contains(&&**field) {
                let position = cel::position_of_field(expression.text, &path.variable, field);
                let known = if names.is_empty() {
                    "none".into()
                } else {
                    names.join(", ")
                };
                let cause = format!("unknown {noun} `{field}`; the config has {known}");
                return Err(expression.site.error(position, &cause));
            }
            names.retain(|name| **name == **field);
        }
        parts.extend(names.into_iter().map(part));
    }
    Ok(parts)
}

/// The error is a circle that `part` leads into, with its first part also as its last.
fn find_circle<'a>(
    needs: &Needs<'a>,
    part: Part<'a>,
    trail: &mut Vec<Part<'a>>,
    cleared: &mut BTreeSet<Part<'a>>,
) -> Result<(), Vec<Part<'a>>> {
    if cleared.contains(&part) {
        return Ok(());
    }
    if let Some(start) = trail.iter().position(|earlier| *earlier == part) {
        return Err([&trail[start..], &[part]].concat());
    }
    trail.push(part);
    for next in needs.get(&part).into_iter().flatten() {
        find_circle(needs, *next, trail, cleared)?;
    }
    trail.pop();
    cleared.insert(part);
    Ok(())
}

fn name_of(part: &Part<'_>) -> String {
    match part {
        Part::When => "when".into(),
        Part::Read(name) => format!("reads.{name}"),
        Part::Variable(name) => format!("variables.{name}"),
        Part::Rule(name) => format!("rule {name}"),
    }
}

fn path_of(config: &Config, part: Part<'_>) -> String {
    match part {
        Part::When | Part::Read(_) => name_of(&part),
        Part::Variable(name) => {
            let index = config.variables.iter().position(|own| own.name == name);
            format!("variables[{}]", index.unwrap_or_default())
        }
        Part::Rule(name) => {
            let index = config.rules.iter().position(|own| own.name == name);
            format!("rules[{}]", index.unwrap_or_default())
        }
    }
}
