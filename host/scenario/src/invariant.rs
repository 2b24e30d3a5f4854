//! What must hold of each state and each change.

use trimtab_conventions::cel::Value;
use trimtab_files::Error;
use trimtab_memory::Change;
use trimtab_model::Pattern;

use crate::expression::{Expression, Scope};
use crate::format;
use crate::reader::Reader;
use crate::violation::Violation;

pub(crate) const OF_A_CHANGE: [&str; 4] = ["before", "after", "object", "by"];

#[derive(Clone)]
pub(crate) struct Invariant {
    name: String,
    pub test: Expression,
    pub rule: Rule,
    of: Option<Pattern>,
}

#[derive(Clone)]
pub(crate) enum Rule {
    Always,
    EachChange,
    Count {
        per: Option<Expression>,
        at_most: u32,
    },
}

impl Invariant {
    pub fn read(
        reader: &mut Reader<'_>,
        at: &str,
        given: &format::Invariant,
    ) -> Result<Self, Error> {
        let of = given
            .of
            .as_ref()
            .map(|text| reader.pattern(&format!("{at}/of"), text))
            .transpose()?;
        let mut compile = |field: &str, text: &str, variables: &[&str]| {
            Expression::read(reader, &format!("{at}/{field}"), text, variables)
        };
        let counts = given.per.is_some() || given.at_most.is_some();
        let (test, rule) = match (&given.always, &given.each_change, &given.count) {
            (Some(text), None, None) if !counts && of.is_none() => {
                (compile("always", text, &[])?, Rule::Always)
            }
            (None, Some(text), None) if !counts => {
                (compile("eachChange", text, &OF_A_CHANGE)?, Rule::EachChange)
            }
            (None, None, Some(text)) => {
                let per = given.per.as_ref().map(|text| compile("per", text, &OF_A_CHANGE)).transpose()?;
                (
                    compile("count", text, &OF_A_CHANGE)?,
                    Rule::Count { per, at_most: given.at_most.unwrap_or(1) },
                )
            }
            _ => return Err(reader.error(
                at,
                "an invariant has `always`; or `eachChange` and `of`; or `count`, `of`, `per` and `atMost`",
            )),
        };
        Ok(Self {
            name: given.name.clone(),
            test,
            rule,
            of,
        })
    }

    pub fn is_about(&self, change: &Change) -> bool {
        match &self.of {
            Some(pattern) => pattern.matches(&change.key),
            None => !change.key.kind.is("", "Event"),
        }
    }

    pub fn holds(&self, scope: &Scope<'_>) -> Result<bool, Violation> {
        self.test.holds(scope).map_err(|cause| self.unclear(cause))
    }

    /// What a change is counted for.
    pub fn group(&self, per: &Expression, scope: &Scope<'_>) -> Result<String, Violation> {
        match per.value(scope) {
            Ok(Value::String(text)) => Ok(text.to_string()),
            Ok(_) => Err(self.unclear("`per` must give a string".into())),
            Err(cause) => Err(self.unclear(cause)),
        }
    }

    pub fn broken(&self, detail: String) -> Violation {
        Violation::new(format!("the invariant fails: {}", self.name), [detail]).at(&self.test.place)
    }

    fn unclear(&self, cause: String) -> Violation {
        Violation::new(
            format!("the invariant cannot be evaluated: {}", self.name),
            [cause],
        )
        .at(&self.test.place)
    }
}
