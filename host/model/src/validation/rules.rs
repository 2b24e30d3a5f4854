//! Evaluates a CRD's `x-kubernetes-validations`.

use serde_json::Value;
use trimtab_cel::{self as cel, Budget};

use super::error::{FieldError, Path, Reason};
use super::ratchet::{self, OldItems};
use super::{Operation, Placeholders, cel_value, compile, lists};
use crate::schema::{Rule, Structural};

/// The server falls back on `message` if a `messageExpression` gives more than this.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

pub(super) fn check(
    schema: &Structural,
    operation: Operation<'_>,
    object: &Value,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let is_load = matches!(operation, Operation::Load);
    let mut evaluator = Evaluator {
        is_load,
        unknown,
        budget: Budget::default(),
        errors: Vec::new(),
    };
    evaluator.visit(
        Field {
            schema,
            new: object,
            old: operation.old(),
        },
        None,
        Path::Root,
    );
    evaluator.errors
}

/// A value, and what it was before if that can be told.
#[derive(Clone, Copy)]
struct Field<'a> {
    schema: &'a Structural,
    new: &'a Value,
    old: Option<&'a Value>,
}

struct Evaluator<'a> {
    /// Nothing is known of a loaded object's past, and its errors must not quote its content.
    is_load: bool,
    unknown: Placeholders<'a>,
    budget: Budget,
    errors: Vec<FieldError>,
}

impl Evaluator<'_> {
    /// `ancestor` is the nearest field around this one that has an old value. Where this one has none, as
    /// in an atomic list, that decides whether an error is ratcheted.
    fn visit<'v>(&mut self, field: Field<'v>, ancestor: Option<Field<'v>>, path: Path<'_>) {
        let Field { schema, new, old } = field;
        if !schema.has_rules || new.is_null() {
            return;
        }
        let ratchet = if old.is_some() { Some(field) } else { ancestor };
        if !schema.rules.is_empty() {
            self.evaluate_rules(field, ratchet, path);
        }
        for (name, new) in new.as_object().into_iter().flatten() {
            let old = old.and_then(|old| old.get(name));
            if let Some(schema) = schema.properties.get(name) {
                self.visit(
                    Field { schema, new, old },
                    ratchet,
                    Path::Field(&path, name),
                );
            } else if let Some(schema) = schema.map_values() {
                self.visit(Field { schema, new, old }, ratchet, Path::Key(&path, name));
            }
        }
        if let (Value::Array(items), Some(item_schema)) = (new, &schema.items)
            && item_schema.has_rules
            && !lists::has_unknown_key(schema, items, self.unknown)
        {
            let old_items = OldItems::new(schema, old);
            for (index, new) in items.iter().enumerate() {
                let item = Field {
                    schema: item_schema,
                    new,
                    old: old_items.get(new),
                };
                self.visit(item, ratchet, Path::Index(&path, index));
            }
        }
    }

    fn evaluate_rules(&mut self, field: Field<'_>, ratchet: Option<Field<'_>>, path: Path<'_>) {
        let old = field.old.filter(|old| !old.is_null());
        if self.unknown.is_in(field.new) || old.is_some_and(|old| self.unknown.is_in(old)) {
            return;
        }
        let new_value = cel_value::convert(field.schema, field.new);
        let mut old_value = None;
        for rule in &field.schema.rules {
            let Some(program) = rule.program.get("rule", path) else {
                continue;
            };
            let is_transition = program.refers_to("oldSelf");
            let mut variables = vec![("self", new_value.clone())];
            if is_transition {
                if self.is_load || (old.is_none() && !rule.optional_old_self) {
                    continue;
                }
                if old_value.is_none() {
                    old_value = old.map(|old| cel_value::convert(field.schema, old));
                }
                if rule.optional_old_self {
                    variables.push(("oldSelf", cel::Value::optional(old_value.clone())));
                } else {
                    variables.extend(old_value.clone().map(|old| ("oldSelf", old)));
                }
            }
            match program.evaluate(&variables, &mut self.budget) {
                Ok(cel::Value::Bool(true)) => {}
                // A transition rule is never ratcheted, and neither is a rule that fails to run.
                Ok(_) if !is_transition && self.is_unchanged(ratchet) => {}
                Ok(_) => self.report_broken(rule, field, path),
                // Our costs are only near the server's, so this says little of what the server would do.
                Err(error) if error.is_over_budget() => {
                    compile::warn_unchecked(
                        "rule",
                        rule.program.source(),
                        path,
                        &error.to_string(),
                    );
                }
                Err(error) => {
                    let quotable = if self.is_load { None } else { Some(field.new) };
                    let detail = failure(&error, rule, quotable);
                    self.errors.push(FieldError::invalid(
                        path,
                        field.schema.type_name.as_str(),
                        detail,
                    ));
                }
            }
        }
    }

    fn is_unchanged(&self, field: Option<Field<'_>>) -> bool {
        let Some(Field {
            schema,
            new,
            old: Some(old),
        }) = field
        else {
            return false;
        };
        ratchet::is_unchanged(schema, new, old, self.unknown)
    }

    fn report_broken(&mut self, rule: &Rule, field: Field<'_>, path: Path<'_>) {
        let place = field_path(rule, field.schema, path);
        let fallback = || format!("failed rule: {}", rule.program.source());
        let message = self
            .computed_message(rule, field, path)
            .or(rule.message.clone())
            .unwrap_or_else(fallback);
        let type_name = field.schema.type_name.as_str();
        self.errors.push(match rule.reason {
            Reason::Required | Reason::Forbidden => FieldError::new(place, rule.reason, message),
            Reason::Duplicate => FieldError::new(place, rule.reason, "").with_value(type_name),
            _ => FieldError::invalid(place, type_name, message),
        });
    }

    /// What the rule's `messageExpression` gives, if that is one line of text.
    fn computed_message(
        &mut self,
        rule: &Rule,
        field: Field<'_>,
        path: Path<'_>,
    ) -> Option<String> {
        if self.is_load {
            return None;
        }
        let program = rule
            .message_expression
            .as_ref()?
            .get("messageExpression", path)?;
        let mut variables = vec![("self", cel_value::convert(field.schema, field.new))];
        variables.extend(
            field
                .old
                .map(|old| ("oldSelf", cel_value::convert(field.schema, old))),
        );
        let value = program.evaluate(&variables, &mut self.budget).ok()?;
        let message = value.as_str()?.trim();
        if message.is_empty() || message.len() > MAX_MESSAGE_BYTES || message.contains('\n') {
            return None;
        }
        Some(message.into())
    }
}

