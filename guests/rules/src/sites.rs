//! Finds and compiles every expression of a config, so that a mistake is refused at load, with its place.

use serde_json::Map;
use trimtab_cel::{Cause, Program};
use trimtab_sdk::prelude::*;

use crate::config::{Config, Items, Rule};
use crate::scope::{CHILD, GLOBALS, ITEM};
use crate::template::{self, Piece};

/// A part of the config that has expressions, and that others can need.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part<'a> {
    When,
    Read(&'a str),
    Variable(&'a str),
    Rule(&'a str),
}

/// A place in the config.
#[derive(Clone)]
pub struct Site<'a> {
    pub part: Part<'a>,
    /// Such as `rules[2].generate.data["a.b"]`. The host finds the line by it.
    pub path: String,
    /// The variables that it has beside the global ones.
    locals: &'static [&'static str],
    /// The text before the expression, in a template's string.
    before: &'a str,
}

pub struct Expression<'a> {
    pub site: Site<'a>,
    pub text: &'a str,
    pub program: Program,
}

impl<'a> Site<'a> {
    fn new(part: Part<'a>, path: String) -> Self {
        Self {
            part,
            path,
            locals: &[],
            before: "",
        }
    }

    fn key(&self, key: &str) -> Self {
        let is_word = key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        let step = if is_word {
            format!(".{key}")
        } else {
            format!("[\"{key}\"]")
        };
        Self {
            path: format!("{}{step}", self.path),
            ..self.clone()
        }
    }

    fn item(&self, index: usize) -> Self {
        Self {
            path: format!("{}[{index}]", self.path),
            ..self.clone()
        }
    }

    /// An error at a line and column of the expression. It gives them from the start of the key's value.
    pub fn error(&self, (line, column): (usize, usize), cause: &str) -> Error {
        let last_line = self.before.rsplit('\n').next().unwrap_or_default();
        let column = if line == 1 {
            column + last_line.chars().count()
        } else {
            column
        };
        let line = line + self.before.matches('\n').count();

        let mut place = format!("{}: ", self.path);
        if let Part::Rule(name) = self.part {
            place.push_str(&format!("rule {name}, "));
        }
        if line > 1 {
            place.push_str(&format!("line {line}, "));
        }
        Error::new(format!("{place}column {column}: {cause}"))
    }
}

pub fn compile_all(config: &Config) -> Result<Vec<Expression<'_>>> {
    let mut all = Compiler::default();
    if let Some(when) = &config.when {
        all.expression(Site::new(Part::When, "when".into()), when.text())?;
    }
    for (name, read) in &config.reads {
        let site = Site::new(Part::Read(name), "reads".into()).key(name);
        for (key, template) in [("namespace", &read.namespace), ("name", &read.name)] {
            all.string(&site.key(key), template.as_deref().unwrap_or_default())?;
        }
        if let Some(selector) = &read.selector {
            all.template(&site.key("selector"), selector)?;
        }
    }
    for (index, variable) in config.variables.iter().enumerate() {
        let site = Site::new(
            Part::Variable(&variable.name),
            format!("variables[{index}]"),
        );
        all.expression(site.key("expression"), &variable.expression)?;
    }
    for (index, rule) in config.rules.iter().enumerate() {
        all.rule(
            Site::new(Part::Rule(&rule.name), format!("rules[{index}]")),
            rule,
        )?;
    }
    Ok(all.0)
}

#[derive(Default)]
struct Compiler<'a>(Vec<Expression<'a>>);

impl<'a> Compiler<'a> {
    fn rule(&mut self, mut site: Site<'a>, rule: &'a Rule) -> Result<()> {
        match &rule.for_each {
            Some(Items::Expression(text)) => self.expression(site.key("forEach"), text)?,
            Some(Items::Templates(items)) => self.list(&site.key("forEach"), items)?,
            None => {}
        }
        if rule.for_each.is_some() {
            site.locals = &[ITEM];
        }

        let expressions = [
            ("when", rule.when.as_ref().map(|test| test.text())),
            ("deleteAt", rule.delete_at.as_deref()),
            ("require", rule.require.as_ref().map(|test| test.text())),
        ];
        for (key, text) in expressions {
            if let Some(text) = text {
                self.expression(site.key(key), text)?;
            }
        }
        for (key, template) in [
            ("generate", &rule.generate),
            ("mutate", &rule.mutate),
            ("status", &rule.status),
        ] {
            if let Some(fields) = template {
                self.map(&site.key(key), fields)?;
            }
        }
        self.string(
            &site.key("message"),
            rule.message.as_deref().unwrap_or_default(),
        )?;

        if let Some(text) = &rule.ready_when {
            site.locals = if rule.for_each.is_some() {
                &[ITEM, CHILD]
            } else {
                &[CHILD]
            };
            self.expression(site.key("readyWhen"), text)?;
        }
        Ok(())
    }

    fn template(&mut self, site: &Site<'a>, template: &'a Value) -> Result<()> {
        match template {
            Value::String(text) => self.string(site, text),
            Value::Array(items) => self.list(site, items),
            Value::Object(fields) => self.map(site, fields),
            _ => Ok(()),
        }
    }

    fn list(&mut self, site: &Site<'a>, items: &'a [Value]) -> Result<()> {
        for (index, item) in items.iter().enumerate() {
            self.template(&site.item(index), item)?;
        }
        Ok(())
    }

    fn map(&mut self, site: &Site<'a>, fields: &'a Map<String, Value>) -> Result<()> {
        for (key, value) in fields {
            let site = site.key(key);
            self.string(&site, key)?;
            self.template(&site, value)?;
        }
        Ok(())
    }

    fn string(&mut self, site: &Site<'a>, text: &'a str) -> Result<()> {
        let at = |offset: usize| Site {
            before: &text[..offset],
            ..site.clone()
        };
        let pieces = template::pieces(text).map_err(|offset| {
            at(offset).error(
                (1, 1),
                "`${` is never closed; write `$${` for the text itself",
            )
        })?;
        for piece in pieces {
            if let Piece::Expression(expression, offset) = piece {
                self.expression(at(offset), expression)?;
            }
        }
        Ok(())
    }

    fn expression(&mut self, site: Site<'a>, text: &'a str) -> Result<()> {
        let variables = [&GLOBALS[..], site.locals].concat();
        let error = match Program::compile(text, &variables) {
            Ok(program) => {
                self.0.push(Expression {
                    site,
                    text,
                    program,
                });
                return Ok(());
            }
            Err(error) => error,
        };

        let hint = match &error.cause {
            _ if text.starts_with("${") => {
                "; this key is an expression, so leave out `${` and `}`".into()
            }
            Cause::UnknownVariable(name) if name == ITEM => {
                "; only a rule with `forEach` has it".into()
            }
            Cause::UnknownVariable(_) if !site.before.is_empty() => {
                format!(
                    "; here there are {}, and `$${{` gives a literal `${{`",
                    variables.join(", ")
                )
            }
            Cause::UnknownVariable(_) => format!("; here there are {}", variables.join(", ")),
            _ => String::new(),
        };
        Err(site.error(
            (error.line, error.column),
            &format!("{}{hint}", error.cause),
        ))
    }
}
