//! Evaluates one policy's expressions for one request.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_cel::{self as cel, Budget, Cause, Program, Variables};
use trimtab_engine::Secrets;
use trimtab_model::{Kind, RefusalKind};

use super::items;
use super::matching::Subject;
use crate::chain::Attempt;
use crate::targets::NAME_LABEL;

const DECLARED: [&str; 6] = [
    "object",
    "oldObject",
    "request",
    "params",
    "namespaceObject",
    "variables",
];

/// A validation that is false, or that has failed under `failurePolicy: Fail`.
pub struct Breach {
    pub message: String,
    pub kind: RefusalKind,
    /// Whether the binding itself is at fault, which refuses whatever its actions are.
    pub is_of_setup: bool,
}

/// The policy needs what only a server has, such as `authorizer`.
#[derive(Clone)]
pub struct Unjudged(pub String);

pub struct Evaluation<'a> {
    policy: &'a Value,
    attempt: &'a Attempt<'a>,
    request: Value,
    new: Option<&'a Value>,
}

impl<'a> Evaluation<'a> {
    pub fn new(attempt: &'a Attempt<'a>, new: Option<&'a Value>, policy: &'a Value) -> Self {
        Self {
            policy,
            attempt,
            request: attempt.admission_request(new),
            new,
        }
    }

    /// The Namespace that the object is in. The memory cluster takes one that it lacks to have only its name.
    fn namespace(&self) -> Option<Value> {
        let key = &self.attempt.request.target;
        let name = Some(&*key.namespace).filter(|own| !own.is_empty())?;
        let kind = Kind::new("v1", "Namespace").in_cluster(&key.kind.cluster);
        Some(match self.attempt.objects.get(&kind.key("", name)) {
            Some(found) => found.value(),
            None => json!({"metadata": {"name": name, "labels": {NAME_LABEL: name}}}),
        })
    }

    /// Whether both the policy and `binding` are about the request.
    pub fn matches(&self, binding: &Value) -> bool {
        let key = &self.attempt.request.target;
        let namespace = self.namespace();
        let itself = self
            .new
            .or(self.attempt.old)
            .filter(|_| key.kind.is("", "Namespace"));
        let subject = Subject {
            request: &self.request,
            objects: [self.new, self.attempt.old],
            namespace: namespace.as_ref().or(itself),
            is_namespaced: !key.namespace.is_empty(),
        };
        subject.fits(&self.policy["matchConstraints"]) && subject.fits(&binding["matchResources"])
    }

    pub fn breaches(&self, params: &Value) -> Result<Vec<Breach>, Unjudged> {
        let or_null = |value: Option<&Value>| value.map_or(cel::Value::Null, cel::Value::from);
        let mut scope = Scope {
            definitions: &self.policy["variables"],
            given: [
                ("object", or_null(self.new)),
                ("oldObject", or_null(self.attempt.old)),
                ("request", cel::Value::from(&self.request)),
                ("params", cel::Value::from(params)),
                ("namespaceObject", or_null(self.namespace().as_ref())),
            ],
            known: BTreeMap::new(),
            unjudged: None,
        };
        let mut breaches = self.breaches_in(&mut scope);

        // A message may quote the object.
        let mut secrets = Secrets::default();
        if Secrets::is_secret(&self.attempt.request.target.kind) {
            self.new
                .iter()
                .chain(&self.attempt.old)
                .for_each(|own| secrets.learn(own));
        }
        if params["kind"] == "Secret" {
            secrets.learn(params);
        }
        for breach in &mut breaches {
            breach.message = secrets.scrub(&breach.message);
        }
        scope.unjudged.map_or(Ok(breaches), Err)
    }

