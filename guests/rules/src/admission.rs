//! Tells which rules hold only at admission, and which only for stored objects.

use std::collections::BTreeSet;

use serde_json::Map;
use trimtab_sdk::Purpose;
use trimtab_sdk::prelude::*;

use crate::config::{Config, Items, Rule, Test};
use crate::references::rules_using;
use crate::sites::{self, Expression};

/// The variables that only a review has.
const OF_REQUEST: [&str; 2] = ["request", "oldObject"];
/// The variables about children, which come only once the object is stored.
const OF_CHILDREN: [&str; 2] = ["children", "ready"];

/// Refuses a rule that could neither act at admission nor hold later.
pub fn check<'a>(config: &'a Config, expressions: &[Expression<'a>]) -> Result<()> {
    let at_admission = rules_using(&OF_REQUEST, config, expressions)?;
    for (index, rule) in config.rules.iter().enumerate() {
        if at_admission.contains(&*rule.name) && rule.require.is_none() && rule.mutate.is_none() {
            return Err(Error::new(format!(
                "rules[{index}]: rule {}: it uses `request` or `oldObject`, which only `require` and `mutate` can",
                rule.name
            )));
        }
    }
    Ok(())
}

/// Which rules one decision evaluates.
pub struct Selection<'a> {
    cx: &'a Context,
    at_admission: BTreeSet<&'a str>,
    when_stored: BTreeSet<&'a str>,
}

impl<'a> Selection<'a> {
    pub fn new(cx: &'a Context, config: &'a Config) -> Result<Self> {
        let mut selection = Self {
            cx,
            at_admission: BTreeSet::new(),
            when_stored: BTreeSet::new(),
        };
        // To compile every expression is slow, and most policies need not.
        let may_need_children =
            cx.purpose() == Purpose::Judge && config.generators().next().is_some();
        if may_need_children || may_use_request(config) {
            let expressions = sites::compile_all(config)?;
            selection.at_admission = rules_using(&OF_REQUEST, config, &expressions)?;
            selection.when_stored = rules_using(&OF_CHILDREN, config, &expressions)?;
        }
        Ok(selection)
    }

    /// Whether the rule holds only at admission, so that nothing could undo its change later.
    pub fn needs_request(&self, rule: &Rule) -> bool {
        self.at_admission.contains(&*rule.name)
    }

    pub fn has(&self, rule: &Rule) -> bool {
        if self.needs_request(rule) && self.cx.review().is_none() {
            return false;
        }
        if rule.require.is_some() && self.cx.is_excepted(&rule.name) {
            return false;
        }
        match self.cx.purpose() {
            Purpose::Judge => rule.require.is_some() && !self.when_stored.contains(&*rule.name),
            Purpose::Mutate => rule.mutate.is_some(),
            _ => true,
        }
    }
}

/// False only if no text of the config names a variable of the request.
fn may_use_request(config: &Config) -> bool {
    let in_test = |test: &Option<Test>| test.as_ref().is_some_and(|own| in_text(own.text()));
    let in_option = |text: &Option<String>| text.as_deref().is_some_and(in_text);
    let in_rule = |rule: &Rule| {
        let in_items = match &rule.for_each {
            Some(Items::Expression(text)) => in_text(text),
            Some(Items::Templates(items)) => items.iter().any(in_template),
            None => false,
        };
        in_items
            || in_test(&rule.when)
            || in_test(&rule.require)
            || in_option(&rule.message)
            || rule.mutate.as_ref().is_some_and(in_map)
    };
    in_test(&config.when)
        || config.rules.iter().any(in_rule)
        || config.variables.iter().any(|own| in_text(&own.expression))
        || config.reads.values().any(|read| {
            in_option(&read.name)
                || in_option(&read.namespace)
                || read.selector.as_ref().is_some_and(in_template)
        })
}

fn in_template(template: &Value) -> bool {
    match template {
        Value::String(text) => in_text(text),
        Value::Array(items) => items.iter().any(in_template),
        Value::Object(fields) => in_map(fields),
        _ => false,
    }
}

fn in_map(fields: &Map<String, Value>) -> bool {
    let mut entries = fields.iter();
    entries.any(|(key, value)| in_text(key) || in_template(value))
}

fn in_text(text: &str) -> bool {
    OF_REQUEST.iter().any(|name| {
        let mut places = text.match_indices(name);
        // `resources.requests` is common.
        places.any(|(start, _)| !text[start + name.len()..].starts_with(char::is_alphanumeric))
    })
}
