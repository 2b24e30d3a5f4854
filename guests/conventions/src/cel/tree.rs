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
    /// `&&` if `false` is decisive, and `||` if `true` is.
    Logical {
        decisive: bool,
        operands: Box<[Node; 2]>,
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
