//! CEL expressions over a cluster's objects.

use std::collections::BTreeSet;

use trimtab_cel::{self as cel, Budget, Cause, CompileError, Program, Value};
use trimtab_files::{Error, Place};

use crate::reader::Reader;
use crate::scope::{Lazy, Scope, is_kind};

const MAX_BYTES: usize = 4096;

/// What one evaluation may cost. It is more than a CRD's rule gets, since it may read a whole cluster.
const MAX_COST: u64 = 5_000_000;

/// A compiled expression, which may read any kind of a cluster.
#[derive(Clone)]
pub struct Expression {
    /// The source on one line, for messages.
    pub(crate) text: String,
    pub(crate) place: Place,
    program: Program,
}

impl Expression {
    /// Compiles `text`, which may use any kind and `variables`.
    pub fn compile(text: &str, variables: &[&str]) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!(
                "a CEL expression may have at most {MAX_BYTES} bytes"
            ));
        }

        let is_declared = |name: &str| is_kind(name) || variables.contains(&name);
        let program = Program::compile_with(text, &is_declared)
            .map_err(|error| describe_compile_error(&error, variables))?;

        let lines: Vec<_> = text.lines().map(str::trim).collect();
        Ok(Self {
            text: lines.join(" ").trim().to_owned(),
            place: Place::file("the expression"),
            program,
        })
    }

    /// As [`Self::compile`], for the value at `pointer` in a scenario.
    pub(crate) fn read(
        reader: &mut Reader<'_>,
        pointer: &str,
        text: &str,
        variables: &[&str],
    ) -> Result<Self, Error> {
        let place = reader.lines.place(pointer);
        let mut expression = Self::compile(text, variables).map_err(|cause| place.error(cause))?;
        for kind in expression.kinds() {
            reader.kinds.push((kind.into(), place.clone()));
        }
        expression.place = place;
        Ok(expression)
    }

    /// The kinds that it uses as variables.
    fn kinds(&self) -> impl Iterator<Item = &str> {
        self.program
            .variables()
            .iter()
            .map(String::as_str)
            .filter(|name| is_kind(name))
    }

    /// Whether it uses this kind or variable.
    pub fn reads(&self, name: &str) -> bool {
        self.program.refers_to(name)
    }

    fn variables(&self, scope: &Scope<'_>) -> Vec<(&str, Value)> {
        let mut variables: Vec<(&str, Value)> = scope.variables.clone();
        for kind in self.kinds() {
            variables.push((kind, scope.objects_of(kind)));
        }
        variables
    }

    /// Whether a value that it has seen may be shown, since none can be from a Secret.
    fn may_quote(&self, scope: &Scope<'_>) -> bool {
        !scope.has_secret && !self.reads("Secret")
    }

    /// Evaluates it. The error quotes no value if the expression can see a Secret.
    pub fn value(&self, scope: &Scope<'_>) -> Result<Value, String> {
        let budget = Budget::new(MAX_COST, MAX_COST);
        let mut lazy = Lazy::new(scope, None);
        if let Ok(value) = self.program.evaluate_with(&mut lazy, &mut budget.clone()) {
            return Ok(value);
        }

        // An error's advice names the keys that there are, so it needs the whole maps.
        self.program
            .evaluate(&self.variables(scope), &mut budget.clone())
            .map_err(|error| describe_evaluation_error(&error, self.may_quote(scope)))
    }

    /// Whether it is sure to be true still, if it was before the objects called `names` changed.
    pub(crate) fn still_holds(&self, scope: &Scope<'_>, names: &BTreeSet<String>) -> bool {
        if !self.program.tests_each_key_alone() {
            return false;
        }
        let mut budget = Budget::new(MAX_COST, MAX_COST);
        let mut changed = Lazy::new(scope, Some(names));
        let value = self.program.evaluate_with(&mut changed, &mut budget);
        matches!(value, Ok(Value::Bool(true)))
    }

    /// The lines that show why it is false: the values that it compared last.
    pub fn comparisons(&self, scope: &Scope<'_>) -> Vec<String> {
        if !self.may_quote(scope) {
            return vec!["its values are not shown, since it reads a Secret".into()];
        }
        let budget = Budget::new(MAX_COST, MAX_COST);
        let comparisons = self
            .program
            .last_comparisons(&self.variables(scope), &budget);
        comparisons
            .iter()
            .map(|comparison| format!("where {comparison}"))
            .collect()
    }

    /// Evaluates it as a condition. Any value but a boolean is an error.
    pub fn holds(&self, scope: &Scope<'_>) -> Result<bool, String> {
        match self.value(scope)? {
            Value::Bool(holds) => Ok(holds),
            _ => Err("it is neither true nor false".into()),
        }
    }
}

fn describe_compile_error(error: &CompileError, variables: &[&str]) -> String {
    let mut message = format!("bad CEL at {error}");
    if let Cause::UnknownVariable(_) = error.cause {
        message.push_str("; here there are kinds such as `Deployment`");
        for name in variables {
            message.push_str(&format!(", `{name}`"));
        }
    }
    message
}

/// Without `may_quote` it shows no value, since any may have come from a Secret.
fn describe_evaluation_error(error: &cel::Error, may_quote: bool) -> String {
    if error.is_over_budget() {
        return format!("it costs more than the limit of {MAX_COST} steps");
    }
    error.advice(may_quote)
}
