//! Turns the parser's tree into ours, and refuses the names that mean nothing.

use std::collections::BTreeMap;

use cel::common::ast::operators as names;
use cel::common::ast::{
    CallExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue, MapExpr, SelectExpr,
};

use super::library::{self, Search, Style};
use super::operators::Operator;
use super::tree::{Item, Node};
use super::{Cause, CompileError, Value, macros, syntax};
use crate::pattern::Pattern;

/// How large the literal regular expressions of one expression may be together.
const MAX_PATTERN_SIZE: usize = 200_000;

/// What even the smallest counts for, since each keeps a cache.
const LEAST_PATTERN_SIZE: usize = 1000;

pub type Lowered = Result<Node, CompileError>;

/// A use of a name, from which its place in the text can be found.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    name: &'a str,
    is_call: bool,
    earlier: usize,
}

/// Goes through the tree in the order of the text, so that counting a name's uses tells where each is.
pub struct Lowering<'a> {
    text: &'a str,
    is_declared: &'a dyn Fn(&str) -> bool,
    variables: Vec<String>,
    /// The macros' variables that are in scope.
    pub locals: Vec<&'a str>,
    uses: BTreeMap<(&'a str, bool), usize>,
    pattern_size: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a str, is_declared: &'a dyn Fn(&str) -> bool) -> Self {
        let uses = BTreeMap::new();
        Self {
            text,
            is_declared,
            variables: Vec::new(),
            locals: Vec::new(),
            uses,
            pattern_size: 0,
        }
    }

    pub fn into_variables(self) -> Vec<String> {
        self.variables
    }

    pub fn note_use(&mut self, name: &'a str, is_call: bool) -> Use<'a> {
        let count = self.uses.entry((name, is_call)).or_default();
        *count += 1;
        Use {
            name,
            is_call,
            earlier: *count - 1,
        }
    }

    pub fn error(&self, at: Use<'_>, cause: Cause) -> CompileError {
        syntax::error_at_name(self.text, at.name, at.is_call, at.earlier, cause)
    }

    pub fn unsupported(&self, what: &str) -> CompileError {
        CompileError {
            line: 1,
            column: 1,
            cause: Cause::Syntax(format!("{what} is not supported")),
        }
    }

    pub fn lower(&mut self, parsed: &'a IdedExpr) -> Lowered {
        match &parsed.expr {
            Expr::Literal(literal) => Ok(Node::Literal(literal_value(literal))),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.select(select),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Call(call) if is_operator(&call.func_name) => self.operator(call),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => macros::lower_expanded(self, comprehension),
            Expr::Struct(_) | Expr::Unspecified => Err(self.unsupported("building a message")),
        }
    }

    pub fn boxed(&mut self, parsed: &'a IdedExpr) -> Result<Box<Node>, CompileError> {
        self.lower(parsed).map(Box::new)
    }

    fn all(&mut self, parsed: &'a [IdedExpr]) -> Result<Vec<Node>, CompileError> {
        let mut nodes = Vec::new();
        for each in parsed {
            nodes.push(self.lower(each)?);
        }
        Ok(nodes)
    }

    fn name(&mut self, name: &'a str) -> Lowered {
        let at = self.note_use(name, false);
        if let Some(place) = self.locals.iter().rposition(|local| *local == name) {
            return Ok(Node::Local(place));
        }
        // A leading dot looks past the macros' variables.
        let name = name.trim_start_matches('.');
        if let Some(place) = self.variables.iter().position(|variable| variable == name) {
            return Ok(Node::Variable(place));
        }
        if (self.is_declared)(name) {
            self.variables.push(name.into());
            return Ok(Node::Variable(self.variables.len() - 1));
        }
        match library::type_named(name) {
            Some(value) => Ok(Node::Literal(value)),
            None => Err(self.error(at, Cause::UnknownVariable(name.into()))),
        }
    }

    fn is_variable(&self, name: &str) -> bool {
        self.locals.contains(&name) || (self.is_declared)(name)
    }

    fn select(&mut self, select: &'a SelectExpr) -> Lowered {
        if let Some(value) = self.qualified_type(select) {
            return Ok(Node::Literal(value));
        }
        let operand = self.boxed(&select.operand)?;
        if select.test {
            return Ok(Node::Has {
                operand,
                field: select.field.as_str().into(),
            });
        }
        let key = Box::new(Node::Literal(select.field.as_str().into()));
        Ok(Node::Select {
            operand,
            key,
            is_optional: false,
        })
    }

    /// The type that `select` names, if it is one such as `net.IP` or `google.protobuf.Duration`.
    fn qualified_type(&self, select: &SelectExpr) -> Option<Value> {
        if select.test || !select.field.starts_with(char::is_uppercase) {
            return None;
        }
        let mut name = select.field.clone();
        let mut operand = &select.operand.expr;
        while let Expr::Select(outer) = operand {
            name = format!("{}.{name}", outer.field);
            operand = &outer.operand.expr;
        }
        match operand {
            Expr::Ident(root) if !self.is_variable(root) => {
                library::type_named(&format!("{root}.{name}"))
            }
            _ => None,
        }
    }

    fn list(&mut self, list: &'a ListExpr) -> Lowered {
        let mut items = Vec::new();
        let mut constants = Vec::new();
        for (index, element) in list.elements.iter().enumerate() {
            let value = self.lower(element)?;
            let is_optional = list.optional_indices.binary_search(&index).is_ok();
            if let (Node::Literal(constant), false) = (&value, is_optional) {
                constants.push(constant.clone());
            }
            items.push(Item { value, is_optional });
        }
        // The server charges nothing for a list of constants, however often it is reached.
        Ok(if constants.len() == items.len() {
            Node::Literal(constants.into())
        } else {
            Node::List(items)
        })
    }

    fn map(&mut self, map: &'a MapExpr) -> Lowered {
        let mut entries = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else {
                return Err(self.unsupported("building a message"));
            };
            let key = self.lower(&entry.key)?;
            let value = self.lower(&entry.value)?;
            entries.push((
                key,
                Item {
                    value,
                    is_optional: entry.optional,
                },
            ));
        }
        Ok(Node::Map(entries))
    }

    fn operator(&mut self, call: &'a CallExpr) -> Lowered {
        let operands = self.all(&call.args)?;
        operator_node(&call.func_name, operands).ok_or_else(|| self.unsupported(&call.func_name))
    }

    fn call(&mut self, call: &'a CallExpr) -> Lowered {
        let name = call.func_name.trim_start_matches('.');
        let mut arguments = Vec::new();
        let mut full_name = name.to_string();
        if let Some(target) = &call.target {
            match &target.expr {
                Expr::Ident(namespace) if self.is_namespace(namespace, name) => {
                    self.note_use(namespace, false);
                    full_name = format!("{namespace}.{name}");
                }
                _ => arguments.push(self.lower(target)?),
            }
        }
        let at = self.note_use(name, true);
        if macros::is_macro(&full_name) {
            return macros::lower_call(self, at, &full_name, arguments.pop(), &call.args);
        }
        let style = if arguments.is_empty() {
            Style::Global
        } else {
            Style::Member
        };
        if !library::has_function(&full_name) {
            return Err(self.error(at, Cause::UnknownFunction(full_name)));
        }
        arguments.extend(self.all(&call.args)?);
        self.function(&full_name, style, arguments)
            .map_err(|cause| self.error(at, cause))
    }

    /// Whether `namespace.function()` names a function, and does not call one on a variable.
    fn is_namespace(&self, namespace: &str, function: &str) -> bool {
        let full_name = format!("{namespace}.{function}");
        if library::has_function(&full_name) || macros::is_macro(&full_name) {
            return true;
        }
        // `math.abs(x)` is then reported as an unknown function, which says more than an unknown `math`.
        !self.is_variable(namespace)
            && !library::has_function(function)
            && !macros::is_macro(function)
    }

    fn function(&mut self, name: &str, style: Style, arguments: Vec<Node>) -> Result<Node, Cause> {
        if let Some(search) = Search::find(name, style, arguments.len()) {
            let pattern = match &arguments[1] {
                Node::Literal(Value::String(text)) => Some(self.pattern(text)?),
                _ => None,
            };
            return Ok(Node::Search {
                search,
                pattern,
                arguments,
            });
        }
        let overloads = library::overloads(name, style, arguments.len());
        if overloads.is_empty() {
            return Err(Cause::WrongArguments(name.into()));
        }
        if let [Node::Literal(Value::String(text))] = &arguments[..]
            && !library::is_valid_literal(name, text)
        {
            return Err(Cause::Syntax(format!("invalid {name} argument")));
        }
        Ok(Node::Call {
            overloads,
            arguments,
        })
    }

    fn pattern(&mut self, text: &str) -> Result<Pattern, Cause> {
        let pattern = Pattern::new(text);
        let pattern =
            pattern.map_err(|error| Cause::Syntax(format!("bad regular expression: {error}")))?;
        self.pattern_size += pattern.size().max(LEAST_PATTERN_SIZE);
        if self.pattern_size > MAX_PATTERN_SIZE {
            return Err(Cause::Limit("its regular expressions are too large".into()));
        }
        Ok(pattern)
    }
}

