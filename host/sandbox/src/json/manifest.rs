//! A manifest as JSON.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::options::KindRef;
use crate::wit::types as wit;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Manifest {
    pub reconciles: Vec<Access>,
    pub uses: Vec<Access>,
    pub children: Option<Children>,
    pub resync_seconds: Option<u32>,
    pub finalizer: Option<String>,
    pub defines: Vec<KindRef>,
    pub optional: Vec<KindRef>,
    pub reports_ready: bool,
    pub crds: Vec<Value>,
    pub history: Value,
    pub reports_violations: bool,
    pub mutates: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Access {
    #[serde(flatten)]
    pub kind: KindRef,
    #[serde(default)]
    pub namespaces: Vec<String>,
    #[serde(default)]
    pub names: Vec<String>,
    pub selector: Option<String>,
    #[serde(default)]
    pub verbs: Vec<Verb>,
    /// The only paths that the module is shown of this kind, beside the metadata.
    pub fields: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Verb {
    Create,
    Apply,
    Patch,
    Delete,
    Status,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Children {
    pub kinds: Vec<KindRef>,
    pub other_namespaces: bool,
    pub prune_unselected: bool,
}

impl Manifest {
    pub fn into_wit(mut self) -> wit::Manifest {
        for kind in self.children.iter().flat_map(|children| &children.kinds) {
            let verbs = [Verb::Apply, Verb::Patch, Verb::Delete];
            self.uses.push(Access::to(kind.clone(), &verbs));
        }
        let mut fields = Vec::new();
        for access in self.reconciles.iter().chain(&self.uses) {
            if let Some(paths) = &access.fields {
                let mut entry = json!(access.kind);
                entry["paths"] = json!(paths);
                fields.push(entry);
            }
        }
        let options = json!({
            "fields": fields,
            "children": self.children,
            "defines": self.defines,
            "optional": self.optional,
            "reportsReady": self.reports_ready,
            "crds": self.crds,
            "history": self.history,
            "reportsViolations": self.reports_violations,
            "mutates": self.mutates,
        });
        wit::Manifest {
            reconciles: self.reconciles.into_iter().map(Access::into_wit).collect(),
            access: self.uses.into_iter().map(Access::into_wit).collect(),
            resync_seconds: self.resync_seconds,
            finalizer: self.finalizer,
            options: Some(options.to_string()),
        }
    }
}

impl Access {
    /// To every object of `kind`.
    pub fn to(kind: KindRef, verbs: &[Verb]) -> Self {
        Self {
            kind,
            namespaces: Vec::new(),
            names: Vec::new(),
            selector: None,
            verbs: verbs.into(),
            fields: None,
        }
    }

    fn into_wit(self) -> wit::Access {
        let mut verbs = wit::Verbs::READ;
        for verb in self.verbs {
            verbs |= match verb {
                Verb::Create => wit::Verbs::CREATE,
                Verb::Apply => wit::Verbs::APPLY,
                Verb::Patch => wit::Verbs::PATCH,
                Verb::Delete => wit::Verbs::DELETE,
                Verb::Status => wit::Verbs::STATUS,
            };
        }
        let scope = wit::Scope {
            kind: self.kind.into(),
            namespaces: self.namespaces,
            names: self.names,
            selector: self.selector,
        };
        wit::Access { scope, verbs }
    }
}

impl From<KindRef> for wit::KindRef {
    fn from(given: KindRef) -> Self {
        Self {
            cluster: given.cluster,
            api_version: given.api_version,
            kind: given.kind,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::parse;

    fn read(key: &str) -> Result<Manifest, String> {
        let access = json!({"apiVersion": "v1", "kind": "Pod", key: ["shop"]});
        parse(&json!({"uses": [access]}).to_string())
    }

    #[test]
    fn a_misspelt_key_does_not_widen_an_access() {
        assert_eq!(read("namespaces").unwrap().uses[0].namespaces, ["shop"]);
        assert_eq!(
            read("namespace").err().unwrap(),
            "uses[0]: unknown field `namespace`"
        );
    }
}
