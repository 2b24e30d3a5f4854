//! Evaluates a policy's expressions for one object.
//!
//! A read, a variable and a rule's children are worked out when an expression first reaches them. So
//! what a `when` rules out costs nothing, cannot fail, and wakes no decision.

use std::collections::BTreeMap;
use std::rc::Rc;

use trimtab_cel::{self as cel, Budget, Program, Variables};
use trimtab_sdk::jiff::Timestamp;
use trimtab_sdk::prelude::*;

use crate::config::{Config, Items, Rule};
use crate::generate::Generated;

/// The variables that every expression has.
pub const GLOBALS: [&str; 9] = [
    "object",
    "reads",
    "variables",
    "children",
    "ready",
    "now",
    "namespaceObject",
    "request",
    "oldObject",
];
pub const ITEM: &str = "item";
pub const CHILD: &str = "child";

/// The values of [`ITEM`] and [`CHILD`], where an expression has them.
#[derive(Clone, Copy, Default)]
pub struct Locals<'v> {
    pub item: Option<&'v cel::Value>,
    pub child: Option<&'v cel::Value>,
}

/// What an evaluation has come across among the rules that generate.
#[derive(Clone, Copy, Default)]
pub struct Met {
    /// A rule whose objects are not all ready.
    pub unready_rule: bool,
    /// The object of a rule that does not hold.
    pub absent_child: bool,
}

pub struct Scope<'a> {
    pub cx: &'a Context,
    /// The matched object, perhaps without its mutations.
    pub matched: &'a Object,
    /// What the evaluation in progress has come across.
    pub met: Met,
    /// Whether the last expression that failed had come across an [absent child](Met::absent_child).
    pub failed_for_absent_child: bool,
    /// The objects that were read by name, and that are no children.
    pub sources: Vec<Ref>,
    pub config: &'a Config,
    /// An assert for each object that was read by name.
    pub guards: Vec<Action>,
    /// A sentence for each of those that does not exist.
    pub missing: Vec<String>,
    pub has_read_now: bool,
    /// The matched object's Namespace, once it has been looked for.
    pub namespace: Option<Option<Value>>,
    pub generated: BTreeMap<&'a str, Rc<Generated>>,
    object: cel::Value,
    programs: BTreeMap<&'a str, Program>,
    /// By a variable and its field, what has been worked out.
    members: BTreeMap<(&'static str, &'a str), (Result<cel::Value>, Met)>,
}

/// The names that `variable` has as fields, if it is one that the config fills.
pub fn members<'a>(config: &'a Config, variable: &str) -> Option<Vec<&'a str>> {
    match variable {
        "reads" => Some(config.reads.keys().map(String::as_str).collect()),
        "variables" => Some(config.variables.iter().map(|own| &*own.name).collect()),
        "children" | "ready" => Some(config.generators().map(|rule| &*rule.name).collect()),
        _ => None,
    }
}

/// Puts `place` before an error's message.
pub fn within(place: &str, name: &str) -> impl Fn(Error) -> Error {
    move |error| Error::new(format!("{place}{name}: {error}"))
}

impl<'a> Scope<'a> {
    pub fn new(cx: &'a Context, matched: &'a Object, config: &'a Config) -> Self {
        Self {
            cx,
            matched,
            met: Met::default(),
            failed_for_absent_child: false,
            sources: Vec::new(),
            config,
            guards: Vec::new(),
            missing: Vec::new(),
            has_read_now: false,
            namespace: None,
            generated: BTreeMap::new(),
            object: cel::Value::from(&**matched),
            programs: BTreeMap::new(),
            members: BTreeMap::new(),
        }
    }

    fn program(&mut self, expression: &'a str) -> Result<Program> {
        if let Some(program) = self.programs.get(expression) {
            return Ok(program.clone());
        }
        let is_declared = |name: &str| GLOBALS.contains(&name) || name == ITEM || name == CHILD;
        let program = Program::compile_with(expression, &is_declared)?;
        self.programs.insert(expression, program.clone());
        Ok(program)
    }

    pub fn evaluate(&mut self, expression: &'a str, locals: Locals<'_>) -> Result<cel::Value> {
        let program = self.program(expression)?;
        let (result, met) = self.watching(|scope| {
            program.evaluate_with(&mut Frame { scope, locals }, &mut Budget::default())
        });
        self.meet(met);
        self.failed_for_absent_child = result.is_err() && met.absent_child;
        result.map_err(|error| self.failure(expression, &error))
    }