fn is_operator(name: &str) -> bool {
    name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.')
}

fn operator_node(name: &str, operands: Vec<Node>) -> Option<Node> {
    match name {
        names::LOGICAL_AND => Some(Node::Logical {
            decisive: false,
            operands: operands.try_into().ok()?,
        }),
        names::LOGICAL_OR => Some(Node::Logical {
            decisive: true,
            operands: operands.try_into().ok()?,
        }),
        names::CONDITIONAL => Some(Node::Conditional(operands.try_into().ok()?)),
        names::INDEX | names::OPT_INDEX | names::OPT_SELECT => {
            let [operand, key] = <[Node; 2]>::try_from(operands).ok()?.map(Box::new);
            Some(Node::Select {
                operand,
                key,
                is_optional: name != names::INDEX,
            })
        }
        names::LOGICAL_NOT | names::NEGATE => Some(Node::Call {
            overloads: library::overloads(name, Style::Global, 1),
            arguments: operands,
        }),
        _ => Some(Node::Binary(
            Operator::named(name)?,
            operands.try_into().ok()?,
        )),
    }
}

fn literal_value(literal: &LiteralValue) -> Value {
    match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(value) => Value::Bool(*value.inner()),
        LiteralValue::Int(number) => Value::Int(*number.inner()),
        LiteralValue::UInt(number) => Value::Uint(*number.inner()),
        LiteralValue::Double(number) => Value::Double(*number.inner()),
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    }
}
