//! Lowers the calls that bind a variable, or that may leave an argument unevaluated.

use cel::common::ast::{ComprehensionExpr, Expr, IdedExpr, LiteralValue, operators};

use super::lower::{Lowered, Lowering, Use};
use super::tree::{Loop, LoopKind, Node};
use super::{Cause, CompileError};

const MACROS: [&str; 16] = [
    "all",
    "cel.bind",
    "exists",
    "existsOne",
    "exists_one",
    "filter",
    "has",
    "map",
    "optFlatMap",
    "optMap",
    "or",
    "orValue",
    "sortBy",
    "transformList",
    "transformMap",
    "transformMapEntry",
];

pub fn is_macro(name: &str) -> bool {
    MACROS.contains(&name)
}

/// The parts of a loop that follow its range.
struct Parts<'a> {
    kind: LoopKind,
    variables: Vec<&'a str>,
    filter: Option<&'a IdedExpr>,
    body: &'a IdedExpr,
}

/// Lowers a macro that the parser left as a call.
pub fn lower_call<'a>(
    lowering: &mut Lowering<'a>,
    at: Use<'a>,
    name: &str,
    receiver: Option<Node>,
    arguments: &'a [IdedExpr],
) -> Lowered {
    match (name, receiver, arguments) {
        ("cel.bind", None, [variable, value, body]) => {
            let variable = variable_name(lowering, at, variable)?;
            let value = lowering.boxed(value)?;
            let body = lower_with(lowering, &[variable], body)?.into();
            Ok(Node::Bind { value, body })
        }
        ("or" | "orValue", Some(optional), [fallback]) => {
            let fallback = lowering.boxed(fallback)?;
            Ok(Node::Or {
                optional: optional.into(),
                fallback,
                unwraps: name == "orValue",
            })
        }
        ("optMap" | "optFlatMap", Some(optional), [variable, body]) => {
            let variable = variable_name(lowering, at, variable)?;
            let body = lower_with(lowering, &[variable], body)?.into();
            Ok(Node::OptMap {
                optional: optional.into(),
                body,
                wraps: name == "optMap",
            })
        }
        (_, Some(range), _) => {
            let parts = loop_parts(lowering, at, name, arguments)?;
            lower_loop(lowering, range, parts)
        }
        _ => Err(lowering.error(at, Cause::WrongArguments(name.into()))),
    }
}

fn loop_parts<'a>(
    lowering: &mut Lowering<'a>,
    at: Use<'a>,
    name: &str,
    arguments: &'a [IdedExpr],
) -> Result<Parts<'a>, CompileError> {
    let (kind, count) = match (name, arguments.len()) {
        ("sortBy", 2) => (LoopKind::SortBy, 1),
        ("all", 3) => (LoopKind::All, 2),
        ("exists", 3) => (LoopKind::Exists, 2),
        ("existsOne" | "exists_one", 3) => (LoopKind::ExistsOne, 2),
        ("transformList", 3 | 4) => (LoopKind::List, 2),
        ("transformMap", 3 | 4) => (LoopKind::Map, 2),
        ("transformMapEntry", 3 | 4) => (LoopKind::Entries, 2),
        _ => return Err(lowering.error(at, Cause::WrongArguments(name.into()))),
    };
    let mut variables = Vec::new();
    for argument in &arguments[..count] {
        let variable = variable_name(lowering, at, argument)?;
        if variables.contains(&variable) {
            return Err(lowering.error(
                at,
                Cause::Syntax(format!("duplicate variable name: {variable}")),
            ));
        }
        variables.push(variable);
    }
    let last = arguments.len() - 1;
    Ok(Parts {
        kind,
        variables,
        filter: arguments[count..last].first(),
        body: &arguments[last],
    })
}

/// Lowers one of the standard macros, which the parser has expanded into a fold.
///
/// To run the fold as it is would copy the list so far for each item of a `map`.
pub fn lower_expanded<'a>(lowering: &mut Lowering<'a>, fold: &'a ComprehensionExpr) -> Lowered {
    let range = lowering.lower(&fold.iter_range)?;
    lowering.note_use(&fold.iter_var, false);
    let parts = unfold(fold).ok_or_else(|| lowering.unsupported("this macro"))?;
    lower_loop(lowering, range, parts)
}

fn unfold(fold: &ComprehensionExpr) -> Option<Parts<'_>> {
    let (kind, filter, body) = match (&fold.accu_init.expr, as_call(&fold.loop_step)?) {
        (_, (operators::LOGICAL_AND, [_, test])) => (LoopKind::All, None, test),
        (_, (operators::LOGICAL_OR, [_, test])) => (LoopKind::Exists, None, test),
        (Expr::Literal(LiteralValue::Int(_)), (_, [test, _, _])) => {
            (LoopKind::ExistsOne, None, test)
        }
        (_, (operators::CONDITIONAL, [test, step, _])) => {
            (LoopKind::List, Some(test), appended(step)?)
        }
        _ => (LoopKind::List, None, appended(&fold.loop_step)?),
    };
    Some(Parts {
        kind,
        variables: vec![&fold.iter_var],
        filter,
        body,
    })
}

fn as_call(parsed: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    match &parsed.expr {
        Expr::Call(call) => Some((&call.func_name, &call.args)),
        _ => None,
    }
}

/// The `item` of `result + [item]`.
fn appended(step: &IdedExpr) -> Option<&IdedExpr> {
    match as_call(step)? {
        (
            operators::ADD,
            [
                _,
                IdedExpr {
                    expr: Expr::List(list),
                    ..
                },
            ],
        ) => list.elements.first(),
        _ => None,
    }
}

fn lower_loop<'a>(lowering: &mut Lowering<'a>, range: Node, parts: Parts<'a>) -> Lowered {
    let Parts {
        kind,
        variables,
        filter,
        body,
    } = parts;
    let filter = match filter {
        Some(filter) => Some(lower_with(lowering, &variables, filter)?),
        None => None,
    };
    // The body of `filter` is its variable, which the text does not have a second time.
    let body = match &body.expr {
        Expr::Ident(name) if filter.is_some() && variables == [name] => {
            Node::Local(lowering.locals.len())
        }
        _ => lower_with(lowering, &variables, body)?,
    };
    Ok(Node::Loop(Box::new(Loop {
        kind,
        range,
        has_two_variables: variables.len() == 2,
        filter,
        body,
    })))
}

fn lower_with<'a>(
    lowering: &mut Lowering<'a>,
    variables: &[&'a str],
    body: &'a IdedExpr,
) -> Lowered {
    let outer = lowering.locals.len();
    lowering.locals.extend(variables);
    let lowered = lowering.lower(body);
    lowering.locals.truncate(outer);
    lowered
}

fn variable_name<'a>(
    lowering: &mut Lowering<'a>,
    at: Use<'a>,
    argument: &'a IdedExpr,
) -> Result<&'a str, CompileError> {
    let Expr::Ident(name) = &argument.expr else {
        return Err(lowering.error(at, Cause::Syntax("argument must be a simple name".into())));
    };
    lowering.note_use(name, false);
    Ok(name)
}
