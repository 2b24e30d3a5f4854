//! Tells which of a module's rules the API server can enforce on its own.

use std::collections::BTreeSet;

use trimtab_cel::Use;
use trimtab_engine::{Enforcement, Module, Policy, PolicyRule};
use trimtab_model::schema::Catalog;

use crate::targets;
use crate::webhooks::Phase;

pub const ITEM: &str = "item";
/// The variables that a server has too.
const SERVED: [&str; 6] = [
    "object",
    "oldObject",
    "request",
    "namespaceObject",
    "variables",
    ITEM,
];
const HOSTS_OWN: [&str; 4] = ["reads", "children", "ready", "now"];

/// How one rule is enforced.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// The rule's name.
    pub rule: String,
    /// Why it needs the webhook. With none, it is in the module's ValidatingAdmissionPolicy.
    pub obstacle: Option<Obstacle>,
    /// Whether it uses `request` or `oldObject`, and so holds only at admission.
    pub needs_request: bool,
    /// Whether a violation refuses the request.
    pub refuses: bool,
    /// The variables that it needs, each after those that it needs itself.
    pub(crate) variables: Vec<String>,
}

/// Why a rule cannot be in a ValidatingAdmissionPolicy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Obstacle {
    #[error("it uses `{0}`, which only the host has")]
    Variable(String),
    #[error("it calls `{0}`, which the server lacks")]
    Function(&'static str),
    #[error("it uses `variables` other than as `variables.NAME`")]
    WholeVariables,
    #[error("it only warns, and the module's policy refuses")]
    Warns,
    #[error("a policy that warns cannot refuse when an expression fails")]
    WarnsAndFailsClosed,
    #[error("the matches differ in their namespaceSelector")]
    NamespaceSelectors,
    #[error("in shadow mode the host counts what it would refuse")]
    Shadow,
    #[error("the host chooses between a canary and its stable module")]
    Canary,
    #[error("{0}")]
    Other(String),
}

pub fn uses(expression: &str) -> Result<Vec<Use>, Obstacle> {
    let declared = [&SERVED[..], &HOSTS_OWN].concat();
    trimtab_cel::uses(expression, &declared).map_err(|error| Obstacle::Other(error.to_string()))
}

/// The route of each rule. It is empty unless the module gives its rules as CEL, and has violations at admission.
pub fn routes(module: &Module, catalog: &Catalog) -> Vec<Route> {
    let enforcement = module.admission.and_then(|own| own.violations);
    let (Some(policy), Some(enforcement)) = (&module.manifest.policy, enforcement) else {
        return Vec::new();
    };
    let targets = targets::of(module, catalog, Phase::Validate);
    let denies = enforcement == Enforcement::Deny;
    let of_module = if module.is_shadow() {
        Some(Obstacle::Shadow)
    } else if module.canary().is_some() {
        Some(Obstacle::Canary)
    } else if !denies && module.admission.is_some_and(|own| own.fails_closed) {
        Some(Obstacle::WarnsAndFailsClosed)
    } else if !targets.is_empty()
        && targets::common(&targets, |own| &own.namespace_selector).is_none()
    {
        Some(Obstacle::NamespaceSelectors)
    } else {
        None
    };

    let mut routes = Vec::new();
    for rule in &policy.rules {
        let needs = Needs::of(policy, rule);
        let of_rule = rule.obstacle.clone().map(Obstacle::Other);
        let warns = (denies && rule.warn).then_some(Obstacle::Warns);
        routes.push(Route {
            rule: rule.name.clone(),
            obstacle: of_module.clone().or(needs.obstacle).or(of_rule).or(warns),
            needs_request: needs.request,
            refuses: denies && !rule.warn,
            variables: needs.variables,
        });
    }
    routes
}

/// Whether `rule` uses `request` or `oldObject`, and so holds only at admission.
pub fn needs_request(policy: &Policy, rule: &PolicyRule) -> bool {
    Needs::of(policy, rule).request
}

/// The expressions that decide whether `rule` is broken.
pub fn expressions_of<'a>(
    policy: &'a Policy,
    rule: &'a PolicyRule,
) -> impl Iterator<Item = &'a str> {
    let optional = [&policy.when, &rule.when, &rule.for_each];
    let optional = optional.into_iter().filter_map(Option::as_deref);
    optional.chain([rule.require.as_str()])
}

/// What some expressions need, themselves and through variables.
struct Needs<'a> {
    policy: &'a Policy,
    request: bool,
    obstacle: Option<Obstacle>,
    variables: Vec<String>,
    /// A module other than `rules` might give variables that need each other.
    entered: BTreeSet<&'a str>,
}

impl<'a> Needs<'a> {
    fn of(policy: &'a Policy, rule: &PolicyRule) -> Self {
        let mut needs = Self {
            policy,
            request: false,
            obstacle: None,
            variables: Vec::new(),
            entered: BTreeSet::new(),
        };
        for expression in expressions_of(policy, rule).chain(rule.message.as_deref()) {
            needs.add(expression);
        }
        needs
    }

    fn meet(&mut self, obstacle: Obstacle) {
        self.obstacle.get_or_insert(obstacle);
    }

    fn add(&mut self, expression: &str) {
        if let Some(name) = trimtab_cel::function_that_servers_lack(expression) {
            self.meet(Obstacle::Function(name));
        }
        let found = uses(expression).unwrap_or_else(|obstacle| {
            self.meet(obstacle);
            Vec::new()
        });
        for Use {
            variable, field, ..
        } in found
        {
            match (&*variable, field) {
                ("request" | "oldObject", _) => self.request = true,
                ("variables", Some((name, _))) => self.add_variable(&name),
                ("variables", None) => self.meet(Obstacle::WholeVariables),
                (name, _) if HOSTS_OWN.contains(&name) => self.meet(Obstacle::Variable(variable)),
                _ => {}
            }
        }
    }

    fn add_variable(&mut self, name: &str) {
        let found = self.policy.variables.iter().find(|(own, _)| own == name);
        if let Some((name, expression)) = found
            && self.entered.insert(name)
        {
            self.add(expression);
            self.variables.push(name.clone());
        }
    }
}
