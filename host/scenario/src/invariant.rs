//! What must hold of each state and each change.

use trimtab_cel::Value;
use trimtab_files::Error;
use trimtab_memory::Change;
use trimtab_model::Pattern;

use crate::expression::Expression;
use crate::format;
use crate::reader::Reader;
use crate::scope::Scope;
use crate::violation::Violation;

/// The variables of an expression about a change, beside the kinds.
pub(crate) const CHANGE_VARIABLES: [&str; 4] = ["before", "after", "object", "by"];

#[derive(Clone)]
pub(crate) struct Invariant {
    name: String,
    pub condition: Expression,
    pub rule: Rule,
    /// The objects whose changes count. Without it, all do but Events.
    of: Option<Pattern>,
}

/// When an invariant's condition must be true.
#[derive(Clone)]
pub(crate) enum Rule {
    /// In each state.
    Always,
    /// Of each change.
    EachChange,
    /// Of at most so many changes in each group. Without `per`, each object is a group.
    Count {
        per: Option<Expression>,
        at_most: u32,
    },
}

impl Invariant {
    pub fn read(
        reader: &mut Reader<'_>,
        pointer: &str,
        given: &format::Invariant,
    ) -> Result<Self, Error> {
        let of = match &given.of {
            Some(text) => Some(reader.pattern(&format!("{pointer}/of"), text)?),
            None => None,
        };

        let mut compile = |field: &str, text: &str, variables: &[&str]| {
            Expression::read(reader, &format!("{pointer}/{field}"), text, variables)
        };
        let has_count_fields = given.per.is_some() || given.at_most.is_some();
        let (condition, rule) = match (&given.always, &given.each_change, &given.count) {
            (Some(text), None, None) if !has_count_fields && of.is_none() => {
                let condition = compile("always", text, &[])?;
                (condition, Rule::Always)
            }
            (None, Some(text), None) if !has_count_fields => {
                let condition = compile("eachChange", text, &CHANGE_VARIABLES)?;
                (condition, Rule::EachChange)
            }
            (None, None, Some(text)) => {
                let per = match &given.per {
                    Some(per) => Some(compile("per", per, &CHANGE_VARIABLES)?),
                    None => None,
                };
                let condition = compile("count", text, &CHANGE_VARIABLES)?;
                let at_most = given.at_most.unwrap_or(1);
                (condition, Rule::Count { per, at_most })
            }
            _ => {
                let help = "an invariant has `always`; or `eachChange` and `of`; \
                            or `count`, `of`, `per` and `atMost`";
                return Err(reader.error(pointer, help));
            }
        };

        Ok(Self {
            name: given.name.clone(),
            condition,
            rule,
            of,
        })
    }

    pub fn applies_to(&self, change: &Change) -> bool {
        match &self.of {
            Some(pattern) => pattern.matches(&change.key),
            None => !change.is_event(),
        }
    }

    /// Evaluates the condition. One that cannot be evaluated is a violation, and never taken for false.
    pub fn holds(&self, scope: &Scope<'_>) -> Result<bool, Violation> {
        self.condition
            .holds(scope)
            .map_err(|cause| self.evaluation_error(cause))
    }

    /// The group in which the change in `scope` is counted.
    pub fn group(&self, per: &Expression, scope: &Scope<'_>) -> Result<String, Violation> {
        match per.value(scope) {
            Ok(Value::String(text)) => Ok(text.to_string()),
            Ok(_) => Err(self.evaluation_error("`per` must give a string".into())),
            Err(cause) => Err(self.evaluation_error(cause)),
        }
    }

    pub fn violation(&self, detail: String) -> Violation {
        let title = format!("the invariant fails: {}", self.name);
        Violation::new(title, [detail]).at(&self.condition.place)
    }

    /// As [`Self::violation`], with the values that made the condition false.
    pub fn falsehood(&self, detail: String, scope: &Scope<'_>) -> Violation {
        let mut violation = self.violation(detail);
        violation.details.extend(self.condition.comparisons(scope));
        violation
    }

    fn evaluation_error(&self, cause: String) -> Violation {
        let title = format!("the invariant cannot be evaluated: {}", self.name);
        Violation::new(title, [cause]).at(&self.condition.place)
    }
}
