//! An expression whose names are resolved, ready to evaluate.

use std::sync::Arc;

use super::Value;
use super::library::{Function, Search};
use super::operators::Operator;
use crate::pattern::Pattern;

#[derive(Debug)]
pub enum Node {
    Literal(Value),
    /// A declared variable, by its place among those that the program uses.
    Variable(usize),
    /// A macro's variable, by its place among those in scope, outermost first.
    Local(usize),
    List(Vec<Item>),
    Map(Vec<(Node, Item)>),
    /// `operand.key`, `operand[key]`, and with `is_optional` their forms with `?`.
    Select {
        operand: Box<Node>,
        key: Box<Node>,
        is_optional: bool,
    },
    Has {
        operand: Box<Node>,
        field: Arc<str>,
    },
    /// A chain of `&&` if `false` is decisive, and of `||` if `true` is.
    Logical {
        decisive: bool,
        operands: Vec<Node>,
    },
    Conditional(Box<[Node; 3]>),
    Binary(Operator, Box<[Node; 2]>),
    /// A call to the first of `overloads` that takes the arguments. A receiver is the first argument.
    Call {
        overloads: Vec<&'static Function>,
        arguments: Vec<Node>,
    },
    /// A search by regular expression, which is compiled already if it is a literal.
    Search {
        search: Search,
        pattern: Option<Pattern>,
        arguments: Vec<Node>,
    },
    /// `or`, and with `unwraps` `orValue`. The fallback is evaluated only if it is needed.
    Or {
        optional: Box<Node>,
        fallback: Box<Node>,
        unwraps: bool,
    },
    /// `optFlatMap`, and with `wraps` `optMap`.
    OptMap {
        optional: Box<Node>,
        body: Box<Node>,
        wraps: bool,
    },
    /// `cel.bind`.
    Bind {
        value: Box<Node>,
        body: Box<Node>,
    },
    Loop(Box<Loop>),
}

/// An item of a list or a value of a map. One marked with `?` is an optional, and left out if empty.
#[derive(Debug)]
pub struct Item {
    pub value: Node,
    pub is_optional: bool,
}

/// A macro that goes through a list or a map.
#[derive(Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub range: Node,
    /// Whether it binds an index or key and a value. Otherwise it binds a list's item or a map's key.
    pub has_two_variables: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    List,
    /// `transformMap`.
    Map,
    /// `transformMapEntry`.
    Entries,
    SortBy,
}

impl Node {
    /// The nodes directly below it.
    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Literal(_) | Self::Variable(_) | Self::Local(_) => Vec::new(),
            Self::List(items) => items.iter().map(|item| &item.value).collect(),
            Self::Map(entries) => entries
                .iter()
                .flat_map(|(key, item)| [key, &item.value])
                .collect(),
            Self::Has { operand, .. } => vec![operand],
            Self::Logical { operands, .. } => operands.iter().collect(),
            Self::Binary(_, operands) => operands.iter().collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::Call { arguments, .. } | Self::Search { arguments, .. } => {
                arguments.iter().collect()
            }
            Self::Select { operand, key, .. } => vec![operand, key],
            Self::Or {
                optional, fallback, ..
            } => vec![optional, fallback],
            Self::OptMap { optional, body, .. } => vec![optional, body],
            Self::Bind { value, body } => vec![value, body],
            Self::Loop(each) => [&each.range, &each.body]
                .into_iter()
                .chain(&each.filter)
                .collect(),
        }
    }

    /// Whether it is `all` over a variable's keys, and reads of any variable only the entry under the present key.
    pub fn tests_each_key_alone(&self) -> bool {
        let Self::Loop(each) = self else {
            return false;
        };
        each.kind == LoopKind::All
            && matches!(each.range, Self::Variable(_))
            && each.body.reads_only_under_first_local()
    }

    fn reads_only_under_first_local(&self) -> bool {
        let is_lookup =
            |map: &Self, key: &Self| matches!((map, key), (Self::Variable(_), Self::Local(0)));
        match self {
            Self::Variable(_) => false,
            Self::Select { operand, key, .. } if is_lookup(operand, key) => true,
            Self::Binary(Operator::In, operands) if is_lookup(&operands[1], &operands[0]) => true,
            _ => self
                .children()
                .into_iter()
                .all(Self::reads_only_under_first_local),
        }
    }
}
