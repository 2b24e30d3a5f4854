//! The manifest's option `policy`, in which a module gives its rules as CEL.

use std::sync::Arc;

use serde::Deserialize;
use trimtab_engine::{self as engine, PolicyMatch, PolicyRule};

use crate::error::Invalid;
use crate::reference::selector;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Policy {
    matches: Vec<Match>,
    when: Option<String>,
    variables: Vec<(String, String)>,
    rules: Vec<PolicyRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Match {
    selector: Option<String>,
    namespace_selector: Option<String>,
}

impl Policy {
    pub fn check(self) -> Result<Arc<engine::Policy>, Invalid> {
        let mut matches = Vec::new();
        for given in self.matches {
            matches.push(PolicyMatch {
                selector: selector(given.selector)?,
                namespace_selector: selector(given.namespace_selector)?,
            });
        }
        Ok(Arc::new(engine::Policy {
            matches,
            when: self.when,
            variables: self.variables,
            rules: self.rules,
        }))
    }
}
