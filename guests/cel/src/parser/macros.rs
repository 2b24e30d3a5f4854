//! Reads the calls that bind a variable, or that may leave an argument unevaluated.

use super::lexer::Token;
use super::{Parsed, Parser};
use crate::tree::{Loop, LoopKind, Node};
use crate::{Cause, CompileError, Value};

#[derive(Clone, Copy)]
pub enum Macro {
    Has,
    Bind,
    Or { unwraps: bool },
    OptMap { wraps: bool },
    Loop(LoopKind, Signature),
}

/// The arguments of a loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Signature {
    /// `(x, test)` or `(key, value, test)`.
    Test,
    /// `(x, filter)`. The body is `x` itself.
    Filter,
    /// `(x, body)`.
    Body,
    /// `(x, body)` or `(x, filter, body)`.
    Map,
    /// `(key, value, body)` or `(key, value, filter, body)`.
    Transform,
}

/// The index of the token that names a macro, and that name.
type Call<'n> = (usize, &'n str);

impl Macro {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "has" => Self::Has,
            "cel.bind" => Self::Bind,
            "or" => Self::Or { unwraps: false },
            "orValue" => Self::Or { unwraps: true },
            "optMap" => Self::OptMap { wraps: true },
            "optFlatMap" => Self::OptMap { wraps: false },
            "all" => Self::Loop(LoopKind::All, Signature::Test),
            "exists" => Self::Loop(LoopKind::Exists, Signature::Test),
            "existsOne" | "exists_one" => Self::Loop(LoopKind::ExistsOne, Signature::Test),
            "filter" => Self::Loop(LoopKind::List, Signature::Filter),
            "map" => Self::Loop(LoopKind::List, Signature::Map),
            "sortBy" => Self::Loop(LoopKind::SortBy, Signature::Body),
            "transformList" => Self::Loop(LoopKind::List, Signature::Transform),
            "transformMap" => Self::Loop(LoopKind::Map, Signature::Transform),
            "transformMapEntry" => Self::Loop(LoopKind::Entries, Signature::Transform),
            _ => return None,
        })
    }
}

impl Parser<'_> {
    /// The arguments of a macro, and its `)`.
    pub(super) fn macro_call(
        &mut self,
        found: Macro,
        call: Call<'_>,
        receiver: Option<Node>,
    ) -> Parsed {
        if self.is_mark(0, ')') {
            return Err(self.wrong_arguments(call));
        }
        let outer = self.locals.len();
        let node = match (found, receiver) {
            (Macro::Has, None) => self.has(call),
            (Macro::Bind, None) => self.bind(call),
            (Macro::Or { unwraps }, Some(optional)) => self.or(optional, unwraps),
            (Macro::OptMap { wraps }, Some(optional)) => self.opt_map(call, optional, wraps),
            (Macro::Loop(kind, signature), Some(range)) => self.each(call, kind, signature, range),
            _ => Err(self.wrong_arguments(call)),
        }?;
        self.locals.truncate(outer);
        if self.is_mark(0, ',') {
            return Err(self.wrong_arguments(call));
        }
        self.expect(')')?;
        Ok(node)
    }

    fn wrong_arguments(&self, (at, name): Call<'_>) -> CompileError {
        self.error(at, Cause::WrongArguments(name.into()))
    }

    /// The comma before an argument that must be there.
    fn comma(&mut self, call: Call<'_>) -> Parsed<()> {
        if self.is_mark(0, ')') {
            return Err(self.wrong_arguments(call));
        }
        self.expect(',')
    }

    fn has(&mut self, (at, _): Call<'_>) -> Parsed {
        let argument = self.expression()?;
        // `a['b']` has the tree of `a.b`, and the server refuses it here.
        let mut read = self.tokens[..self.next].iter().map(|(_, token)| token);
        let is_index = read.rfind(|token| **token != Token::Mark(')')) == Some(&Token::Mark(']'));
        if let Node::Select {
            operand,
            key,
            is_optional: false,
        } = argument
            && let Node::Literal(Value::String(field)) = *key
            && !is_index
        {
            return Ok(Node::Has { operand, field });
        }
        let cause = Cause::Syntax("`has` takes a field, as in `has(a.b)`".into());
        Err(self.error(at, cause))
    }

    fn bind(&mut self, call: Call<'_>) -> Parsed {
        let variable = self.peek_name()?;
        self.next += 1;
        self.comma(call)?;
        let value = Box::new(self.expression()?);
        self.comma(call)?;
        self.locals.push(variable);
        let body = Box::new(self.expression()?);
        Ok(Node::Bind { value, body })
    }

    fn or(&mut self, optional: Node, unwraps: bool) -> Parsed {
        Ok(Node::Or {
            optional: Box::new(optional),
            fallback: Box::new(self.expression()?),
            unwraps,
        })
    }

    fn opt_map(&mut self, call: Call<'_>, optional: Node, wraps: bool) -> Parsed {
        self.declare(call)?;
        Ok(Node::OptMap {
            optional: Box::new(optional),
            body: Box::new(self.expression()?),
            wraps,
        })
    }

    fn each(
        &mut self,
        call: Call<'_>,
        kind: LoopKind,
        signature: Signature,
        range: Node,
    ) -> Parsed {
        let place = self.locals.len();
        self.declare(call)?;
        let has_two_variables = match signature {
            Signature::Test => self.is_mark(1, ','),
            _ => signature == Signature::Transform,
        };
        if has_two_variables {
            self.declare(call)?;
            if let [first, second] = self.locals[place..]
                && first == second
            {
                let cause = Cause::Syntax(format!("duplicate variable name: {first}"));
                return Err(self.error(call.0, cause));
            }
        }

        let first = self.expression()?;
        let (filter, body) = match signature {
            Signature::Filter => (Some(first), Node::Local(place)),
            Signature::Map | Signature::Transform if self.take(',') => {
                (Some(first), self.expression()?)
            }
            _ => (None, first),
        };
        Ok(Node::Loop(Box::new(Loop {
            kind,
            range,
            has_two_variables,
            filter,
            body,
        })))
    }

    /// Reads a variable's name and the comma after it, and brings the variable into scope.
    fn declare(&mut self, call: Call<'_>) -> Parsed<()> {
        let name = self.peek_name()?;
        self.next += 1;
        self.locals.push(name);
        self.comma(call)
    }
}
