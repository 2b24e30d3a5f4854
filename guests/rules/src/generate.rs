//! Works out the objects that a `generate` rule gives, and how they stand. The host keeps them as children.

use std::rc::Rc;

use serde_json::Map;
use trimtab_cel as cel;
use trimtab_conventions::marks::{CHILD_LABEL, MODULE_LABEL, module_label};
use trimtab_conventions::{health, names};
use trimtab_sdk::ChildState;
use trimtab_sdk::prelude::*;

use crate::config::{Password, Rule};
use crate::reads::{check_namespace, default_namespace};
use crate::scope::{Locals, Scope, within};

const PASSWORD_LENGTH: u32 = 32;
const PASSWORD_ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// What one rule gives for one object.
#[derive(Default)]
pub struct Generated {
    /// The write of each object that it gives, and how that stands.
    pub children: Vec<(Action, ChildState)>,
    /// Further children that stay, since it waits.
    pub kept: Vec<Ref>,
    /// Whether each is applied and ready. That holds too if the rule gives none.
    pub is_ready: bool,
    /// The rule in `after` that is not ready yet.
    pub waits_for: Option<String>,
    /// Its objects that exist, as they were read.
    existing: Vec<Object>,
    is_list: bool,
}

impl Generated {
    /// What a rule gives that does not hold.
    fn nothing() -> Self {
        Self {
            is_ready: true,
            ..Self::default()
        }
    }

    /// Whether it does not hold, as opposed to waiting.
    pub fn gives_nothing(&self) -> bool {
        self.is_ready && self.children.is_empty()
    }

    /// The value of `children.NAME`: a list for a rule with `forEach`, and otherwise the object or null.
    pub fn objects(&self) -> cel::Value {
        let mut objects = self
            .existing
            .iter()
            .map(|object| cel::Value::from(&**object));
        if self.is_list {
            Vec::from_iter(objects).into()
        } else {
            objects.next().unwrap_or(cel::Value::Null)
        }
    }
}

impl<'a> Scope<'a> {
    /// What the rule called `name` gives. It is worked out once.
    pub fn generate(&mut self, name: &str) -> Result<Rc<Generated>> {
        if let Some(known) = self.generated.get(name) {
            return Ok(known.clone());
        }
        let rule = self.config.generators().find(|rule| rule.name == name);
        let rule = rule.expect("`describe` has checked each name");

        let is_absent = |kind: Kind| !self.cx.serves(&kind);
        let lacks_kind = rule.optional && rule.generated_kind().is_some_and(is_absent);
        let mut generated = match self.first_unready(&rule.after)? {
            _ if lacks_kind => Generated::nothing(),
            Some(other) => self.wait(rule, other),
            None if self.would_feed_on_itself(rule) => Generated {
                kept: self.children_of_its_kind(rule),
                ..Generated::nothing()
            },
            None => match self.apply_all(rule) {
                Ok(generated) => generated,
                // What is made from the object of a rule that does not hold, does not hold either.
                Err(_) if std::mem::take(&mut self.failed_for_absent_child) => Generated::nothing(),
                Err(error) => return Err(within("rule ", name)(error)),
            },
        };
        generated.is_list = rule.for_each.is_some();
        let generated = Rc::new(generated);
        self.generated.insert(&rule.name, generated.clone());
        Ok(generated)
    }

