//! A policy as it is written. The comments are those of its JSON Schema.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Map;
use trimtab_sdk::Severity;
use trimtab_sdk::prelude::*;

/// Rules in YAML and CEL. In a template, `${…}` holds an expression, and `$${` is a literal `${`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The objects that the rules are about, or a list of such matches. Each is `object` in an expression.
    #[serde(rename = "match")]
    #[schemars(schema_with = "one_or_several_matches")]
    matches: Matches,
    /// An expression. While it is false for an object, no rule holds for that object.
    pub when: Option<Test>,
    /// Other objects, each of which is `reads.NAME` in an expression.
    #[serde(default)]
    pub reads: BTreeMap<String, Read>,
    /// Expressions with names, each of which is `variables.NAME`. One is evaluated only if it is used.
    #[serde(default)]
    pub variables: Vec<Variable>,
    /// What to do. Each has one of `generate`, `mutate`, `status`, `deleteAt` and `require`.
    pub rules: Vec<Rule>,
    /// Kinds that a rule used to generate. List a kind here until its objects are gone.
    #[serde(default)]
    pub prune_kinds: Vec<Kind>,
    /// How soon to decide again after an expression has read `now`. The default is `1m`.
    pub recheck_after: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Matches {
    One(Match),
    Several(Vec<Match>),
}

/// Unlike an `anyOf`, this lets an error name the key that is wrong.
fn one_or_several_matches(generator: &mut SchemaGenerator) -> Schema {
    let one = Match::json_schema(generator);
    let mut either = one.clone();
    either.insert("type".into(), json!(["object", "array"]));
    either.insert("items".into(), one.to_value());
    either.insert("minItems".into(), 1.into());
    either
}

/// Some objects of one kind.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Match {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Only in this namespace.
    pub namespace: Option<String>,
    /// Only the object with this name.
    pub name: Option<String>,
    /// Only objects with these labels: `a=b,c`, a map of labels, or `matchLabels` and `matchExpressions`.
    pub selector: Option<Value>,
    /// Only objects whose Namespace has these labels. It has the forms of `selector`.
    pub namespace_selector: Option<Value>,
    /// For Pods: the `require` rules also judge each workload's Pod template as a Pod.
    #[serde(default)]
    pub templates: bool,
}

/// An expression that gives true or false, or one of those itself.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Test {
    Expression(String),
    Constant(bool),
}

/// With a `name`, that object or null. Without, a list that is sorted by namespace and name.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Read {
    /// Such as `v1`.
    pub api_version: String,
    /// Such as `Secret`.
    pub kind: String,
    /// A template. The default is the matched object's namespace with a `name`, and all without one.
    pub namespace: Option<String>,
    /// A template. If it gives an empty optional, the read is null.
    pub name: Option<String>,
    /// A template of a label selector: `a=b,c`, a map of labels, or `matchLabels` and `matchExpressions`.
    pub selector: Option<Value>,
    /// The read finds nothing while the server lacks the kind.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    /// Its name after `variables.`.
    pub name: String,
    /// Its value.
    pub expression: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// Its name in errors and violations, and after `children.` and `ready.`.
    pub name: String,
    /// An expression. The rule holds only while it is true. If it uses `item`, it picks among the items.
    pub when: Option<Test>,
    /// An expression that gives a list, or a list. The rule holds once for each `item`.
    pub for_each: Option<Items>,

    /// A template of an object to keep. It is removed once the rule no longer gives it, or its owner goes.
    pub generate: Option<Map<String, Value>>,
    /// With `generate`: write nothing until the objects of these rules are ready. That removes nothing.
    #[serde(default)]
    pub after: Vec<String>,
    /// With `generate`: an expression that says whether the generated `child` is ready.
    pub ready_when: Option<String>,
    /// With `generate`: create the object when it is missing, and never change it.
    #[serde(default)]
    pub create_only: bool,
    /// With `generate`: the object stays when the rule no longer gives it, and when its owner goes.
    #[serde(default)]
    pub retain: bool,
    /// With `generate`: the rule does not hold while the server lacks the object's kind.
    #[serde(default)]
    pub optional: bool,
    /// With `generate`: fields that are set only at creation, such as `spec.replicas`.
    #[serde(default)]
    pub leave_alone: Vec<String>,
    /// With `generate` of a Secret: keys that get a random value once.
    #[serde(default)]
    pub passwords: Vec<Password>,

    /// A template of fields to keep on the matched object. They go back to what they were once the rule no longer holds.
    pub mutate: Option<Map<String, Value>>,
    /// With `mutate`: the fields stay when the rule no longer holds, and `${null}` removes one.
    #[serde(default)]
    pub keep: bool,

    /// A template of status fields. Each of its `conditions` has a `type`, a `status`, and perhaps a
    /// `reason` and a `message`.
    pub status: Option<Map<String, Value>>,

    /// An expression that gives the time at which to delete the matched object.
    pub delete_at: Option<String>,

    /// An expression. While it is false, the object has a violation.
    pub require: Option<Test>,
    /// With `require`: a template of the violation's message.
    pub message: Option<String>,
    /// With `require`: how much a violation matters.
    pub severity: Option<Severity>,
    /// With `require`: a violation never refuses a request, and never fails `plan`.
    #[serde(default)]
    pub warn: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Items {
    Expression(String),
    Templates(Vec<Value>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Password {
    /// The key in the Secret's data.
    pub key: String,
    /// How many characters. The default is 32.
    #[schemars(range(min = 1, max = 4096))]
    pub length: Option<u32>,
    /// The characters to choose from. The default is letters and digits.
    pub alphabet: Option<String>,
}

impl Config {
    pub fn matches(&self) -> &[Match] {
        match &self.matches {
            Matches::One(one) => std::slice::from_ref(one),
            Matches::Several(several) => several,
        }
    }

    /// The rules that have `generate`.
    pub fn generators(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.generate.is_some())
    }

    pub fn has_status_rule(&self) -> bool {
        self.rules.iter().any(|rule| rule.status.is_some())
    }

    /// The types of the conditions that the `status` rules spell out.
    pub fn condition_types(&self) -> Vec<&str> {
        let templates = self.rules.iter().filter_map(|rule| rule.status.as_ref());
        let lists = templates.filter_map(|template| template.get("conditions")?.as_array());
        lists
            .flatten()
            .filter_map(|own| own["type"].as_str())
            .collect()
    }

    /// The kinds that children can have.
    pub fn child_kinds(&self) -> Vec<Kind> {
        let mut kinds = self.prune_kinds.clone();
        kinds.extend(self.rules.iter().filter_map(Rule::generated_kind));
        kinds.sort();
        kinds.dedup();
        kinds
    }
}

impl Match {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }
}

impl Read {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }
}

impl Rule {
    pub fn generated_kind(&self) -> Option<Kind> {
        let template = self.generate.as_ref()?;
        let text = |field: &str| template.get(field)?.as_str();
        Some(Kind::new(text("apiVersion")?, text("kind")?))
    }
}

impl Test {
    pub fn text(&self) -> &str {
        match self {
            Self::Expression(text) => text,
            Self::Constant(true) => "true",
            Self::Constant(false) => "false",
        }
    }
}
