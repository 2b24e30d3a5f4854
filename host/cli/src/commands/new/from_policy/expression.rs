//! Checks the policy's expressions, and rewrites `params` in them.

use trimtab_cel::{Cause, CompileError, Program, Step, closing_brace};

use super::findings::Findings;
use super::module::Variable;
use super::source::{Source, list, text};

const DECLARED: [&str; 5] = [
    "object",
    "oldObject",
    "request",
    "namespaceObject",
    "variables",
];
const PARAMS: &str = "params";

pub struct Expressions {
    /// The names after `variables.`.
    variables: Vec<String>,
    /// What takes the place of `params`.
    params: Option<String>,
    /// Whether one so far has used `request` or `oldObject`.
    pub use_request: bool,
}

impl Expressions {
    pub fn new(source: &Source<'_>, params: Option<&Variable>) -> Self {
        let own = list(&source.spec()["variables"]).iter();
        let mut variables = Vec::from_iter(own.map(|variable| text(&variable["name"]).to_owned()));
        variables.extend(params.map(|params| params.name.clone()));
        Self {
            variables,
            params: params.map(|params| format!("variables.{}", params.name)),
            use_request: false,
        }
    }

    /// The expression at `path`, as the module has it.
    pub fn carry(&mut self, expression: &str, path: &str, findings: &mut Findings) -> String {
        let mut expression = expression.trim().to_owned();
        if let Some(replacement) = &self.params {
            replace_params(&mut expression, replacement);
        }
        let Some(program) = compile(&expression, path, findings) else {
            return expression;
        };

        self.use_request |= program.refers_to("request") || program.refers_to("oldObject");
        for read in program.paths() {
            if let ("variables", Some(Step::Field(name))) = (&*read.variable, read.steps.first())
                && !self.variables.iter().any(|known| **known == **name)
            {
                findings.refuse(path, &format!("unknown variable `variables.{name}`"));
            }
        }
        expression
    }
}

/// The compiler finds each use, since it knows a variable from a field, a string or a macro's variable.
fn replace_params(expression: &mut String, replacement: &str) {
    while let Err(error) = Program::compile_with(expression, &|name| name != PARAMS)
        && error.cause == Cause::UnknownVariable(PARAMS.into())
    {
        let start = offset(expression, &error);
        expression.replace_range(start..start + PARAMS.len(), replacement);
    }
}

/// The compiler stops at the first unknown name. So each is refused and then made harmless, to find the next.
fn compile(expression: &str, path: &str, findings: &mut Findings) -> Option<Program> {
    let mut expression = expression.to_owned();
    let mut unknown = Vec::<String>::new();
    loop {
        let is_declared =
            |name: &str| DECLARED.contains(&name) || unknown.iter().any(|own| own == name);
        let error = match Program::compile_with(&expression, &is_declared) {
            Ok(program) => return Some(program),
            Err(error) => error,
        };
        match &error.cause {
            Cause::UnknownVariable(name) if !unknown.contains(name) => {
                findings.refuse(path, &error.cause.to_string());
                unknown.push(name.clone());
            }
            Cause::UnknownFunction(name) => {
                // Once `http` is declared, a second `http.Get` is reported as `Get`.
                if !unknown.contains(name) {
                    findings.refuse(path, &error.cause.to_string());
                }
                unknown.extend(name.split('.').map(String::from));
                let start = offset(&expression, &error);
                call_to_index(&mut expression, start)?;
            }
            _ => {
                findings.refuse(path, &error.to_string());
                return None;
            }
        }
    }
}

/// Turns the call `f(a, b)` at `start` into `f[[a, b]]`, which needs no function and keeps the arguments.
fn call_to_index(expression: &mut String, start: usize) -> Option<()> {
    let opening = start + expression[start..].find('(')?;
    let as_braces = expression[opening + 1..]
        .replace('(', "{")
        .replace(')', "}");
    let closing = opening + 1 + closing_brace(&as_braces)?;
    expression.replace_range(closing..=closing, "]]");
    expression.replace_range(opening..=opening, "[[");
    Some(())
}

/// The byte at which an error is.
fn offset(expression: &str, error: &CompileError) -> usize {
    let earlier = expression.split_inclusive('\n').take(error.line - 1);
    let line_start = earlier.map(str::len).sum();
    let before = expression[line_start..].chars().take(error.column - 1);
    before.fold(line_start, |offset, c| offset + c.len_utf8())
}

/// As with `matchConditions`, one false operand of `&&` outweighs another's error.
pub fn all_of(conditions: &[String]) -> Option<String> {
    if conditions.len() < 2 {
        return conditions.first().cloned();
    }
    let enclosed = conditions.iter().map(|own| format!("({})", ended(own)));
    Some(Vec::from_iter(enclosed).join(" &&\n"))
}

/// `expression`, such that more can follow even if it ends in a comment.
pub fn ended(expression: &str) -> String {
    match expression.lines().last() {
        Some(line) if line.contains("//") => format!("{expression}\n"),
        _ => expression.into(),
    }
}
