//! Tells from an expression alone which parts of its variables it can read.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Value;
use super::operators::Operator;
use super::tree::{Loop, LoopKind, Node};

/// A part of a variable. An expression that reads it may read all that is below it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    /// The declared variable.
    pub variable: String,
    /// The way down from there.
    pub steps: Vec<Step>,
}

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// The field of this name.
    Field(Arc<str>),
    /// Any item of a list, or any value of a map.
    Items,
    /// It ends a path of which the expression learns only whether there is a value.
    Presence,
}

/// The parts of variables that a node's value can be. A value that the expression has made has none.
type Origin = Vec<Path>;

/// A chain of choices would otherwise double them at each link.
const MAX_ORIGINS: usize = 16;

fn below(origin: &Origin, step: Step) -> Origin {
    let mut paths = origin.clone();
    for path in &mut paths {
        path.steps.push(step.clone());
    }
    paths
}

/// Whether to look through `?:`, `orValue` and `+`, whose operands count as read whole anyway.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choices {
    Follow,
    Stop,
}

/// The parts of variables in one expression.
pub struct Found {
    /// Those that it reads.
    pub read: BTreeSet<Path>,
    /// Those that it gives as they are.
    pub origins: Vec<Path>,
}

pub fn find(root: &Node, variables: &[String], choices: Choices) -> Found {
    let mut finder = Finder {
        variables,
        choices,
        locals: Vec::new(),
        found: BTreeSet::new(),
    };
    let origins = finder.origin(root);
    finder.found.extend(origins.clone());
    Found {
        read: finder.found,
        origins,
    }
}

struct Finder<'a> {
    variables: &'a [String],
    choices: Choices,
    locals: Vec<Origin>,
    found: BTreeSet<Path>,
}

impl Finder<'_> {
    /// Notes that the whole value of `node` counts.
    fn read(&mut self, node: &Node) {
        let origin = self.origin(node);
        self.found.extend(origin);
    }

    fn read_all(&mut self, nodes: &[Node]) {
        for node in nodes {
            self.read(node);
        }
    }

    /// Reads `nodes` whole, of which the result is one or the sum.
    fn choose(&mut self, nodes: [&Node; 2]) -> Origin {
        let mut origin = nodes.map(|node| self.origin(node)).concat();
        self.found.extend(origin.clone());
        match self.choices {
            Choices::Follow => origin.truncate(MAX_ORIGINS),
            Choices::Stop => origin.clear(),
        }
        origin
    }

    fn read_presence(&mut self, origin: &Origin) {
        self.found.extend(below(origin, Step::Presence));
    }

    /// Notes what `node` reads on the way to its value. How much of that value counts is up to the caller.
    fn origin(&mut self, node: &Node) -> Origin {
        match node {
            Node::Literal(_) => {}
            Node::Variable(place) => {
                let variable = self.variables[*place].clone();
                return vec![Path {
                    variable,
                    steps: Vec::new(),
                }];
            }
            Node::Local(place) => return self.locals[*place].clone(),
            Node::Select { operand, key, .. } => return self.select(operand, key),
            Node::Has { operand, field } => {
                let field = below(&self.origin(operand), Step::Field(field.clone()));
                self.read_presence(&field);
            }
            Node::List(items) => {
                for item in items {
                    self.read(&item.value);
                }
            }
            Node::Map(entries) => {
                for (key, item) in entries {
                    self.read(key);
                    self.read(&item.value);
                }
            }
            Node::Binary(Operator::Equal | Operator::NotEqual, operands)
                if matches!(operands[1], Node::Literal(Value::Null)) =>
            {
                let compared = self.origin(&operands[0]);
                self.read_presence(&compared);
            }
            Node::Binary(Operator::Add, operands) => return self.choose(operands.each_ref()),
            Node::Binary(_, operands) => self.read_all(&**operands),
            Node::Logical { operands, .. } => self.read_all(operands),
            Node::Conditional(parts) => {
                self.read(&parts[0]);
                return self.choose([&parts[1], &parts[2]]);
            }
            Node::Call {
                overloads,
                arguments,
            } if overloads[0].name() == "size" => {
                let items = below(&self.origin(&arguments[0]), Step::Items);
                self.read_presence(&items);
            }
            Node::Call { arguments, .. } | Node::Search { arguments, .. } => {
                self.read_all(arguments)
            }
            Node::Or {
                optional, fallback, ..
            } => return self.choose([optional, fallback]),
            Node::OptMap {
                optional: value,
                body,
                ..
            }
            | Node::Bind { value, body } => {
                let bound = self.origin(value);
                self.read_presence(&bound);
                self.locals.push(bound);
                self.read(body);
                self.locals.pop();
            }
            Node::Loop(each) => return self.run(each),
        }
        Origin::new()
    }

    fn select(&mut self, operand: &Node, key: &Node) -> Origin {
        let step = match key {
            Node::Literal(Value::String(name)) => Step::Field(name.clone()),
            _ => Step::Items,
        };
        self.read(key);
        below(&self.origin(operand), step)
    }

    fn run(&mut self, each: &Loop) -> Origin {
        let range = self.origin(&each.range);
        let item = below(&range, Step::Items);
        self.read_presence(&item);

        let outer = self.locals.len();
        if each.has_two_variables {
            self.locals.push(Origin::new());
        }
        self.locals.push(item);
        if let Some(filter) = &each.filter {
            self.read(filter);
        }

        // `filter` and `sortBy` give items of their range, so what is read of the result is read of that.
        let gives_item = matches!(each.body, Node::Local(place) if place == self.locals.len() - 1);
        let is_filter = each.kind == LoopKind::List && gives_item;
        if !is_filter {
            self.read(&each.body);
        }
        self.locals.truncate(outer);
        if is_filter || each.kind == LoopKind::SortBy {
            range
        } else {
            Origin::new()
        }
    }
}