    /// Does `work`, and gives what that alone has come across.
    pub fn watching<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Met) {
        let outer = std::mem::take(&mut self.met);
        let result = work(self);
        (result, std::mem::replace(&mut self.met, outer))
    }

    fn meet(&mut self, met: Met) {
        self.met.unready_rule |= met.unready_rule;
        self.met.absent_child |= met.absent_child;
    }

    /// Any value but true or false is an error.
    pub fn holds(&mut self, expression: &'a str, locals: Locals<'_>) -> Result<bool> {
        match self.evaluate(expression, locals)? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(self.wrong_type(expression, &other, "true or false")),
        }
    }

    /// An entry for each time that `rule` holds, with its `item` if it has `forEach`.
    pub fn occasions(&mut self, rule: &'a Rule) -> Result<Vec<Option<cel::Value>>> {
        // A `when` with no `item` comes first, so that it can guard `forEach`.
        let mut filter = None;
        if let Some(when) = &rule.when {
            if self.program(when.text())?.refers_to(ITEM) {
                filter = Some(when.text());
            } else if !self.holds(when.text(), Locals::default())? {
                return Ok(Vec::new());
            }
        }
        let Some(items) = &rule.for_each else {
            return Ok(vec![None]);
        };

        let mut occasions = Vec::new();
        for item in self.items(items)? {
            let locals = Locals {
                item: Some(&item),
                child: None,
            };
            if filter.map_or(Ok(true), |filter| self.holds(filter, locals))? {
                occasions.push(Some(item));
            }
        }
        Ok(occasions)
    }

    fn items(&mut self, items: &'a Items) -> Result<Vec<cel::Value>> {
        match items {
            Items::Templates(templates) => {
                let list = self.render_list(templates, Locals::default())?;
                Ok(list.iter().map(cel::Value::from).collect())
            }
            Items::Expression(expression) => match self.evaluate(expression, Locals::default())? {
                cel::Value::List(list) => Ok(list.to_vec()),
                other => Err(self.wrong_type(expression, &other, "a list")),
            },
        }
    }

    pub fn failure(&self, expression: &str, error: &cel::Error) -> Error {
        match error {
            cel::Error::Variable(message) => Error::new(message),
            _ => self.error_in(expression, &error.advice(true)),
        }
    }

    pub fn wrong_type(&self, expression: &str, value: &cel::Value, wanted: &str) -> Error {
        let found = match value {
            cel::Value::Null => "null",
            cel::Value::Optional(None) => "an empty optional",
            cel::Value::Optional(Some(_)) => "an optional",
            other => other.type_name(),
        };
        self.error_in(
            expression,
            &format!("it gives {found}, and must give {wanted}"),
        )
    }

    fn error_in(&self, expression: &str, cause: &str) -> Error {
        let on_one_line = Vec::from_iter(expression.split_whitespace()).join(" ");
        let mut message = format!("`{on_one_line}`: {cause}");
        if !self.missing.is_empty() {
            message.push_str(&format!(" ({})", self.missing.join("; ")));
        }
        Error::new(message)
    }

    fn member(&mut self, variable: &'static str, name: &'a str) -> Result<cel::Value> {
        let known = self.members.get(&(variable, name)).cloned();
        let (result, met) =
            known.unwrap_or_else(|| self.watching(|scope| scope.work_out(variable, name)));
        self.members.insert((variable, name), (result.clone(), met));
        self.meet(met);
        result
    }

    fn work_out(&mut self, variable: &'static str, name: &'a str) -> Result<cel::Value> {
        let config = self.config;
        match variable {
            "reads" => self
                .read(name, &config.reads[name])
                .map_err(within("reads.", name)),
            "variables" => {
                let found = config.variables.iter().find(|own| own.name == name);
                let expression = &found.expect("it is a member").expression;
                self.evaluate(expression, Locals::default())
                    .map_err(within("variables.", name))
            }
            _ => {
                let generated = self.generate(name)?;
                self.met = Met {
                    unready_rule: !generated.is_ready,
                    absent_child: variable == "children" && generated.gives_nothing(),
                };
                if variable == "children" {
                    Ok(generated.objects())
                } else {
                    Ok(generated.is_ready.into())
                }
            }
        }
    }
}

/// The variables of one evaluation.
struct Frame<'f, 'a> {
    scope: &'f mut Scope<'a>,
    locals: Locals<'f>,
}

impl Variables for Frame<'_, '_> {
    fn get(&mut self, name: &str) -> Result<cel::Value, cel::Error> {
        let local =
            |value: Option<&cel::Value>| value.expect("`describe` has checked its use").clone();
        match name {
            "object" => Ok(self.scope.object.clone()),
            "namespaceObject" => Ok(self.scope.namespace_object()),
            "request" | "oldObject" => {
                let review = self.scope.cx.review();
                let review = review
                    .ok_or_else(|| cel::Error::Variable(format!("only a review has `{name}`")))?;
                Ok(match (name, &review.old_object) {
                    ("request", _) => cel::Value::from(&review.request),
                    (_, Some(old)) => cel::Value::from(&**old),
                    (_, None) => cel::Value::Null,
                })
            }
            ITEM => Ok(local(self.locals.item)),
            CHILD => Ok(local(self.locals.child)),
            "now" => {
                // Kubernetes keeps times in whole seconds.
                self.scope.has_read_now = true;
                let second = Timestamp::from_second(self.scope.cx.now().as_second());
                Ok(second.unwrap_or_default().into())
            }
            _ => {
                let mut entries = Vec::new();
                for member in members(self.scope.config, name).unwrap_or_default() {
                    entries.push((member, self.field(name, member).expect("it is a member")?));
                }
                Ok(cel::Map::from_iter(entries).into())
            }
        }
    }

    fn field(&mut self, name: &str, field: &str) -> Option<Result<cel::Value, cel::Error>> {
        let member = members(self.scope.config, name)?
            .into_iter()
            .find(|own| *own == field)?;
        let variable = GLOBALS.into_iter().find(|own| *own == name)?;
        let result = self.scope.member(variable, member);
        Some(result.map_err(|error| cel::Error::Variable(error.to_string())))
    }
}
