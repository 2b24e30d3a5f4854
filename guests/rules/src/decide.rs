//! One decision: evaluates every rule, and only then makes a plan of what they gave.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use trimtab_cel as cel;
use trimtab_conventions::status::{READY, refused};
use trimtab_sdk::jiff::Timestamp;
use trimtab_sdk::jiff::tz::Offset;
use trimtab_sdk::prelude::*;
use trimtab_sdk::{Planner, Purpose, Violation};

use crate::admission::Selection;
use crate::config::{Config, Rule};
use crate::generate::Generated;
use crate::mutate::Mutations;
use crate::scope::{Locals, Scope, within};
use crate::{check, reads, status};

/// What the rules give for one object.
struct Outcome<'a> {
    selection: Selection<'a>,
    /// What to say of each rule that holds.
    notes: Vec<String>,
    generated: Vec<Rc<Generated>>,
    mutations: Mutations,
    status: status::Edits,
    /// The earliest time of deletion, and its rule.
    deletion: Option<(Timestamp, &'a str)>,
    violations: Vec<Violation>,
    /// The first rule that has failed. The others are evaluated all the same, for their violations.
    error: Option<Error>,
}

pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let mut scope = Scope::new(cx, cx.object(), config);
    let selection = Selection::new(cx, config)?;
    let original = cx.unmutated();
    let mut outcome = Outcome {
        notes: Vec::new(),
        generated: Vec::new(),
        mutations: mutations_of_original(original.as_ref(), &mut scope, &selection),
        selection,
        status: status::Edits::default(),
        deletion: None,
        violations: Vec::new(),
        error: None,
    };
    // The policy's `when` may need a request too.
    let rules = Vec::from_iter(
        config
            .rules
            .iter()
            .filter(|rule| outcome.selection.has(rule)),
    );
    let exclusion = if rules.is_empty() && !config.rules.is_empty() {
        Some("no rule applies")
    } else {
        exclusion(&mut scope)?
    };
    if exclusion.is_none() {
        for rule in rules {
            if let Err(error) = outcome.add_rule(&mut scope, rule) {
                outcome.error.get_or_insert(error);
            }
        }
    }
    if let Some(error) = outcome.error {
        return Err(error.with_violations(outcome.violations));
    }

    if let Some(original) = &original {
        outcome.mutations.stop_feedback(cx, original, config);
    }

    if let Some((time, rule)) = outcome.deletion
        && time <= cx.now()
    {
        // The guard lets a later time win, if someone has just set one.
        let delete = Action::delete(cx.object()).if_unchanged(cx.object());
        let mut plan = Plan::new(format!(
            "the rule {rule} deletes it, since {time:.0} has come"
        ));
        // A pause or a budget may hold the delete back.
        plan.violations = outcome.violations;
        return Ok(plan.with_all(scope.guards).with(delete));
    }

    let mut plan = Plan::new(exclusion.map_or_else(|| outcome.reason(), String::from));
    plan.requeue = outcome.requeue(&scope)?;
    plan.violations = std::mem::take(&mut outcome.violations);
    match cx.purpose() {
        Purpose::Judge => return Ok(plan),
        Purpose::Mutate => {
            plan.extend(outcome.mutations.lasting_changes(cx));
            return Ok(plan.with_all(outcome.mutations.actions(cx.object(), config)));
        }
        _ => {}
    }
    match outcome.add_actions(scope, &mut plan) {
        Ok(()) => Ok(plan),
        Err(error) => Err(error.with_violations(plan.violations)),
    }
}

/// What the `mutate` rules give for the object without their earlier changes.
fn mutations_of_original(
    original: Option<&Object>,
    outer: &mut Scope<'_>,
    selection: &Selection<'_>,
) -> Mutations {
    let Some(original) = original else {
        return Mutations::default();
    };
    let config = outer.config;
    let mut scope = Scope::new(outer.cx, original, config);
    let mut mutations = Mutations::default();
    if exclusion(&mut scope).is_ok_and(|why| why.is_none()) {
        mutations = Mutations::for_original(&mut scope, selection);
    }
    outer.has_read_now = scope.has_read_now;
    mutations
}

