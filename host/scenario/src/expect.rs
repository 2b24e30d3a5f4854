//! Compares a settled cluster, and what the host did, with what a scenario expects.

use serde_json::Value;
use trimtab_engine::{Operation, Outcome, Report, Secrets, Snapshot, Step, Trouble};
use trimtab_files::{Error, Place};
use trimtab_model::{Kind, Object, Pattern, text};

use crate::expression::{Expression, Scope};
use crate::format;
use crate::reader::Reader;
use crate::violation::Violation;

/// How many of the things that were found are listed.
const SHOWN: usize = 20;

/// One `expect` step.
#[derive(Clone)]
pub struct Expect(Vec<(Place, Claim)>);

#[derive(Clone)]
enum Claim {
    Object(Pattern, Value),
    Count(Pattern, usize),
    Cel(Expression),
    /// An action that follows those claimed before it.
    Did(Deed),
    DidNot(Deed),
    Reason(String),
    NoWrites,
    Error(String),
}

#[derive(Clone)]
struct Deed {
    text: String,
    verb: String,
    status: bool,
    /// None for an Event, whose reason is the last word of `text`.
    target: Option<Pattern>,
}

impl Deed {
    fn read(reader: &mut Reader<'_>, at: &str, text: &str) -> Result<Self, Error> {
        let (verb, status, target) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["event", _] => ("event", false, None),
            [
                verb @ ("create" | "apply" | "patch" | "delete" | "assert"),
                target,
            ] => (verb, false, Some(target)),
            [verb @ ("apply" | "patch"), "status", target] => (verb, true, Some(target)),
            _ => {
                return Err(reader.error(
                    at,
                    "write an action as `apply KIND/NAME`, `patch status KIND/NAME` or `event REASON`",
                ));
            }
        };
        let target = target
            .map(|target| reader.pattern(at, target))
            .transpose()?;
        Ok(Self {
            text: text.trim().into(),
            verb: verb.into(),
            status,
            target,
        })
    }

    fn is(&self, Step { action, .. }: &Step) -> bool {
        match (&action.operation, &self.target) {
            (Operation::Event(event), None) => {
                self.text.split_whitespace().last() == Some(&event.reason)
            }
            (_, Some(target)) => {
                action.verb() == self.verb
                    && action.is_status() == self.status
                    && target.matches(&action.target)
            }
            _ => false,
        }
    }
}

fn found(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().map(|line| format!("+ {line}")).collect();
    lines.dedup();
    let more = lines.len().saturating_sub(SHOWN);
    lines.splice(
        lines.len().min(SHOWN)..,
        (more > 0).then(|| format!("+ and {more} more")),
    );
    if lines.is_empty() {
        vec!["+ none".into()]
    } else {
        lines
    }
}

fn describe(Step { action, .. }: &Step) -> String {
    match &action.operation {
        Operation::Event(event) => format!("event {}", event.reason),
        _ => format!(
            "{} {}{}",
            action.verb(),
            if action.is_status() { "status " } else { "" },
            Pattern::from(&action.target)
        ),
    }
}

