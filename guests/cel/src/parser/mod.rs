//! Turns an expression's text into its tree, in one pass of recursive descent.
//!
//! ```text
//! expression = or ["?" or ":" expression]
//! or         = and {"||" and}
//! and        = binary {"&&" binary}
//! binary     = unary {OPERATOR unary}
//! unary      = {"!" | "-"} member
//! member     = primary {"." ["?"] FIELD | "." NAME "(" arguments ")" | "[" ["?"] expression "]"}
//! primary    = ["."] NAME ["(" arguments ")"] | "(" expression ")" | list | map | LITERAL
//! ```
//!
//! `names` resolves variables and functions as they are met, and `macros` reads the calls that bind a variable.
//!
//! No text can overflow the stack. The parser recurses only at a bracket, and whatever goes through a tree only as
//! deep as the tree is high. Both have a limit.

mod lexer;
mod literals;
mod macros;
mod names;
mod places;
#[cfg(test)]
mod tests;

use lexer::Token;
pub use places::{Use, closing_brace, function_that_servers_lack, position_of_field, uses};

use crate::library::{self, Style};
use crate::operators::Operator;
use crate::tree::{Item, Node};
use crate::{Cause, CompileError, Value};

const MAX_BYTES: usize = 100_000;

/// How deep brackets may nest.
const MAX_BRACKETS: usize = 96;

/// How high the tree may be. `&&` and `||` do not count, since they add at most two levels for each bracket.
const MAX_HEIGHT: usize = 250;

const MINUS: Token<'_> = Token::Operator(Operator::Subtract);

type Parsed<T = Node> = Result<T, CompileError>;

/// The tree of `text`, and the declared variables that it uses.
pub fn parse(text: &str, is_declared: &dyn Fn(&str) -> bool) -> Parsed<(Node, Vec<String>)> {
    let (root, parser) = read(text, is_declared)?;
    Ok((root, parser.variables))
}

