//! Evaluates a tree, and pays for each step.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::budget::{Meter, bounded};
use super::library::{self, Function, Search};
use super::operators::Operator;
use super::tree::{Item, Node};
use super::{Comparison, Error, Key, Map, Value, Variables, loops, operators};
use crate::pattern::Pattern;

/// What a new list or map costs beside its items.
pub const ALLOCATION: usize = 3;

/// How many of the regular expressions that were compiled while evaluating are kept.
const KEPT_PATTERNS: usize = 64;

const KEPT_COMPARISONS: usize = 3;

pub type Evaluated = Result<Value, Error>;

pub struct Evaluator<'a> {
    names: &'a [String],
    variables: &'a mut dyn Variables,
    /// The values of the macros' variables. That of `cel.bind` may be an error, which counts only if read.
    pub locals: Vec<Evaluated>,
    pub meter: &'a mut Meter,
    /// The regular expressions that were not literals, so that a loop pays for each once.
    patterns: BTreeMap<Arc<str>, Pattern>,
    /// The last few comparisons, if someone wants them.
    pub comparisons: Option<Vec<Comparison>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        names: &'a [String],
        variables: &'a mut dyn Variables,
        meter: &'a mut Meter,
    ) -> Self {
        Self {
            names,
            variables,
            locals: Vec::new(),
            meter,
            patterns: BTreeMap::new(),
            comparisons: None,
        }
    }

    pub fn evaluate(&mut self, node: &Node) -> Evaluated {
        // The server charges nothing for a literal or for logic, but a long chain of them takes time.
        match node {
            Node::Literal(_) | Node::Logical { .. } | Node::Conditional(_) => {
                self.meter.compare(1)?
            }
            _ => self.meter.steps(1)?,
        }
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Variable(place) => self.variables.get(&self.names[*place]),
            Node::Local(place) => self.locals[*place].clone(),
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Select {
                operand,
                key,
                is_optional,
            } => self.select(operand, key, *is_optional),
            Node::Has { operand, field } => self.has(operand, field),
            Node::Logical { decisive, operands } => self.logical(*decisive, operands),
            Node::Conditional(parts) => self.conditional(parts),
            Node::Binary(operator, operands) => self.binary(*operator, operands),
            Node::Call {
                overloads,
                arguments,
            } => self.call(overloads, arguments),
            Node::Search {
                search,
                pattern,
                arguments,
            } => self.search(*search, pattern.as_ref(), arguments),
            Node::Or {
                optional,
                fallback,
                unwraps,
            } => self.or(optional, fallback, *unwraps),
            Node::OptMap {
                optional,
                body,
                wraps,
            } => self.opt_map(optional, body, *wraps),
            Node::Bind { value, body } => self.bind(value, body),
            Node::Loop(each) => loops::run(self, each),
        }
    }

    /// Evaluates a condition of `construct`.
    pub fn test(&mut self, construct: &str, node: &Node) -> Result<bool, Error> {
        match self.evaluate(node)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(Error::no_overload(construct, [&other])),
        }
    }

    fn all(&mut self, nodes: &[Node]) -> Result<Vec<Value>, Error> {
        let mut values = Vec::with_capacity(nodes.len());
        for node in nodes {
            values.push(self.evaluate(node)?);
        }
        Ok(values)
    }

    fn optional(&mut self, construct: &str, node: &Node) -> Result<Option<Value>, Error> {
        match self.evaluate(node)? {
            Value::Optional(value) => Ok(value.as_deref().cloned()),
            other => Err(Error::no_overload(construct, [&other])),
        }
    }

    fn item(&mut self, item: &Item) -> Result<Option<Value>, Error> {
        if item.is_optional {
            self.optional("?", &item.value)
        } else {
            self.evaluate(&item.value).map(Some)
        }
    }

    fn list(&mut self, items: &[Item]) -> Evaluated {
        self.meter.steps(ALLOCATION + items.len())?;
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.extend(self.item(item)?);
        }
        bounded(values.into())
    }

    fn map(&mut self, entries: &[(Node, Item)]) -> Evaluated {
        self.meter.steps(ALLOCATION + 2 * entries.len())?;
        let mut pairs = Vec::with_capacity(entries.len());
        for (key, item) in entries {
            let key = self.evaluate(key)?;
            self.meter.compare(key.size())?;
            let key = Key::of(&key)
                .ok_or_else(|| Error::detailed("unsupported key type", key.type_name()))?;
            if let Some(value) = self.item(item)? {
                pairs.push((key, value));
            }
        }
        bounded(Map::from_iter(pairs).into())
    }

    fn select(&mut self, operand: &Node, key: &Node, is_optional: bool) -> Evaluated {
        if let (Node::Variable(place), Node::Literal(Value::String(field))) = (operand, key)
            && let Some(result) = self.variables.field(&self.names[*place], field)
        {
            let value = result?;
            return Ok(if is_optional {
                Value::optional(Some(value))
            } else {
                value
            });
        }

        let is_literal = matches!(key, Node::Literal(_));
        let (operand, key) = match self.narrowable(operand) {
            Some(name) => self.narrow(name, key)?,
            None => (self.evaluate(operand)?, self.evaluate(key)?),
        };
        self.meter.read(key.as_str().map_or(0, str::len))?;
        // After one `?`, the rest of a path is optional too.
        match &operand {
            Value::Optional(None) => Ok(operand),
            Value::Optional(Some(inner)) => Ok(Value::optional(operators::look_up(inner, &key))),
            _ if is_optional => Ok(Value::optional(operators::look_up(&operand, &key))),
            _ => operators::look_up(&operand, &key)
                .ok_or_else(|| missing(&operand, &key, is_literal)),
        }
    }

    /// The name of the variable that `node` is, if a lookup in it need not build all of it.
    fn narrowable(&self, node: &Node) -> Option<&'a str> {
        let Node::Variable(place) = node else {
            return None;
        };
        let name = &self.names[*place];
        self.variables.can_narrow(name).then_some(name)
    }

    /// Enough of the map `name` to look `key` up in it, and that key.
    fn narrow(&mut self, name: &str, key: &Node) -> Result<(Value, Value), Error> {
        self.meter.steps(1)?;
        let key = self.evaluate(key)?;
        Ok((self.variables.narrowed(name, &key)?, key))
    }

    fn has(&mut self, operand: &Node, field: &str) -> Evaluated {
        if let Node::Variable(place) = operand
            && let Some(result) = self.variables.field(&self.names[*place], field)
        {
            return result.map(|_| true.into());
        }
        let operand = match self.narrowable(operand) {
            Some(name) => self.variables.narrowed(name, &field.into())?,
            None => self.evaluate(operand)?,
        };
        let inner = match &operand {
            Value::Optional(Some(inner)) => inner,
            other => other,
        };
        Ok(matches!(inner, Value::Map(map) if map.field(field).is_some()).into())
    }

    /// A decisive operand outweighs an error in any other.
    fn logical(&mut self, decisive: bool, operands: &[Node]) -> Evaluated {
        let mut failure = None;
        for operand in operands {
            match self.test(if decisive { "_||_" } else { "_&&_" }, operand) {
                Ok(holds) if holds == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(error) => self.defer(error, &mut failure)?,
            }
        }
        failure.map_or(Ok((!decisive).into()), Err)
    }

    /// Keeps the first error in `failure`, in case nothing outweighs it.
    pub fn defer(&mut self, error: Error, failure: &mut Option<Error>) -> Result<(), Error> {
        if error.is_over_budget() {
            return Err(error);
        }
        failure.get_or_insert(error);
        Ok(())
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Node; 3]) -> Evaluated {
        let chosen = if self.test("_?_:_", condition)? {
            then
        } else {
            otherwise
        };
        self.evaluate(chosen)
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Node; 2]) -> Evaluated {
        let (right, left) = match (operator, self.narrowable(right)) {
            (Operator::In, Some(name)) => self.narrow(name, left)?,
            _ => {
                let left = self.evaluate(left)?;
                (self.evaluate(right)?, left)
            }
        };
        let result = operator.apply(&left, &right, self.meter)?;
        if self.comparisons.is_some() {
            self.note(operator.symbol(), true, vec![left, right], &result);
        }
        Ok(result)
    }

    /// Keeps an operation among the comparisons, if it is one and they are wanted.
    fn note(
        &mut self,
        name: &'static str,
        is_operator: bool,
        operands: Vec<Value>,
        result: &Value,
    ) {
        if let (Some(kept), &Value::Bool(result)) = (&mut self.comparisons, result)
            && name != "!_"
        {
            if kept.len() == KEPT_COMPARISONS {
                kept.remove(0);
            }
            kept.push(Comparison {
                name,
                is_operator,
                operands,
                result,
            });
        }
    }

    fn call(&mut self, overloads: &[&Function], arguments: &[Node]) -> Evaluated {
        let arguments = self.all(arguments)?;
        let result = library::call(overloads, &arguments, self.meter)?;
        self.note(overloads[0].name(), false, arguments, &result);
        Ok(result)
    }

    fn search(
        &mut self,
        search: Search,
        literal: Option<&Pattern>,
        arguments: &[Node],
    ) -> Evaluated {
        let arguments = self.all(arguments)?;
        let Value::String(text) = &arguments[1] else {
            return Err(Error::no_overload(search.name(), &arguments));
        };
        if literal.is_none() && !self.patterns.contains_key(text) {
            let compiled = library::compile_pattern(text, self.meter)?;
            if self.patterns.len() == KEPT_PATTERNS {
                self.patterns.clear();
            }
            self.patterns.insert(text.clone(), compiled);
        }
        let pattern = literal.unwrap_or_else(|| &self.patterns[text]);
        let result = search.run(pattern, &arguments, self.meter)?;
        self.note(search.name(), false, arguments, &result);
        Ok(result)
    }

    fn or(&mut self, optional: &Node, fallback: &Node, unwraps: bool) -> Evaluated {
        match self.evaluate(optional)? {
            Value::Optional(None) => self.evaluate(fallback),
            Value::Optional(Some(value)) if unwraps => Ok(Value::clone(&value)),
            // A server gives back a value that is no optional, too.
            other => Ok(other),
        }
    }

    fn opt_map(&mut self, optional: &Node, body: &Node, wraps: bool) -> Evaluated {
        let Some(value) = self.optional(if wraps { "optMap" } else { "optFlatMap" }, optional)?
        else {
            return Ok(Value::Optional(None));
        };
        self.locals.push(Ok(value));
        let result = self.evaluate(body);
        self.locals.pop();
        if wraps {
            bounded(Value::optional(Some(result?)))
        } else {
            result
        }
    }

    fn bind(&mut self, value: &Node, body: &Node) -> Evaluated {
        let value = self.evaluate(value);
        if value.as_ref().is_err_and(Error::is_over_budget) {
            return value;
        }
        self.locals.push(value);
        let result = self.evaluate(body);
        self.locals.pop();
        result
    }
}

fn missing(operand: &Value, key: &Value, is_literal: bool) -> Error {
    match (operand, key) {
        (Value::List(_), Value::Int(index)) => {
            Error::detailed("index out of bounds", &index.to_string())
        }
        (Value::List(_), _) => Error::no_overload("_[_]", [operand, key]),
        (_, Value::String(name)) => Error::no_such_key(name, is_literal),
        _ => Error::no_such_key(&library::text_of(key).unwrap_or_default(), is_literal),
    }
}
