//! Gives the host the `require` rules as plain CEL, so that it can have the API server enforce them.

use trimtab_sdk::prelude::*;

use crate::config::{Config, Items, Rule, Test};
use crate::reads;
use crate::template::{self, Piece, is_literal};

pub fn of(config: &Config) -> Result<Value> {
    let text_of = |given: &Option<Value>| {
        let selector = given.as_ref().map(reads::selector).transpose();
        selector.map(|own| own.map(|own| own.to_string()))
    };
    let mut matches = Vec::new();
    for own in config.matches() {
        matches.push(json!({
            "selector": text_of(&own.selector)?,
            "namespaceSelector": text_of(&own.namespace_selector)?,
        }));
    }
    let variables = config.variables.iter();
    Ok(json!({
        "matches": matches,
        "when": config.when.as_ref().map(Test::text),
        "variables": Vec::from_iter(variables.map(|own| (&own.name, &own.expression))),
        "rules": Vec::from_iter(config.rules.iter().filter_map(rule)),
    }))
}

fn rule(rule: &Rule) -> Option<Value> {
    let mut described = json!({
        "name": rule.name,
        "when": rule.when.as_ref().map(Test::text),
        "require": rule.require.as_ref()?.text(),
        "message": rule.message.as_deref().map(message),
        "warn": rule.warn,
    });
    let is_plain_text = |item: &Value| item.as_str().is_some_and(is_literal);
    match &rule.for_each {
        Some(Items::Expression(text)) => described["forEach"] = text.as_str().into(),
        Some(Items::Templates(items)) if items.iter().all(is_plain_text) => {
            described["forEach"] = json!(items).to_string().into();
        }
        Some(Items::Templates(_)) => {
            described["obstacle"] = "its forEach is a list of templates".into();
        }
        None => {}
    }
    Some(described)
}

/// The expression that gives the text of a template. The server takes no message of several lines.
fn message(template: &str) -> String {
    let mut terms = Vec::new();
    for piece in template::pieces(template.trim()).unwrap_or_default() {
        terms.push(match piece {
            Piece::Literal(text) => json!(text.replace(['\n', '\r'], " ")).to_string(),
            // The line break ends a comment.
            Piece::Expression(text, _) if text.contains("//") => format!("string(dyn({text}\n))"),
            Piece::Expression(text, _) => format!("string(dyn({text}))"),
        });
    }
    if terms.is_empty() {
        return "''".into();
    }
    terms.join(" + ")
}
