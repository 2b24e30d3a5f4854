//! A module's own account of its rules in CEL, by which the API server can enforce them.

use trimtab_model::Selector;

/// Each text is an expression over `object`, `variables` and what else a `rules` policy has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// What narrows each of the manifest's `reconciles`, in their order.
    pub matches: Vec<PolicyMatch>,
    /// While it is false, no rule applies.
    pub when: Option<String>,
    /// The name and the expression of each variable.
    pub variables: Vec<(String, String)>,
    /// Every rule that can give a violation.
    pub rules: Vec<PolicyRule>,
}

/// The module is shown other objects too, and no rule applies to those.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyMatch {
    /// The labels of the object.
    pub selector: Selector,
    /// The labels of its Namespace.
    pub namespace_selector: Selector,
}

/// A rule that gives a violation while `require` is false.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyRule {
    /// The name in its violations.
    pub name: String,
    /// It applies only while this is true.
    pub when: Option<String>,
    /// A list. The rule applies once for each `item`.
    pub for_each: Option<String>,
    /// What must be true.
    pub require: String,
    /// The violation's message.
    pub message: Option<String>,
    /// Whether it never refuses.
    pub warn: bool,
    /// Why these expressions are not all that there is to the rule.
    pub obstacle: Option<String>,
}
