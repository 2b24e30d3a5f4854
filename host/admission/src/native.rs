//! Writes the rules that the API server can enforce as one ValidatingAdmissionPolicy.
//!
//! Each expression is the module's own, with other names put in for its variables. A second copy judges the stored
//! object, so that only a new violation counts. The server evaluates a variable only when it is used, so a create
//! pays for one copy. Values are written as literals, since `paramKind` has open bugs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_cel::{Program, Step};
use trimtab_engine::{Module, Policy, PolicyRule};
use trimtab_model::text;

use crate::conditions::{self, TRUE, all, any, enclosed, quoted};
use crate::routes::{self, ITEM, Route};
use crate::targets::Target;

/// Starts the names of the variables that the module has not written.
const PREFIX: &str = "trimtab_";
const MAX_MESSAGE_BYTES: usize = 1024;

/// The object that an expression is about.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Incoming,
    Stored,
}

impl Side {
    fn root(self) -> &'static str {
        match self {
            Self::Incoming => "object",
            Self::Stored => "oldObject",
        }
    }

    /// The name of this side's copy of a variable.
    fn name(self, variable: &str) -> String {
        match self {
            Self::Incoming => variable.into(),
            Self::Stored => format!("{PREFIX}old_{variable}"),
        }
    }
}

/// The form of a rule's verdict.
#[derive(Clone, Copy)]
enum Form {
    /// True or false.
    IsMet,
    /// With `forEach`, the items that break it.
    Offenders,
}

/// The `variables` and `validations` of a policy.
pub struct Expressions {
    pub variables: Vec<Value>,
    pub validations: Vec<Value>,
}

struct Writer<'a> {
    module: &'a Module,
    policy: &'a Policy,
    targets: &'a [Target],
    now: Timestamp,
    /// In the order of their definitions, since each may use only earlier ones.
    variables: Vec<(String, String)>,
}

/// `routes` are those of the rules to write.
pub fn write(
    module: &Module,
    policy: &Policy,
    routes: &[&Route],
    targets: &[Target],
    now: Timestamp,
) -> Expressions {
    let mut writer = Writer {
        module,
        policy,
        targets,
        now,
        variables: Vec::new(),
    };
    let mut validations = Vec::new();
    for (index, rule) in policy.rules.iter().enumerate() {
        if let Some(route) = routes.iter().find(|own| own.rule == rule.name) {
            validations.push(writer.validation(index, rule, route));
        }
    }
    let variable = |(name, expression)| json!({"name": name, "expression": expression});
    Expressions {
        variables: writer.variables.into_iter().map(variable).collect(),
        validations,
    }
}