    fn breaches_in(&self, scope: &mut Scope<'_>) -> Vec<Breach> {
        let failure = |entry: &Value, error: cel::Error| {
            let expression = entry["expression"].as_str().unwrap_or_default();
            (self.policy["failurePolicy"] != "Ignore").then(|| Breach {
                message: format!("expression '{expression}' resulted in error: {error}"),
                kind: RefusalKind::Invalid,
                is_of_setup: false,
            })
        };

        // A condition that is false wins over one that fails.
        let mut failed = None;
        for condition in items(&self.policy["matchConditions"]) {
            match scope.evaluate(&condition["expression"]) {
                Ok(cel::Value::Bool(false)) => return Vec::new(),
                Ok(_) => {}
                Err(error) => failed = Some(failure(condition, error)),
            }
        }
        if let Some(breach) = failed {
            return Vec::from_iter(breach);
        }

        let mut breaches = Vec::new();
        for validation in items(&self.policy["validations"]) {
            match scope.evaluate(&validation["expression"]) {
                Ok(cel::Value::Bool(true)) => {}
                Ok(_) => breaches.push(Breach {
                    message: scope.message(validation),
                    kind: match validation["reason"].as_str() {
                        Some("Forbidden") => RefusalKind::Forbidden,
                        _ => RefusalKind::Invalid,
                    },
                    is_of_setup: false,
                }),
                Err(error) => breaches.extend(failure(validation, error)),
            }
        }
        breaches
    }
}

struct Scope<'a> {
    definitions: &'a Value,
    given: [(&'static str, cel::Value); 5],
    /// None while it is being worked out.
    known: BTreeMap<String, Option<Result<cel::Value, cel::Error>>>,
    unjudged: Option<Unjudged>,
}

impl Scope<'_> {
    fn evaluate(&mut self, expression: &Value) -> Result<cel::Value, cel::Error> {
        let text = expression.as_str().unwrap_or_default();
        let program = Program::compile(text, &DECLARED).map_err(|error| {
            if matches!(
                error.cause,
                Cause::UnknownVariable(_) | Cause::UnknownFunction(_)
            ) {
                self.unjudged = Some(Unjudged(error.cause.to_string()));
            }
            cel::Error::Variable(error.to_string())
        })?;
        program.evaluate_with(self, &mut Budget::default())
    }

    fn message(&mut self, validation: &Value) -> String {
        let expression = &validation["messageExpression"];
        let value = expression.is_string().then(|| self.evaluate(expression));
        let value = value.and_then(Result::ok);
        let computed = value.as_ref().and_then(cel::Value::as_str);
        let is_usable = |text: &&str| !text.is_empty() && !text.contains('\n');
        let texts = [computed, validation["message"].as_str()];
        match texts.into_iter().flatten().map(str::trim).find(is_usable) {
            Some(text) => text.into(),
            None => format!(
                "failed expression: {}",
                validation["expression"].as_str().unwrap_or_default().trim()
            ),
        }
    }
}

impl Variables for Scope<'_> {
    fn get(&mut self, name: &str) -> Result<cel::Value, cel::Error> {
        if let Some((_, value)) = self.given.iter().find(|(own, _)| *own == name) {
            return Ok(value.clone());
        }
        let mut entries = Vec::new();
        for own in items(self.definitions).filter_map(|own| own["name"].as_str()) {
            entries.extend(
                self.field(name, own)
                    .and_then(Result::ok)
                    .map(|value| (own, value)),
            );
        }
        Ok(cel::Map::from_iter(entries).into())
    }

    fn field(&mut self, name: &str, field: &str) -> Option<Result<cel::Value, cel::Error>> {
        let mut definitions = items(self.definitions).filter(|_| name == "variables");
        let definition = definitions.find(|own| own["name"] == field)?;
        if let Some(known) = self.known.get(field) {
            let circle = || {
                Err(cel::Error::Variable(format!(
                    "variables.{field} needs itself"
                )))
            };
            return Some(known.clone().unwrap_or_else(circle));
        }
        self.known.insert(field.into(), None);
        let result = self.evaluate(&definition["expression"]);
        self.known.insert(field.into(), Some(result.clone()));
        Some(result)
    }
}
