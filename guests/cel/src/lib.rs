//! CEL as Kubernetes has it, for the rules of CRDs, for scenarios and for modules.
//!
//! ```
//! use trimtab_cel::{Budget, Program, Value};
//!
//! let program = Program::compile("self.replicas <= 3", &["self", "oldSelf"])?;
//! assert!(!program.refers_to("oldSelf"));
//!
//! let object = Value::from(&serde_json::json!({"replicas": 2}));
//! let value = program.evaluate(&[("self", object)], &mut Budget::default())?;
//! assert_eq!(value, Value::Bool(true));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The `cel` crate would not do. Its evaluator cannot be stopped or told what an operator costs, so nothing
//! would bound its time or memory, and its lists cannot ignore their order.
//!
//! There is no type checker: a wrong type is an error when the expression runs. Nothing here does I/O or
//! reads a clock. [`formats`] and [`pattern`] also serve the keywords of a schema.

mod budget;
mod comparison;
mod error;
mod eval;
pub mod formats;
mod json;
mod library;
mod list;
mod loops;
mod map;
mod operators;
mod parser;
mod paths;
pub mod pattern;
mod tree;
mod value;
mod variables;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use budget::Budget;
pub use comparison::Comparison;
pub use error::{Cause, CompileError, Error};
pub use library::Opaque;
pub use list::{List, ListType};
pub use map::{Key, Map};
pub use parser::{Use, closing_brace, function_that_servers_lack, position_of_field, uses};
use paths::Choices;
pub use paths::{Path, Step};
pub use value::Value;
pub use variables::Variables;

/// A compiled expression. It is cheap to clone, and threads may share it.
#[derive(Clone, Debug)]
pub struct Program {
    root: Arc<tree::Node>,
    variables: Arc<[String]>,
}

impl Program {
    /// Compiles `text`, which may use `variables`.
    pub fn compile(text: &str, variables: &[&str]) -> Result<Self, CompileError> {
        Self::compile_with(text, &|name| variables.contains(&name))
    }

    /// Compiles `text`, which may use any variable of which `is_declared` holds.
    pub fn compile_with(
        text: &str,
        is_declared: &dyn Fn(&str) -> bool,
    ) -> Result<Self, CompileError> {
        let (root, variables) = parser::parse(text, is_declared)?;
        Ok(Self {
            root: Arc::new(root),
            variables: variables.into(),
        })
    }

    /// The declared variables that it uses, in the order of their first use.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Whether it uses this declared variable. A macro's variable of the same name does not count.
    pub fn refers_to(&self, variable: &str) -> bool {
        self.variables.iter().any(|name| name == variable)
    }

    /// The parts of its variables that it can read. Its value depends on no others.
    pub fn paths(&self) -> BTreeSet<Path> {
        paths::find(&self.root, &self.variables, Choices::Stop).read
    }

    /// [`Self::paths`], and those that it names below a choice, as in `a.?b.orValue([]).all(x, x.c)`.
    pub fn named_paths(&self) -> BTreeSet<Path> {
        paths::find(&self.root, &self.variables, Choices::Follow).read
    }

    /// The parts of variables that its value can be, as for `object.spec.containers`.
    pub fn origins(&self) -> Vec<Path> {
        paths::find(&self.root, &self.variables, Choices::Follow).origins
    }

    /// Whether it is like `A.all(key, A[key] == B[key])`, where the variables are maps. If it was true, a change
    /// under some keys leaves it true unless it is false of those keys alone.
    pub fn tests_each_key_alone(&self) -> bool {
        self.root.tests_each_key_alone()
    }

    /// Evaluates it, and takes the cost from `budget`. To read a variable that is not given is an error.
    pub fn evaluate(
        &self,
        mut variables: &[(&str, Value)],
        budget: &mut Budget,
    ) -> Result<Value, Error> {
        self.evaluate_with(&mut variables, budget)
    }

    /// As [`Self::evaluate`], for variables that are worked out when they are read.
    pub fn evaluate_with(
        &self,
        variables: &mut dyn Variables,
        budget: &mut Budget,
    ) -> Result<Value, Error> {
        let mut meter = budget.start();
        let result =
            eval::Evaluator::new(&self.variables, variables, &mut meter).evaluate(&self.root);
        budget.settle(&meter);
        result
    }

    /// Evaluates it, and gives the last few comparisons that it made. Those decided its value.
    pub fn last_comparisons(
        &self,
        mut variables: &[(&str, Value)],
        budget: &Budget,
    ) -> Vec<Comparison> {
        let mut meter = budget.start();
        let mut evaluator = eval::Evaluator::new(&self.variables, &mut variables, &mut meter);
        evaluator.comparisons = Some(Vec::new());
        let _ = evaluator.evaluate(&self.root);
        evaluator.comparisons.unwrap_or_default()
    }
}