/// Why no rule holds for the object, if that is so.
fn exclusion(scope: &mut Scope<'_>) -> Result<Option<&'static str>> {
    let object = scope.matched;
    let mut exclusion = Some("its labels do not match");
    for own in scope.config.matches() {
        let is_named = own.kind() == object.kind()
            && own.name.as_ref().is_none_or(|name| name == object.name())
            && own
                .namespace
                .as_deref()
                .zip(reads::default_namespace(object))
                .is_none_or(|(a, b)| a == b);
        let selector = own.selector.as_ref().map(reads::selector).transpose()?;
        if !is_named || selector.is_some_and(|selector| !selector.matches(&**object)) {
            continue;
        }
        if let Some(selector) = &own.namespace_selector
            && !scope.is_in_selected_namespace(&reads::selector(selector)?)?
        {
            exclusion = Some("the labels of its Namespace do not match");
            continue;
        }
        exclusion = None;
        break;
    }
    if exclusion.is_some() {
        return Ok(exclusion);
    }

    if let Some(when) = &scope.config.when
        && !scope
            .holds(when.text(), Locals::default())
            .map_err(within("when", ""))?
    {
        return Ok(Some("`when` is false"));
    }
    Ok(None)
}

impl<'a> Outcome<'a> {
    fn add_rule(&mut self, scope: &mut Scope<'a>, rule: &'a Rule) -> Result<()> {
        let name = &rule.name;
        if rule.generate.is_some() {
            let generated = scope.generate(name)?;
            if let Some(other) = &generated.waits_for {
                self.notes.push(format!("{name} (waits for {other})"));
            } else if !generated.children.is_empty() {
                self.notes.push(name.clone());
            }
            self.generated.push(generated);
            return Ok(());
        }

        let occasions = scope.occasions(rule).map_err(within("rule ", name))?;
        for item in &occasions {
            let locals = Locals {
                item: item.as_ref(),
                child: None,
            };
            if let Err(error) = self.add_occasion(scope, rule, locals) {
                self.error.get_or_insert(within("rule ", name)(error));
            }
        }
        if !occasions.is_empty() {
            self.notes.push(name.clone());
        }
        Ok(())
    }

    fn add_occasion(
        &mut self,
        scope: &mut Scope<'a>,
        rule: &'a Rule,
        locals: Locals<'_>,
    ) -> Result<()> {
        if let Some(template) = &rule.mutate {
            let fields = scope.render_map(template, locals)?;
            self.mutations.add(rule, fields, &self.selection);
        }
        if let Some(template) = &rule.status {
            if !scope.cx.has_status_subresource() {
                return Err(Error::new(
                    "its kind has no status subresource; add that to the CRD",
                ));
            }
            self.status.add(scope, template, locals)?;
        }
        if let Some(expression) = &rule.delete_at
            && let Some(time) = time_of(scope, expression, locals)?
            && self.deletion.is_none_or(|(earliest, _)| time < earliest)
        {
            self.deletion = Some((time, &rule.name));
        }
        if let Some(test) = &rule.require
            && !scope.holds(test.text(), locals)?
        {
            let plain = || format!("this is false: {}", test.text());
            let template = rule.message.as_ref();
            let message = match template.map(|own| scope.render_text(own, locals)) {
                Some(Ok(message)) => message,
                Some(Err(error)) => format!("{}; its message fails: {error}", plain()),
                None => plain(),
            };
            let mut violation = Violation::new(&rule.name, message.trim());
            violation.severity = rule.severity;
            violation.warn = rule.warn;
            self.violations.push(violation);
        }
        Ok(())
    }

    fn reason(&self) -> String {
        let mut reason = if self.notes.is_empty() {
            "no rule applies".to_owned()
        } else {
            format!("rules: {}", self.notes.join(", "))
        };
        if let Some((time, _)) = self.deletion {
            reason.push_str(&format!("; it will be deleted at {time:.0}"));
        }
        reason
    }

    fn requeue(&self, scope: &Scope<'_>) -> Result<Option<Duration>> {
        let mut waits = Vec::new();
        if let Some((time, _)) = self.deletion {
            waits.push(time.duration_since(scope.cx.now()).unsigned_abs());
        }
        if scope.has_read_now {
            waits.push(check::recheck_period(scope.config)?);
        }
        Ok(waits.into_iter().min())
    }

    /// The children, then the mutations, and last the status.
    fn add_actions(self, scope: Scope<'_>, plan: &mut Plan) -> Result<()> {
        let (cx, config) = (scope.cx, scope.config);
        let mut planner = self.planner()?;
        if !config.child_kinds().is_empty() {
            planner.unwanted = Some(cx.unwanted_children(&planner.targets).len());
        }
        let lasting_changes = self.mutations.lasting_changes(cx);
        let cannot_be_undone = planner.unwanted.unwrap_or(0) > 0 || !lasting_changes.is_empty();
        if cannot_be_undone {
            planner.guards = scope.guards;
        }
        planner.writes.extend(lasting_changes);

        let mut report = Vec::new();
        let mut status = config.has_status_rule().then(|| Status::new(cx));
        if let Some(status) = &mut status
            && let Some(refusal) = cx.refusal()
            && planner.pending() > 0
            && self.status.has_condition(READY)
        {
            report = status.report(refused(refusal));
        }
        plan.extend(planner.children(cx.object(), report));
        plan.extend(self.mutations.actions(cx.object(), config));

        let Some(mut status) = status else {
            return Ok(());
        };
        let is_pruning = planner.unwanted.unwrap_or(0) > 0;
        self.status
            .remove_ended(cx, config, is_pruning, &mut status);
        self.status.make(&mut status);
        if let Some(write) = status.write() {
            // The answer costs the host a forecast, and bears only on children that need no write.
            let is_new_generation = !planner.applied.is_empty() && observes_generation(cx, &write);
            plan.extend(planner.status(vec![write], is_new_generation));
        }
        Ok(())
    }

    fn planner(&self) -> Result<Planner> {
        let mut planner = Planner::default();
        let mut seen = BTreeSet::new();
        for generated in &self.generated {
            for (write, state) in &generated.children {
                let target = &write.target;
                if !seen.insert(target) {
                    return Err(Error::new(format!("the rules generate {target} twice")));
                }
                planner.add(write.clone(), state);
            }
            planner.targets.extend(generated.kept.iter().cloned());
        }
        Ok(planner)
    }
}

fn observes_generation(cx: &Context, write: &Action) -> bool {
    let changes = cx.changes(write);
    changes
        .iter()
        .any(|pointer| pointer.ends_with("/observedGeneration"))
}

/// None for an empty optional, which means never.
fn time_of<'a>(
    scope: &mut Scope<'a>,
    expression: &'a str,
    locals: Locals<'_>,
) -> Result<Option<Timestamp>> {
    let value = match scope.evaluate(expression, locals)? {
        cel::Value::Optional(None) => return Ok(None),
        cel::Value::Optional(Some(inner)) => cel::Value::clone(&inner),
        other => other,
    };
    match value {
        cel::Value::Timestamp(time) => Ok(Some(
            Offset::UTC.to_timestamp(time).unwrap_or(Timestamp::MAX),
        )),
        other => Err(scope.wrong_type(expression, &other, "a timestamp")),
    }
}