/// The tree of `text`, and the parser that has read it.
fn read<'a>(text: &'a str, is_declared: &'a dyn Fn(&str) -> bool) -> Parsed<(Node, Parser<'a>)> {
    if text.len() > MAX_BYTES {
        let cause = Cause::Limit(format!("it is longer than {MAX_BYTES} bytes"));
        return Err(CompileError::at(text, 0, cause));
    }
    let mut parser = Parser {
        text,
        tokens: lexer::tokens(text)?,
        next: 0,
        brackets: 0,
        height: 0,
        is_declared,
        variables: Vec::new(),
        uses: Vec::new(),
        locals: Vec::new(),
        pattern_size: 0,
    };
    let root = parser.expression()?;
    match parser.peek(0) {
        Token::End => Ok((root, parser)),
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(usize, Token<'a>)>,
    /// The index of the first token that has not been read.
    next: usize,
    /// How many brackets are open.
    brackets: usize,
    /// The height of the highest part so far of the node that is being read.
    height: usize,
    is_declared: &'a dyn Fn(&str) -> bool,
    /// The declared variables, in the order of their first use.
    variables: Vec<String>,
    /// The index of each token that is one of them.
    uses: Vec<usize>,
    /// The macros' variables that are in scope, outermost first.
    locals: Vec<&'a str>,
    /// The size of the literal regular expressions so far.
    pattern_size: usize,
}

/// Tokens, errors and limits.
impl<'a> Parser<'a> {
    /// The token that comes after `skipped` others.
    fn peek(&self, skipped: usize) -> &Token<'a> {
        match self.tokens.get(self.next + skipped) {
            Some((_, token)) => token,
            None => &Token::End,
        }
    }

    fn is_mark(&self, skipped: usize, mark: char) -> bool {
        matches!(self.peek(skipped), Token::Mark(found) if *found == mark)
    }

    /// Reads `mark` if it is next.
    fn take(&mut self, mark: char) -> bool {
        let is_next = self.is_mark(0, mark);
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.take(mark) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{mark}`")))
        }
    }

    /// An error at the token with the index `at`.
    fn error(&self, at: usize, cause: Cause) -> CompileError {
        CompileError::at(self.text, self.tokens[at].0, cause)
    }

    fn expected(&self, what: &str) -> CompileError {
        self.error(self.next, Cause::Syntax(format!("expected {what}")))
    }

    fn too_deep(&self) -> CompileError {
        let cause = Cause::Limit("it is nested too deeply".into());
        self.error(self.next - 1, cause)
    }

    /// Counts a node above the parts that have been read.
    fn grow(&mut self) -> Parsed<()> {
        self.height += 1;
        if self.height > MAX_HEIGHT {
            return Err(self.too_deep());
        }
        Ok(())
    }
}

/// The grammar.
impl Parser<'_> {
    fn expression(&mut self) -> Parsed {
        if self.brackets > MAX_BRACKETS {
            return Err(self.too_deep());
        }
        self.brackets += 1;
        let beside = std::mem::take(&mut self.height);

        let mut branches = Vec::new();
        let mut node = self.logical(true)?;
        while self.take('?') {
            let then = self.logical(true)?;
            self.expect(':')?;
            branches.push((node, then));
            node = self.logical(true)?;
        }
        while let Some((condition, then)) = branches.pop() {
            self.grow()?;
            node = Node::Conditional(Box::new([condition, then, node]));
        }

        self.height = self.height.max(beside);
        self.brackets -= 1;
        Ok(node)
    }

    /// A chain of `||` if `true` is decisive, and otherwise of `&&`.
    fn logical(&mut self, decisive: bool) -> Parsed {
        let mut operands = Vec::new();
        loop {
            let operand = if decisive {
                self.logical(false)?
            } else {
                self.binary(0)?
            };
            let is_last = !matches!(
                (decisive, self.peek(0)),
                (true, Token::Or) | (false, Token::And)
            );
            if is_last && operands.is_empty() {
                return Ok(operand);
            }
            operands.push(operand);
            if is_last {
                return Ok(Node::Logical { decisive, operands });
            }
            self.next += 1;
        }
    }

    /// A chain of the operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed {
        let beside = std::mem::take(&mut self.height);
        let mut left = self.unary()?;
        while let Token::Operator(operator) = *self.peek(0)
            && precedence(operator) > floor
        {
            self.next += 1;
            let right = self.binary(precedence(operator))?;
            self.grow()?;
            left = Node::Binary(operator, Box::new([left, right]));
        }
        self.height = self.height.max(beside);
        Ok(left)
    }

    /// Two like operators in a row cancel out, as on the server. A `-` that is left before a number is its sign.
    fn unary(&mut self) -> Parsed {
        let mut functions = Vec::new();
        loop {
            let function = match self.peek(0) {
                Token::Mark('!') => "!_",
                Token::Operator(Operator::Subtract) => "-_",
                _ => break,
            };
            if functions.last() == Some(&function) {
                functions.pop();
            } else if self.is_at_negative_number() {
                break;
            } else {
                functions.push(function);
            }
            self.next += 1;
        }

        let mut node = self.member()?;
        while let Some(function) = functions.pop() {
            self.grow()?;
            node = Node::Call {
                overloads: library::overloads(function, Style::Global, 1),
                arguments: vec![node],
            };
        }
        Ok(node)
    }

    fn is_at_negative_number(&self) -> bool {
        let is_number = matches!(
            self.peek(1),
            Token::Digits(_) | Token::Literal(Value::Double(_))
        );
        is_number && *self.peek(0) == MINUS
    }

    fn member(&mut self) -> Parsed {
        let mut node = self.primary()?;
        loop {
            node = if self.take('.') {
                match *self.peek(0) {
                    Token::Word(name) if self.is_mark(1, '(') => self.call(name, Some(node))?,
                    _ => self.field(node)?,
                }
            } else if self.take('[') {
                self.index(node)?
            } else {
                return Ok(node);
            };
        }
    }

    fn field(&mut self, operand: Node) -> Parsed {
        let is_optional = self.take('?');
        let (Token::Word(name) | Token::QuotedField(name)) = *self.peek(0) else {
            return Err(self.expected("the name of a field"));
        };
        self.next += 1;
        self.select(operand, Node::Literal(name.into()), is_optional)
    }

    fn index(&mut self, operand: Node) -> Parsed {
        let is_optional = self.take('?');
        let key = self.expression()?;
        self.expect(']')?;
        self.select(operand, key, is_optional)
    }

    fn select(&mut self, operand: Node, key: Node, is_optional: bool) -> Parsed {
        self.grow()?;
        Ok(Node::Select {
            operand: Box::new(operand),
            key: Box::new(key),
            is_optional,
        })
    }

    fn primary(&mut self) -> Parsed {
        if self.take('(') {
            let inner = self.expression()?;
            self.expect(')')?;
            Ok(inner)
        } else if self.take('[') {
            self.list()
        } else if self.take('{') {
            self.map()
        } else if matches!(self.peek(0), Token::Word(_) | Token::Mark('.')) {
            self.name()
        } else {
            self.literal().map(Node::Literal)
        }
    }

    fn literal(&mut self) -> Parsed<Value> {
        let at = self.next;
        let is_negative = self.is_at_negative_number();
        self.next += usize::from(is_negative);
        let value = match self.peek(0) {
            Token::Digits(digits) => {
                let sign = if is_negative { -1 } else { 1 };
                let number = i64::try_from(sign * i128::from(*digits));
                let cause = || Cause::Syntax(literals::OUT_OF_RANGE.into());
                Value::Int(number.map_err(|_| self.error(at, cause()))?)
            }
            Token::Literal(Value::Double(number)) if is_negative => Value::Double(-number),
            Token::Literal(value) => value.clone(),
            _ => return Err(self.expected("an expression")),
        };
        self.next += 1;
        Ok(value)
    }

    fn list(&mut self) -> Parsed {
        let mut items = Vec::new();
        while self.has_more(items.is_empty(), ']')? {
            let is_optional = self.take('?');
            let value = self.expression()?;
            items.push(Item { value, is_optional });
        }
        self.grow()?;

        // The server charges nothing for a list of constants, however often it is reached.
        let constant = |item: &Item| match &item.value {
            Node::Literal(value) if !item.is_optional => Some(value.clone()),
            _ => None,
        };
        match items.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(constants) => Ok(Node::Literal(constants.into())),
            None => Ok(Node::List(items)),
        }
    }

    fn map(&mut self) -> Parsed {
        let mut entries = Vec::new();
        while self.has_more(entries.is_empty(), '}')? {
            let is_optional = self.take('?');
            let key = self.expression()?;
            self.expect(':')?;
            let value = self.expression()?;
            entries.push((key, Item { value, is_optional }));
        }
        self.grow()?;
        Ok(Node::Map(entries))
    }

    /// Reads up to the next item of a list or a map, or else past its end. A comma may come before `closing`.
    fn has_more(&mut self, is_first: bool, closing: char) -> Parsed<bool> {
        let has_comma = self.take(',');
        if self.take(closing) {
            return Ok(false);
        }
        match (is_first, has_comma) {
            (true, true) => Err(self.expected(&format!("`{closing}`"))),
            (false, false) => Err(self.expected(&format!("`,` or `{closing}`"))),
            _ => Ok(true),
        }
    }

    /// The rest of a call's arguments, and its `)`.
    fn arguments(&mut self) -> Parsed<Vec<Node>> {
        let mut arguments = Vec::new();
        if self.take(')') {
            return Ok(arguments);
        }
        loop {
            arguments.push(self.expression()?);
            if !self.take(',') {
                self.expect(')')?;
                return Ok(arguments);
            }
        }
    }
}

fn precedence(operator: Operator) -> u8 {
    match operator {
        Operator::Multiply | Operator::Divide | Operator::Modulo => 3,
        Operator::Add | Operator::Subtract => 2,
        _ => 1,
    }
}