/// The field that the rule's error names.
fn field_path(rule: &Rule, mut schema: &Structural, path: Path<'_>) -> String {
    let mut below = String::new();
    for name in &rule.field_path {
        if schema.properties.is_empty() {
            below = format!("{below}[{name}]");
        } else if below.is_empty() {
            below = name.clone();
        } else {
            below = format!("{below}.{name}");
        }
        schema = schema.field(name).unwrap_or(schema);
    }
    if below.is_empty() {
        path.to_string()
    } else {
        Path::Field(&path, &below).to_string()
    }
}

/// Says why a rule failed to run. It may quote `quotable` whole. Unlike the server it quotes no piece of a
/// value, since a piece of a Secret's would escape masking.
fn failure(error: &cel::Error, rule: &Rule, quotable: Option<&Value>) -> String {
    let name = rule.message.as_deref().unwrap_or(rule.program.source());
    match error {
        cel::Error::NoSuchOverload(_) => format!(
            "'{error}': call arguments did not match a supported operator, function or macro signature \
            for rule: {name}"
        ),
        cel::Error::NoSuchKey {
            is_literal: false, ..
        } => format!("no such key evaluating rule: {name}"),
        cel::Error::Invalid { cause, detail } if !quotes_only(detail, quotable) => {
            format!("{cause} evaluating rule: {name}")
        }
        _ => format!("{error} evaluating rule: {name}"),
    }
}

/// Whether `detail` is a small index, or quotes the text `value` and nothing else.
fn quotes_only(detail: &str, value: Option<&Value>) -> bool {
    if detail.parse::<i8>().is_ok() {
        return true;
    }
    let Some(quoted) = value
        .filter(|value| value.is_string())
        .map(Value::to_string)
    else {
        return false;
    };
    detail.contains(&quoted) && !detail.replace(&quoted, "").contains('"')
}
