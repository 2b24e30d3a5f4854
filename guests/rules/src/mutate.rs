//! Gathers the fields of the `mutate` rules. The host merges them, and undoes those that no rule gives any more.

use std::collections::BTreeMap;

use trimtab_sdk::prelude::*;

use crate::admission::Selection;
use crate::config::{Config, Rule};
use crate::scope::{Locals, Scope};

/// The fields that the rules give for one object.
#[derive(Default)]
pub struct Mutations {
    /// By a rule's name, what it gives for the object without the policy's changes.
    for_original: BTreeMap<String, Vec<Value>>,
    /// By a rule's name, what it gives for the object as it is.
    for_object: BTreeMap<String, Vec<Value>>,
    kept: Vec<Value>,
}

/// Whether the rule sets fields that go back once it no longer holds.
pub fn is_undone_later(rule: &Rule) -> bool {
    rule.mutate.is_some() && !rule.keep
}

impl Mutations {
    pub fn add(&mut self, rule: &Rule, fields: Value, selection: &Selection<'_>) {
        if rule.keep || selection.needs_request(rule) {
            self.kept.push(fields);
        } else {
            let layers = self.for_object.entry(rule.name.clone()).or_default();
            layers.push(fields);
        }
    }

    /// Starts with what the rules give for the object as its users wrote it.
    ///
    /// So a rule whose own change ends its `when`, such as "add the label if it is missing", goes on holding.
    /// A rule that fails there may need what another has set, and the object as it is decides about it.
    pub fn for_original(scope: &mut Scope<'_>, selection: &Selection<'_>) -> Self {
        let mut mutations = Self::default();
        let is_recorded = |rule: &&Rule| {
            is_undone_later(rule) && selection.has(rule) && !selection.needs_request(rule)
        };
        for rule in scope.config.rules.iter().filter(is_recorded) {
            let layers = layers_of(scope, rule).unwrap_or_default();
            mutations.for_original.insert(rule.name.clone(), layers);
        }
        mutations
    }

    /// Keeps each rule from building on its own change, as one that appends to a list would without end.
    ///
    /// A rule that would change a field again is evaluated with the user's value of that field.
    pub fn stop_feedback(&mut self, cx: &Context, original: &Object, config: &Config) {
        for rule in &config.rules {
            let Some(layers) = self.for_object.get_mut(&rule.name) else {
                continue;
            };
            let mut value = Value::clone(cx.object());
            for fields in layers.iter() {
                take_back(&mut value, original, fields);
            }
            if value == **cx.object() {
                continue;
            }

            let object = Object::new(value, cx.object().kind().cluster.as_deref());
            let again = layers_of(&mut Scope::new(cx, &object, config), rule);
            // A rule that does not hold there needs what another one has set.
            if let Some(again) = again.ok().filter(|again| !again.is_empty()) {
                *layers = again;
            }
        }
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
        for rule in &config.rules {
            let both = [&self.for_original, &self.for_object].map(|own| own.get(&rule.name));
            for fields in both.into_iter().flatten().flatten() {
                actions.push(Action::mutate(object, fields).independent());
            }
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

/// Gives each place in `value` that `fields` would change what `original` has there.
fn take_back(value: &mut Value, original: &Value, fields: &Value) {
    let has_name = |item: &Value| item["name"].is_string();
    match (value, fields) {
        (Value::Object(map), Value::Object(fields)) => {
            for (name, inner) in fields {
                if let Some(own) = map.get_mut(name) {
                    take_back(own, &original[name], inner);
                }
            }
            map.retain(|_, own| !own.is_null());
        }
        (Value::Array(list), Value::Array(items)) if items.iter().all(has_name) => {
            for item in items {
                let is_namesake = |own: &Value| own["name"] == item["name"];
                let mut earlier = original.as_array().into_iter().flatten();
                let earlier = earlier.find(|own| is_namesake(own));
                if let Some(own) = list.iter_mut().find(|own| is_namesake(own)) {
                    take_back(own, earlier.unwrap_or(&Value::Null), item);
                }
            }
        }
        (value, fields) if value != fields => *value = original.clone(),
        _ => {}
    }
}