impl Expect {
    pub(crate) fn read(
        reader: &mut Reader<'_>,
        at: &str,
        given: &format::Expect,
    ) -> Result<Self, Error> {
        let mut claims = Vec::new();
        for (index, object) in given.objects.iter().enumerate() {
            let at = format!("{at}/objects/{index}");
            let (pattern, rest) = reader.partial(&at, object)?;
            claims.push((at, Claim::Object(pattern, rest)));
        }
        for (text, count) in &given.count {
            let at = format!("{at}/count/{text}");
            claims.push((at.clone(), Claim::Count(reader.pattern(&at, text)?, *count)));
        }
        let lists = [
            ("absent", &given.absent),
            ("cel", &given.cel),
            ("actions", &given.actions),
            ("noActions", &given.no_actions),
            ("reasons", &given.reasons),
            ("errors", &given.errors),
        ];
        for (field, texts) in lists {
            for (index, text) in texts.iter().enumerate() {
                let at = format!("{at}/{field}/{index}");
                let claim = match field {
                    _ if text.trim().is_empty() => {
                        return Err(reader.error(&at, "empty text expects nothing"));
                    }
                    "absent" => Claim::Count(reader.pattern(&at, text)?, 0),
                    "cel" => Claim::Cel(Expression::read(reader, &at, text, &[])?),
                    "actions" => Claim::Did(Deed::read(reader, &at, text)?),
                    "noActions" => Claim::DidNot(Deed::read(reader, &at, text)?),
                    "reasons" => Claim::Reason(text.clone()),
                    _ => Claim::Error(text.clone()),
                };
                claims.push((at, claim));
            }
        }
        claims.extend(
            given
                .no_writes
                .then(|| (format!("{at}/noWrites"), Claim::NoWrites)),
        );
        if claims.is_empty() {
            return Err(reader.error(at, "this step expects nothing"));
        }
        Ok(Self(
            claims
                .into_iter()
                .map(|(at, claim)| (reader.lines.place(&at), claim))
                .collect(),
        ))
    }

    /// Checks the expectations that follow one step, and that no object fails unexpectedly.
    ///
    /// `reports` are the decisions since the last expectation. Under faults there are none to judge by.
    pub fn check(
        all: &[Self],
        objects: &Snapshot,
        namespace: &str,
        reports: Option<&[Report]>,
        troubles: &[&Trouble],
    ) -> Result<(), Violation> {
        let errors = || {
            troubles.iter().map(|trouble| {
                format!(
                    "{}: {}: {}",
                    trouble.module, trouble.object, trouble.message
                )
            })
        };
        let claims = || all.iter().flat_map(|expect| &expect.0);
        let is_expected = |error: &String| {
            claims().any(|(_, claim)| matches!(claim, Claim::Error(part) if error.contains(part)))
        };
        if let Some(error) = errors().find(|error| !is_expected(error)) {
            return Err(Violation::new("an object keeps failing", [error]));
        }
        let steps = reports.into_iter().flatten().flat_map(Report::steps);
        let done: Vec<_> = steps
            .filter(|(_, outcome)| matches!(outcome, Outcome::Done { .. }))
            .map(|(step, _)| step)
            .collect();
        let reasons = || {
            let decisions = reports.into_iter().flatten().map(|report| &report.decision);
            decisions.filter_map(|decision| {
                Some(
                    decision
                        .secrets()
                        .scrub(&decision.result.as_ref().ok()?.reason),
                )
            })
        };
        for Self(claims) in all {
            let mut later = done.iter();
            for (place, claim) in claims {
                let matching = |pattern: &Pattern| {
                    Vec::from_iter(
                        objects
                            .iter()
                            .filter(|object| pattern.matches(object.key())),
                    )
                };
                let lacks = |title: &str, wanted: &str, there: Vec<String>| {
                    Violation::new(title, [format!("- {wanted}")].into_iter().chain(there))
                };
                let violation = match claim {
                    Claim::Object(pattern, wanted) => {
                        check_object(pattern, wanted, &matching(pattern))
                    }
                    Claim::Count(pattern, count) => Some(matching(pattern))
                        .filter(|there| there.len() != *count)
                        .map(|there| {
                            let wanted =
                                format!("{} named {pattern}", text::count(*count, "object"));
                            lacks(
                                &format!("the number of {pattern} is not {count}"),
                                &wanted,
                                found(there.iter().map(|object| object.key().to_string())),
                            )
                        }),
                    Claim::Cel(test) => match test.holds(&Scope::new(objects, namespace)) {
                        Ok(holds) => (!holds)
                            .then(|| Violation::new("an expression is false", [test.text.clone()])),
                        Err(cause) => Some(Violation::new(
                            "an expression cannot be evaluated",
                            [test.text.clone(), cause],
                        )),
                    },
                    Claim::Error(part) => (!errors().any(|error| error.contains(part)))
                        .then(|| lacks("no object fails with this error", part, found(errors()))),
                    _ if reports.is_none() => None,
                    Claim::Did(deed) => (!later.any(|step| deed.is(step))).then(|| {
                        lacks(
                            "an action is missing, or out of order",
                            &deed.text,
                            found(done.iter().map(|step| describe(step))),
                        )
                    }),
                    Claim::DidNot(deed) => done.iter().find(|step| deed.is(step)).map(|step| {
                        lacks(
                            "an action was carried out",
                            &format!("no {}", deed.text),
                            found([describe(step)]),
                        )
                    }),
                    Claim::Reason(part) => (!reasons().any(|reason| reason.contains(part)))
                        .then(|| lacks("no decision gave this reason", part, found(reasons()))),
                    Claim::NoWrites => {
                        let writes: Vec<_> = done
                            .iter()
                            .filter(|step| step.action.verb() != "assert")
                            .map(|step| describe(step))
                            .collect();
                        (!writes.is_empty())
                            .then(|| lacks("the host wrote", "no writes", found(writes)))
                    }
                };
                violation.map_or(Ok(()), |violation| Err(violation.at(place)))?;
            }
        }
        Ok(())
    }
}