    fn first_unready(&mut self, rules: &'a [String]) -> Result<Option<&'a str>> {
        for name in rules {
            if !self.generate(name)?.is_ready {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Whether the matched object is this policy's own child, and of the kind that `rule` generates.
    fn would_feed_on_itself(&self, rule: &Rule) -> bool {
        let object = self.cx.object();
        let is_its_kind = |kind: Kind| object.kind().is(kind.group(), &kind.kind);
        object.label(MODULE_LABEL) == Some(&module_label(self.cx.module()))
            && rule.generated_kind().is_some_and(is_its_kind)
    }

    /// A child does not say which rule made it, and its name may have come from an earlier spec.
    fn children_of_its_kind(&self, rule: &Rule) -> Vec<Ref> {
        let kind = rule.generated_kind();
        let mut children = self.cx.children().to_vec();
        children.retain(|child| Some(&child.kind) == kind.as_ref());
        children
    }

    /// A rule that waits keeps what it has made.
    ///
    /// Its expressions may need what it waits for. If they cannot name its objects yet, that is no error.
    fn wait(&mut self, rule: &'a Rule, other: &str) -> Generated {
        let (targets, met) = self.watching(|scope| scope.targets(rule));
        let mut generated = Generated {
            waits_for: Some(other.into()),
            ..Generated::default()
        };
        let does_not_hold = targets.as_ref().is_ok_and(Vec::is_empty) && !met.unready_rule;
        if !does_not_hold {
            generated.kept = self.children_of_its_kind(rule);
        }
        for target in targets.unwrap_or_default() {
            let found = self.cx.get(&target);
            let own = found.filter(|own| self.cx.obstacle(own).is_none());
            generated.existing.extend(own);
        }
        generated
    }

    fn targets(&mut self, rule: &'a Rule) -> Result<Vec<Ref>> {
        let mut targets = Vec::new();
        for item in self.occasions(rule)? {
            targets.push(self.target(
                rule,
                Locals {
                    item: item.as_ref(),
                    child: None,
                },
            )?);
        }
        Ok(targets)
    }

    fn target(&mut self, rule: &'a Rule, locals: Locals<'_>) -> Result<Ref> {
        let metadata = &template_of(rule)["metadata"];
        let name = self.render_text(metadata["name"].as_str().unwrap_or_default(), locals)?;
        if !names::is_path_segment(&name) {
            return Err(Error::new(format!("`{name}` is not the name of an object")));
        }

        let given = match metadata["namespace"].as_str() {
            Some(template) => Some(self.render_text(template, locals)?),
            None => None,
        };
        let namespace = given.as_deref().or(default_namespace(self.cx.object()));
        if let Some(namespace) = namespace {
            check_namespace(namespace)?;
        }
        let kind = rule.generated_kind().expect("`describe` has checked it");
        Ok(kind.named(namespace, &name))
    }

    fn apply_all(&mut self, rule: &'a Rule) -> Result<Generated> {
        let mut generated = Generated::nothing();
        let (occasions, met) = self.watching(|scope| scope.occasions(rule));
        // A `when` that asks for another rule's objects is a wait, for as long as those are not ready.
        if met.unready_rule {
            generated.kept = self.children_of_its_kind(rule);
        }

        for item in occasions? {
            let locals = Locals {
                item: item.as_ref(),
                child: None,
            };
            let write = self.apply(rule, locals)?;
            if self.is_source(&write.target, item.as_ref()) {
                continue;
            }

            let state = self.cx.child_state(&write);
            generated.is_ready &= match state.up_to_date() {
                Some(child) => self.is_ready(rule, child, locals)?,
                None => false,
            };
            generated.existing.extend(state.object().cloned());
            generated.children.push((write, state));
        }
        Ok(generated)
    }

    /// Whether `target` is what the object would be made from, as when a Secret is copied to its own namespace.
    fn is_source(&mut self, target: &Ref, item: Option<&cel::Value>) -> bool {
        if *target == Ref::from(self.cx.object()) || self.sources.contains(target) {
            return true;
        }
        let Some(item) = item.filter(|item| matches!(item, cel::Value::Map(_))) else {
            return false;
        };
        let existing = self.cx.get(target);
        existing
            .is_some_and(|own| own.label(CHILD_LABEL).is_none() && cel::Value::from(&*own) == *item)
    }

    fn apply(&mut self, rule: &'a Rule, locals: Locals<'_>) -> Result<Action> {
        let target = self.target(rule, locals)?;
        let mut body = self.render_map(template_of(rule), locals)?;
        // The host sets these from the target.
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.remove("name");
            metadata.remove("namespace");
        }

        let mut secret = None;
        let mut new_passwords = Vec::new();
        if !rule.passwords.is_empty() {
            secret = self.cx.get(&target);
            new_passwords = keep_passwords(&rule.passwords, secret.as_ref(), &mut body)?;
        }

        let mut write = if rule.create_only {
            Action::create_only_child(target, body)
        } else {
            Action::child(target, body).leave_alone(&rule.leave_alone)
        };
        if rule.retain {
            write = write.retain();
        }
        for password in new_passwords {
            let length = password.length.unwrap_or(PASSWORD_LENGTH);
            let alphabet = password.alphabet.as_deref().unwrap_or(PASSWORD_ALPHABET);
            write = write.bind_random(&password.key, length, alphabet);
        }
        // A stale read must not bring back a password that someone has replaced.
        if let Some(secret) = &secret {
            write = write.if_unchanged(secret);
        }
        Ok(write)
    }

    fn is_ready(&mut self, rule: &'a Rule, child: &Object, locals: Locals<'_>) -> Result<bool> {
        let Some(expression) = &rule.ready_when else {
            return Ok(self.cx.health(child).is_ready());
        };
        if health::is_stale(child) {
            return Ok(false);
        }
        let child = cel::Value::from(&**child);
        self.holds(
            expression,
            Locals {
                child: Some(&child),
                ..locals
            },
        )
    }
}

fn template_of(rule: &Rule) -> &Map<String, Value> {
    rule.generate.as_ref().expect("the rule generates")
}

/// Puts the passwords that `secret` has into `body`, and gives those that are yet to be made.
fn keep_passwords<'p>(
    passwords: &'p [Password],
    secret: Option<&Object>,
    body: &mut Value,
) -> Result<Vec<&'p Password>> {
    if !body["data"].is_object() && !body["data"].is_null() {
        return Err(Error::new("the Secret's data must be a map"));
    }
    let mut missing = Vec::new();
    for password in passwords {
        match secret.and_then(|secret| secret["data"].get(&password.key)) {
            Some(value) => body["data"][&password.key] = value.clone(),
            None => missing.push(password),
        }
    }
    Ok(missing)
}