impl Writer<'_> {
    /// Defines a variable unless that has been done, and gives the expression that reads it.
    fn define(&mut self, name: String, expression: String) -> String {
        let reference = format!("variables.{name}");
        if self.variables.iter().all(|(own, _)| *own != name) {
            self.variables.push((name, expression));
        }
        reference
    }

    /// What the module's `object` is: the object itself, or its Pod template as a Pod.
    fn judged(&mut self, side: Side) -> String {
        let root = side.root();
        if !self.module.manifest.pod_templates {
            return root.into();
        }
        let pod = conditions::in_template(root, |template| {
            format!(
                "{{'apiVersion': dyn('v1'), 'kind': dyn('Pod'), 'spec': {template}.spec, 'metadata': dyn({{\
                 'name': {root}.metadata.name, 'namespace': {root}.metadata.namespace, \
                 ?'uid': {root}.metadata.?uid, ?'creationTimestamp': {root}.metadata.?creationTimestamp, \
                 'ownerReferences': dyn([{{'apiVersion': {root}.apiVersion, 'name': {root}.metadata.name, \
                 'kind': dyn({root}.kind == 'Deployment' ? 'ReplicaSet' : {root}.kind == 'CronJob' ? 'Job' : {root}.kind), \
                 ?'uid': {root}.metadata.?uid, 'controller': dyn(true)}}]), \
                 ?'labels': {template}.?metadata.?labels, ?'annotations': {template}.?metadata.?annotations}})}}"
            )
        });
        let name = side.name(&format!("{PREFIX}pod"));
        self.define(name, format!("{root} == null ? dyn(null) : {pod}"))
    }

    /// One of the module's expressions, about `side`.
    fn translate(&mut self, expression: &str, side: Side) -> String {
        let mut text = expression.to_owned();
        let uses = routes::uses(expression).expect("its route has no obstacle");
        for found in uses.into_iter().rev() {
            let (offset, old, new) = match (&*found.variable, found.field) {
                ("object", _) => (found.offset, found.variable, self.judged(side)),
                ("oldObject", _) => (found.offset, found.variable, self.judged(Side::Stored)),
                ("variables", Some((name, offset))) => (offset, name.clone(), side.name(&name)),
                _ => continue,
            };
            text.replace_range(offset..offset + old.len(), &new);
        }
        enclosed(&text)
    }

    fn define_variables(&mut self, route: &Route, side: Side) {
        let policy = self.policy;
        for name in &route.variables {
            let found = policy.variables.iter().find(|(own, _)| own == name);
            let (_, expression) = found.expect("a route lists only variables that exist");
            let expression = self.translate(expression, side);
            self.define(side.name(name), expression);
        }
    }

    /// Whether any rule applies.
    fn applies(&mut self, side: Side) -> String {
        let labelled = self.judged(side);
        let is_target = conditions::is_target(self.targets, side.root(), &labelled);
        let mut expression = match side {
            Side::Incoming => all(vec![conditions::of_any_request(self.targets), is_target]),
            Side::Stored => all(vec!["oldObject != null".into(), is_target]),
        };
        if let Some(when) = &self.policy.when {
            let when = self.translate(when, side);
            expression = format!("{expression} ? {when} : false");
        }
        self.define(side.name(&format!("{PREFIX}applies")), expression)
    }

    /// What the rule says of one side. One that does not apply is met, and has no offenders.
    ///
    /// `&&` would swallow an error, which the module does not. So each condition is a `?:`.
    fn verdict(&mut self, rule: &PolicyRule, route: &Route, side: Side, form: Form) -> String {
        self.define_variables(route, side);
        let mut expression = self.translate(&rule.require, side);
        let mut when = rule.when.as_deref();
        if let Some(items) = &rule.for_each {
            if let Some(filter) = when.take_if(|text| uses_item(text)) {
                expression = format!("({} ? {expression} : true)", self.translate(filter, side));
            }
            let items = self.translate(items, side);
            expression = match form {
                Form::IsMet => format!("dyn{items}.all({ITEM}, {expression})"),
                Form::Offenders => format!("dyn{items}.filter({ITEM}, !{expression})"),
            };
        }
        let otherwise = match form {
            Form::IsMet => TRUE,
            Form::Offenders => "[]",
        };
        if let Some(when) = when {
            expression = format!(
                "({} ? {expression} : {otherwise})",
                self.translate(when, side)
            );
        }
        format!("({} ? {expression} : {otherwise})", self.applies(side))
    }

    fn validation(&mut self, index: usize, rule: &PolicyRule, route: &Route) -> Value {
        let mut offenders = String::new();
        if rule.for_each.is_some() {
            let items = self.verdict(rule, route, Side::Incoming, Form::Offenders);
            offenders = self.define(format!("{PREFIX}items{index}"), items);
        }
        let was_as_bad = match &rule.for_each {
            _ if route.needs_request => "false".into(),
            Some(_) => {
                let old = self.verdict(rule, route, Side::Stored, Form::Offenders);
                format!("size({offenders}) <= size({old})")
            }
            None => format!("!{}", self.verdict(rule, route, Side::Stored, Form::IsMet)),
        };

        // Most objects meet the rule, and the server then evaluates nothing else.
        let is_met = self.verdict(rule, route, Side::Incoming, Form::IsMet);
        let mut passes = vec![format!("({is_met} ? true : {was_as_bad})")];
        passes.extend(self.exceptions(rule));
        if !route.needs_request {
            passes.extend(self.is_unchanged(rule, route));
        }

        let name = &rule.name;
        let words = Vec::from_iter(rule.require.split_whitespace()).join(" ");
        let plain = format!("{name}: this is false: {words}");
        let mut validation = json!({
            "expression": any(passes),
            "message": text::shorten(plain, MAX_MESSAGE_BYTES),
            "reason": "Forbidden",
        });
        if let Some(message) = rule.message.as_ref().filter(|own| self.may_show(own)) {
            let message = self.translate(message, Side::Incoming);
            let mut expression = format!("{} + {message}", quoted(&format!("{name}: ")));
            if rule.for_each.is_some() {
                expression = format!("{offenders}.map({ITEM}, {expression}).join('; ')");
            }
            validation["messageExpression"] = expression.into();
        }
        validation
    }

    /// The server masks nothing, so of a Secret it gets only a message that reads no object.
    fn may_show(&self, message: &str) -> bool {
        let has_secrets = self.targets.iter().any(|own| own.kind.is("", "Secret"));
        !has_secrets || routes::uses(message).is_ok_and(|uses| uses.is_empty())
    }

    /// A condition for each exception to `rule` that is in force.
    fn exceptions(&mut self, rule: &PolicyRule) -> Vec<String> {
        let mut conditions = Vec::new();
        for (index, exception) in self.module.exceptions.iter().enumerate() {
            let has_rule = exception.rules.is_empty() || exception.rules.contains(&rule.name);
            if has_rule && exception.is_in_force(self.now) {
                let labelled = self.judged(Side::Incoming);
                let is_covered = conditions::is_covered(exception, &labelled);
                conditions.push(self.define(format!("{PREFIX}exception{index}"), is_covered));
            }
        }
        conditions
    }

    /// Whether an update leaves alone all that the rule reads. It then passes even if the rule fails for the object.
    fn is_unchanged(&mut self, rule: &PolicyRule, route: &Route) -> Option<String> {
        let variables = self.policy.variables.iter();
        let variables = variables.filter(|(name, _)| route.variables.contains(name));
        let expressions = routes::expressions_of(self.policy, rule);
        let mut parts = BTreeSet::new();
        for expression in expressions.chain(variables.map(|(_, text)| text.as_str())) {
            parts.extend(parts_read(expression)?);
        }
        if self.targets.iter().any(|own| !own.selector.is_empty()) {
            parts.insert(".?metadata.?labels".into());
        }

        let (new, old) = (self.judged(Side::Incoming), self.judged(Side::Stored));
        let same = parts
            .iter()
            .map(|part| format!("{new}{part} == {old}{part}"));
        let same = all(same.collect());
        let expression = match &*same {
            TRUE => "oldObject != null".into(),
            _ => format!("oldObject != null && {same}"),
        };
        let name = format!("{PREFIX}same_{}", &text::digest(&expression)[..8]);
        Some(self.define(name, expression))
    }
}

fn uses_item(expression: &str) -> bool {
    routes::uses(expression).is_ok_and(|uses| uses.iter().any(|own| own.variable == ITEM))
}

/// The top-level fields of `object`, and the fields of its metadata, that `expression` reads. None if it may read all.
fn parts_read(expression: &str) -> Option<Vec<String>> {
    let declared = ["object", "namespaceObject", "variables", ITEM];
    let program = Program::compile(expression, &declared).ok()?;
    let is_word = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic());
    let mut parts = Vec::new();
    for path in program
        .paths()
        .iter()
        .filter(|own| own.variable == "object")
    {
        parts.push(match &path.steps[..] {
            [Step::Field(top), Step::Field(name), ..] if **top == *"metadata" && is_word(name) => {
                format!(".?metadata.?{name}")
            }
            [Step::Field(top), ..] if **top != *"metadata" && is_word(top) => format!(".?{top}"),
            _ => return None,
        });
    }
    Some(parts)
}
