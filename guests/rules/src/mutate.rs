//! Gathers the fields of the `mutate` rules. The host merges them, and undoes those that no rule gives any more.

use trimtab_sdk::prelude::*;

use crate::config::{Config, Rule};
use crate::scope::{Locals, Scope};

/// The fields that the rules give for one object, in the order of the rules.
#[derive(Default)]
pub struct Mutations {
    undone_later: Vec<Value>,
    kept: Vec<Value>,
}

/// Whether the rule sets fields that go back once it no longer holds.
pub fn is_undone_later(rule: &Rule) -> bool {
    rule.mutate.is_some() && !rule.keep
}

impl Mutations {
    pub fn add(&mut self, fields: Value, keep: bool) {
        if keep {
            self.kept.push(fields);
        } else {
            self.undone_later.push(fields);
        }
    }

    /// Starts with what the rules give for the object as its users wrote it.
    ///
    /// So a rule whose own change ends its `when`, such as "add the label if it is missing", goes on holding.
    /// A rule that fails there may need what another has set, and the object as it is decides about it.
    pub fn for_original<'a>(scope: &mut Scope<'a>, config: &'a Config) -> Self {
        let mut mutations = Self::default();
        for rule in config.rules.iter().filter(|rule| is_undone_later(rule)) {
            let layers = layers_of(scope, rule).unwrap_or_default();
            mutations.undone_later.extend(layers);
        }
        mutations
    }

    /// The actions for the rules with `keep` that would change something.
    pub fn lasting_changes(&self, cx: &Context) -> Vec<Action> {
        let action = |fields: &Value| Action::mutate(cx.object(), fields).keep();
        let actions = Vec::from_iter(self.kept.iter().map(action));
        if actions.iter().all(|own| cx.changes(own).is_empty()) {
            return Vec::new();
        }
        actions
    }

    /// The actions for the other rules. An empty one tells the host that no rule holds.
    pub fn actions(&self, object: &Object, config: &Config) -> Vec<Action> {
        let mut actions = Vec::new();
        for fields in &self.undone_later {
            actions.push(Action::mutate(object, fields).independent());
        }
        if actions.is_empty() && config.rules.iter().any(is_undone_later) {
            actions.push(Action::mutate(object, json!({})).independent());
        }
        actions
    }
}

fn layers_of<'a>(scope: &mut Scope<'a>, rule: &'a Rule) -> Result<Vec<Value>> {
    let mut layers = Vec::new();
    for item in scope.occasions(rule)? {
        let locals = Locals {
            item: item.as_ref(),
            child: None,
        };
        if let Some(template) = &rule.mutate {
            layers.push(scope.render_map(template, locals)?);
        }
    }
    Ok(layers)
}
