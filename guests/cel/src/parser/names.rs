//! Resolves variables, types and functions, and refuses the names that mean nothing.

use super::lexer::Token;
use super::macros::Macro;
use super::{Parsed, Parser};
use crate::library::{self, Search, Style};
use crate::pattern::Pattern;
use crate::tree::Node;
use crate::{Cause, Value};

/// No variable or global function has these names, though a field may.
const RESERVED: [&str; 17] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "namespace",
    "package",
    "return",
    "var",
    "void",
    "while",
];

/// The most words in the name of a type, as in `google.protobuf.Duration`.
const MAX_TYPE_WORDS: usize = 3;

/// How large the literal regular expressions of one expression may be together.
const MAX_PATTERN_SIZE: usize = 200_000;

/// What even the smallest counts for, since each keeps a cache.
const LEAST_PATTERN_SIZE: usize = 1000;

impl<'a> Parser<'a> {
    /// A variable, a type, or a call with no receiver.
    pub(super) fn name(&mut self) -> Parsed {
        // A leading dot looks past the macros' variables.
        let is_global = self.take('.');
        let name = self.peek_name()?;
        if self.is_mark(1, '(') {
            return self.call(name, None);
        }
        if let Some(function) = self.function_in_namespace(name) {
            self.next += 2;
            return self.call(&function, None);
        }

        let node = match self.locals.iter().rposition(|local| *local == name) {
            Some(place) if !is_global => Node::Local(place),
            _ if (self.is_declared)(name) => self.variable(name),
            _ => return self.type_name(name),
        };
        self.next += 1;
        Ok(node)
    }

    /// The next token, which must be a word that is not reserved.
    pub(super) fn peek_name(&self) -> Parsed<&'a str> {
        match *self.peek(0) {
            Token::Word(word) if RESERVED.contains(&word) => {
                let cause = Cause::Syntax(format!("`{word}` is a reserved word"));
                Err(self.error(self.next, cause))
            }
            Token::Word(word) => Ok(word),
            _ => Err(self.expected("a name")),
        }
    }

    fn variable(&mut self, name: &str) -> Node {
        self.uses.push(self.next);
        let known = self.variables.iter().position(|known| known == name);
        Node::Variable(known.unwrap_or_else(|| {
            self.variables.push(name.into());
            self.variables.len() - 1
        }))
    }

    /// The type whose name starts with `first`, which is the next token.
    fn type_name(&mut self, first: &str) -> Parsed {
        let mut name = first.to_owned();
        for last in (0..MAX_TYPE_WORDS).map(|word| 2 * word) {
            if let Some(value) = library::type_named(&name) {
                self.next += last + 1;
                return Ok(Node::Literal(value));
            }
            match (self.peek(last + 1), self.peek(last + 2)) {
                (Token::Mark('.'), Token::Word(word)) => name = format!("{name}.{word}"),
                (Token::Mark('{'), _) => {
                    let cause = Cause::Syntax("building a message is not supported".into());
                    return Err(self.error(self.next, cause));
                }
                _ => break,
            }
        }
        Err(self.error(self.next, Cause::UnknownVariable(first.into())))
    }

    /// The function's full name, if `namespace.function(` is next and is no call on a variable.
    fn function_in_namespace(&self, namespace: &str) -> Option<String> {
        let (Token::Mark('.'), Token::Word(function), Token::Mark('(')) =
            (self.peek(1), self.peek(2), self.peek(3))
        else {
            return None;
        };
        let exists = |name: &str| Macro::named(name).is_some() || library::has_function(name);
        let is_variable = self.locals.contains(&namespace) || (self.is_declared)(namespace);
        let full_name = [namespace, ".", function].concat();
        // `math.abs(x)` is reported as an unknown function, which says more than an unknown `math`.
        (exists(&full_name) || !(is_variable || exists(function))).then_some(full_name)
    }

    /// A call of `name`. Its last word and its `(` are next.
    pub(super) fn call(&mut self, name: &str, receiver: Option<Node>) -> Parsed {
        let at = self.next;
        self.next += 2;
        let node = match Macro::named(name) {
            Some(found) => self.macro_call(found, (at, name), receiver)?,
            None => self.function_call(at, name, receiver)?,
        };
        self.grow()?;
        Ok(node)
    }

    fn function_call(&mut self, at: usize, name: &str, receiver: Option<Node>) -> Parsed {
        if !library::has_function(name) {
            return Err(self.error(at, Cause::UnknownFunction(name.into())));
        }
        let style = match receiver {
            Some(_) => Style::Member,
            None => Style::Global,
        };
        let mut arguments = self.arguments()?;
        if let Some(receiver) = receiver {
            arguments.insert(0, receiver);
        }
        self.function(name, style, arguments)
            .map_err(|cause| self.error(at, cause))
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