fn check_object(pattern: &Pattern, wanted: &Value, candidates: &[&Object]) -> Option<Violation> {
    let compare = |object: &&Object| {
        (
            object.key().clone(),
            mismatches(&object.key().kind, "", wanted, &object.value()),
        )
    };
    match candidates
        .iter()
        .map(compare)
        .min_by_key(|(_, lines)| lines.len())
    {
        None => Some(Violation::new(
            format!("{pattern} is not as expected"),
            ["- it exists".into(), "+ it does not".into()],
        )),
        Some((_, lines)) if lines.is_empty() => None,
        Some((key, lines)) => Some(Violation::new(
            format!("{pattern} is not as expected"),
            [format!("{key}:")].into_iter().chain(lines),
        )),
    }
}

/// The lines of a diff for each place where `there` does not have what `wanted` has.
fn mismatches(kind: &Kind, pointer: &str, wanted: &Value, there: &Value) -> Vec<String> {
    let below = |token: &str| format!("{pointer}/{}", token.replace('/', "~1"));
    match (wanted, there) {
        (Value::Object(fields), Value::Object(_) | Value::Null)
            if !fields.is_empty() || there.is_object() =>
        {
            return fields
                .iter()
                .flat_map(|(name, value)| mismatches(kind, &below(name), value, &there[name]))
                .collect();
        }
        (Value::Array(items), Value::Array(others))
            if items.iter().any(Value::is_object) && items.len() <= others.len() =>
        {
            let mut free: Vec<_> = others.iter().enumerate().collect();
            let mut take_nearest = |item: &Value| {
                // An item is nearest to the one that has its name or type, however much else differs.
                let stranger = |other: &Value| {
                    ["name", "type"]
                        .iter()
                        .any(|key| item.get(key).is_some_and(|own| *own != other[key]))
                };
                let all = free.iter().enumerate().map(|(place, (index, other))| {
                    (
                        stranger(other),
                        mismatches(kind, &below(&index.to_string()), item, other),
                        place,
                    )
                });
                let (_, lines, place) =
                    all.min_by_key(|(stranger, lines, _)| (*stranger, lines.len()))?;
                free.remove(place);
                Some(lines)
            };
            return items
                .iter()
                .filter_map(&mut take_nearest)
                .flatten()
                .collect();
        }
        (Value::Array(items), Value::Null) if items.is_empty() => return Vec::new(),
        _ if wanted == there => return Vec::new(),
        _ => {}
    }
    let path = pointer
        .trim_start_matches('/')
        .replace('/', ".")
        .replace("~1", "/");
    let show = |value: &Value| match value {
        Value::Null => "missing".into(),
        value => text::shorten(
            Secrets::default().redact(kind, pointer, value).to_string(),
            400,
        ),
    };
    vec![
        format!("- {path}: {}", show(wanted)),
        format!("+ {path}: {}", show(there)),
    ]
}
