//! Makes a `rules` module of a ValidatingAdmissionPolicy, or of Kyverno's ValidatingPolicy.
//!
//! What the module cannot say is refused. Where it would judge an object otherwise, there is a note.

mod admission;
mod expression;
mod findings;
mod kinds;
mod matching;
mod module;
mod names;
mod params;
mod rules;
mod shape;
mod source;
#[cfg(test)]
mod tests;

use anyhow::Result;
use serde_json::Value;

use self::expression::Expressions;
use self::findings::Findings;
pub use self::kinds::{Builtin, Resource};
use self::module::Module;
use self::source::Source;

pub struct Converted {
    /// The text of `module.yaml`.
    pub module: String,
    /// Where the module differs from the policy.
    pub notes: Vec<String>,
}

/// `documents` hold one policy, and may hold its binding, its parameter and CRDs.
pub fn convert(name: &str, documents: &[Value], builtin: Builtin<'_>) -> Result<Converted> {
    let source = Source::find(documents)?;
    let mut findings = Findings::default();
    shape::check(&source, &mut findings);

    let selection = matching::select(&source, builtin, &mut findings);
    let params = params::variable(&source, &mut findings);
    let mut expressions = Expressions::new(&source, params.as_ref());
    let mut variables = Vec::from_iter(params);
    variables.extend(rules::variables(&source, &mut expressions, &mut findings));
    let mut conditions = selection.conditions;
    conditions.extend(rules::conditions(&source, &mut expressions, &mut findings));
    let rules = rules::rules(&source, &mut expressions, &mut findings);

    if expressions.use_request {
        findings.note(
            "a rule that depends on `request` or `oldObject` holds only at admission, and not in `plan` or reports",
        );
    }
    let needs_admission = selection.uses_request || expressions.use_request;
    let module = Module {
        name,
        origin: source.title(),
        admission: admission::settings(&source, needs_admission, &mut findings),
        matches: selection.matches,
        when: expression::all_of(&conditions),
        variables,
        rules,
    };
    Ok(Converted {
        notes: findings.into_notes(&module.origin)?,
        module: module.to_yaml(),
    })
}
