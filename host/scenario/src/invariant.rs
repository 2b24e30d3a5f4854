//! What must hold of each state and each change.

use imbl::OrdMap;
use serde_json::json;
use trimtab_conventions::cel::Value;
use trimtab_engine::Snapshot;
use trimtab_files::Error;
use trimtab_memory::Change;
use trimtab_model::{Object, Pattern};

use crate::expression::{Expression, Scope};
use crate::scenario::Reader;
use crate::{Scenario, Violation, format};

const OF_A_CHANGE: [&str; 4] = ["before", "after", "object", "by"];

#[derive(Clone)]
pub(crate) struct Invariant {
    name: String,
    test: Expression,
    rule: Rule,
    of: Option<Pattern>,
}

#[derive(Clone)]
enum Rule {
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

    fn is_about(&self, change: &Change) -> bool {
        match &self.of {
            Some(pattern) => pattern.matches(&change.key),
            None => !change.key.kind.is("", "Event"),
        }
    }

    fn holds(&self, scope: &Scope<'_>) -> Result<bool, Violation> {
        self.test.holds(scope).map_err(|cause| self.unclear(cause))
    }

    /// What a change is counted for.
    fn group(&self, per: &Expression, scope: &Scope<'_>) -> Result<String, Violation> {
        match per.value(scope) {
            Ok(Value::String(text)) => Ok(text.to_string()),
            Ok(_) => Err(self.unclear("`per` must give a string".into())),
            Err(cause) => Err(self.unclear(cause)),
        }
    }

    fn broken(&self, detail: String) -> Violation {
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

/// Checks the invariants as a cluster changes. What it counts is all the history that they need.
#[derive(Clone, Default, Hash)]
pub struct Monitor {
    counts: OrdMap<(usize, String), u32>,
}

impl Monitor {
    /// Checks `changes`, which led to `objects`. With none, it checks the state alone.
    pub fn observe(
        &mut self,
        scenario: &Scenario,
        changes: &[Change],
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        changes
            .iter()
            .filter(|change| change.by.is_some())
            .try_for_each(check_generation)?;
        for (index, invariant) in scenario.invariants.iter().enumerate() {
            let Invariant { test, rule, .. } = invariant;
            if let Rule::Always = rule {
                let touched = changes.is_empty()
                    || changes
                        .iter()
                        .any(|change| test.reads(&change.key.kind.name));
                if touched && !invariant.holds(&Scope::new(objects, &scenario.namespace))? {
                    return Err(invariant.broken(format!("this is false: {}", test.text)));
                }
                continue;
            }
            for change in changes.iter().filter(|change| invariant.is_about(change)) {
                let scope = scope_of(change, objects, &scenario.namespace);
                match (rule, invariant.holds(&scope)?) {
                    (Rule::EachChange, false) => {
                        return Err(invariant.broken(format!(
                            "a change to {} makes this false: {}",
                            change.key, test.text
                        )));
                    }
                    (Rule::Count { per, at_most }, true) => {
                        let group = match per {
                            Some(per) => invariant.group(per, &scope)?,
                            None => change.key.to_string(),
                        };
                        let count = self.counts.entry((index, group.clone())).or_default();
                        *count += 1;
                        if *count > *at_most {
                            return Err(invariant.broken(format!(
                                "it has happened {count} times for {group}, and may {at_most}"
                            )));
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The cluster, with the variables in [`OF_A_CHANGE`].
fn scope_of<'a>(change: &Change, objects: &'a Snapshot, namespace: &'a str) -> Scope<'a> {
    let value_of =
        |object: &Option<Object>| Value::from(&object.as_ref().map_or(json!({}), Object::value));
    let before = value_of(&change.before);
    let after = value_of(&change.after);
    let object = if change.after.is_some() {
        after.clone()
    } else {
        before.clone()
    };
    let by = change
        .by
        .as_ref()
        .map_or("", |decision| &decision.input.module.name)
        .into();
    let variables = Vec::from_iter(OF_A_CHANGE.into_iter().zip([before, after, object, by]));
    Scope {
        objects,
        namespace,
        variables,
        has_secret: change.key.kind.is("", "Secret"),
    }
}

fn check_generation(change: &Change) -> Result<(), Violation> {
    let Some((object, generation)) = change
        .after
        .as_ref()
        .and_then(|object| Some((object, object.generation()?)))
    else {
        return Ok(());
    };
    let status = object.value()["status"].take();
    let conditions = status["conditions"].as_array().into_iter().flatten();
    match conditions
        .chain([&status])
        .filter_map(|part| part["observedGeneration"].as_i64())
        .find(|observed| *observed > generation)
    {
        Some(observed) => Err(Violation::new(
            "observedGeneration is ahead of the generation",
            [format!(
                "{} is at generation {generation}, and its status says {observed}",
                change.key
            )],
        )),
        None => Ok(()),
    }
}
