//! Works out the objects that a `generate` rule gives, and how they stand. The host keeps them as children.

use std::rc::Rc;

use serde_json::Map;
use trimtab_conventions::{cel, names};
use trimtab_sdk::ChildState;
use trimtab_sdk::prelude::*;
use trimtab_sdk::rollout::{self, Rollout};

use crate::config::{Password, Rule};
use crate::reads::{check_namespace, default_namespace};
use crate::scope::{Locals, Scope, within};

const PASSWORD_LENGTH: u32 = 32;
const PASSWORD_ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// What one rule gives for one object.
#[derive(Default)]
pub struct Generated {
    /// The objects that are to stay.
    pub targets: Vec<Ref>,
    /// The applies of those that are missing, outdated or blocked.
    pub writes: Vec<Action>,
    /// An assert for each one that the cache shows as applied.
    pub asserts: Vec<Action>,
    /// Whether each is applied and ready. That holds too if the rule gives none.
    pub is_ready: bool,
    /// The rule in `after` that is not ready yet.
    pub waits_for: Option<String>,
    /// Those of `targets` that exist, as they were read.
    existing: Vec<Object>,
    is_list: bool,
}

impl Generated {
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

        let mut generated = match self.first_unready(&rule.after)? {
            Some(other) => self.wait(rule, other),
            None => self.apply_all(rule).map_err(within("rule ", name))?,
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

    /// A rule that waits keeps what it has made.
    ///
    /// Its expressions may need what it waits for. If they cannot name its objects yet, that is no
    /// error, and every child of its kind stays.
    fn wait(&mut self, rule: &'a Rule, other: &str) -> Generated {
        let mut generated = Generated::default();
        match self.targets(rule) {
            Ok(targets) => {
                let found = targets.iter().filter_map(|target| self.cx.get(target));
                generated.existing = found
                    .filter(|own| self.cx.obstacle(own).is_none())
                    .collect();
                generated.targets = targets;
            }
            Err(_) => {
                let kind = rule.generated_kind();
                let children = self.cx.children().iter();
                let of_its_kind = children.filter(|child| Some(&child.kind) == kind.as_ref());
                generated.targets = of_its_kind.cloned().collect();
            }
        }
        generated.waits_for = Some(other.into());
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
        let mut generated = Generated {
            is_ready: true,
            ..Generated::default()
        };
        for item in self.occasions(rule)? {
            let locals = Locals {
                item: item.as_ref(),
                child: None,
            };
            let write = self.apply(rule, locals)?;
            generated.targets.push(write.target.clone());

            let state = self.cx.child_state(&write);
            let ChildState::Applied(child) = state else {
                if let ChildState::Outdated(child, _) = state {
                    generated.existing.push(child);
                }
                generated.is_ready = false;
                generated.writes.push(write);
                continue;
            };
            generated.is_ready &= self.is_ready(rule, &child, locals)?;
            generated
                .asserts
                .push(Action::assert(&child).if_unchanged(&child));
            generated.existing.push(child);
        }
        Ok(generated)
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
            return Ok(rollout::readiness(child) == Rollout::Complete);
        };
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
