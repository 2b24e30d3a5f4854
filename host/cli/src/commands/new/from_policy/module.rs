//! The module that is made, and its text.
//!
//! `yaml::to_string` sorts keys and puts each text on one line. People will edit this file, so it is laid out here.

use serde_json::{Value, json};
use trimtab_conventions::yaml;

pub struct Module<'a> {
    pub name: &'a str,
    /// What it was made from.
    pub origin: String,
    pub admission: Option<Admission>,
    pub matches: Vec<Match>,
    pub when: Option<String>,
    pub variables: Vec<Variable>,
    pub rules: Vec<Rule>,
}

pub enum Admission {
    Deny {
        ignores_failure: bool,
    },
    /// It has no `failurePolicy`, since a policy that only warns also only warns of its own failure.
    Warn,
}

pub struct Match {
    pub api_version: String,
    pub kind: String,
    pub templates: bool,
    pub selector: Option<Value>,
    pub namespace_selector: Option<Value>,
}

pub struct Variable {
    pub name: String,
    pub expression: String,
}

pub struct Rule {
    pub name: String,
    pub severity: Option<&'static str>,
    pub require: String,
    pub message: Option<String>,
}

impl Module<'_> {
    pub fn to_yaml(&self) -> String {
        let mut spec = field("source", "builtin:rules");
        spec += match self.admission {
            Some(Admission::Deny {
                ignores_failure: false,
            }) => "admission: {violations: deny, failurePolicy: Fail}\n",
            Some(Admission::Deny {
                ignores_failure: true,
            }) => "admission: {violations: deny, failurePolicy: Ignore}\n",
            Some(Admission::Warn) => "admission: {violations: warn}\n",
            None => "",
        };
        spec += &section("config", &self.config());

        let mut text = format!("# Made from {}.\n", self.origin);
        text += &field("apiVersion", "trimtab.dev/v1");
        text += &field("kind", "ReconcileModule");
        text += &section("metadata", &field("name", self.name));
        text + &section("spec", &spec)
    }

    fn config(&self) -> String {
        let mut text = list("match", self.matches.iter().map(Match::to_yaml));
        text.extend(self.when.iter().map(|when| field("when", when)));
        text += &list("variables", self.variables.iter().map(Variable::to_yaml));
        text + &list("rules", self.rules.iter().map(Rule::to_yaml))
    }
}

impl Match {
    fn to_yaml(&self) -> String {
        let mut text = field("apiVersion", &self.api_version);
        text += &field("kind", &self.kind);
        if self.templates {
            text += "templates: true\n";
        }
        for (key, selector) in [
            ("selector", &self.selector),
            ("namespaceSelector", &self.namespace_selector),
        ] {
            text.extend(
                selector
                    .iter()
                    .map(|own| section(key, &yaml::to_string(own))),
            );
        }
        text
    }
}

impl Variable {
    fn to_yaml(&self) -> String {
        field("name", &self.name) + &field("expression", &self.expression)
    }
}

impl Rule {
    fn to_yaml(&self) -> String {
        let mut text = field("name", &self.name);
        text.extend(self.severity.map(|severity| field("severity", severity)));
        text += &field("require", &self.require);
        text.extend(self.message.iter().map(|message| field("message", message)));
        text
    }
}

/// The plainest spelling that reads back as `text`.
fn field(key: &str, text: &str) -> String {
    let wanted = json!({key: text});
    let reads_back = |spelling: &String| {
        yaml::parse(spelling).is_ok_and(|read| matches!(&read[..], [only] if only.value == wanted))
    };
    // Other readers of YAML take some unprintable characters for line breaks, and `2024-01-01` for a date.
    let is_printable = |c: char| "\n\t'\"\\".contains(c) || c.escape_debug().len() == 1;
    let may_be_bare =
        text.chars().all(is_printable) && !text.starts_with(|c: char| c.is_ascii_digit());

    let plain = format!("{key}: {text}\n");
    let block = format!("{key}: |-\n{}", indented(text));
    let bare = [plain, block]
        .into_iter()
        .find(|own| may_be_bare && reads_back(own));
    bare.unwrap_or_else(|| yaml::to_string(&wanted))
}

fn section(key: &str, body: &str) -> String {
    format!("{key}:\n{}", indented(body))
}

/// An empty list is left out.
fn list(key: &str, items: impl Iterator<Item = String>) -> String {
    let body = String::from_iter(items.map(|item| indented(&item).replacen(' ', "-", 1)));
    match body.is_empty() {
        true => body,
        false => section(key, &body),
    }
}

fn indented(text: &str) -> String {
    let indent = |line: &str| match line {
        "" => "\n".into(),
        _ => format!("  {line}\n"),
    };
    text.lines().map(indent).collect()
}
