//! Finds the kind that a user's word means, as kubectl does.

use serde_json::Value;
use trimtab_model::{Kind, text};

use crate::{Clusters, Error};

/// Whether `word` is the kind, a name or a short name of a resource, alone or before its group.
fn means(word: &str, kind: &Kind, resource: &Value) -> bool {
    let (name, rest) = word.split_once('.').unwrap_or((word, ""));
    let version = kind.api_version.rsplit('/').next().unwrap_or_default();
    let short = resource["shortNames"].as_array().into_iter().flatten();
    let mut names = short
        .chain([&resource["resource"], &resource["singularResource"]])
        .filter_map(Value::as_str);
    (rest.is_empty() || rest == kind.group() || rest == format!("{version}.{}", kind.group()))
        && (name.eq_ignore_ascii_case(&kind.name)
            || names.any(|own| own.eq_ignore_ascii_case(name)))
}

impl Clusters {
    /// The kind in the host's own cluster that `word` names, such as `deploy` or `jobs.batch`. It is
    /// discovered too.
    pub async fn resolve(&mut self, word: &str) -> Result<Kind, Error> {
        let own = self.own_connection().clone();
        let unknown = |cause: String| Error::Word {
            url: own.url.clone(),
            word: word.into(),
            cause,
        };
        let served = self.served().await;
        let served = served.map_err(|refusal| unknown(refusal.message))?;
        let mut found: Vec<_> = served
            .iter()
            .filter(|(kind, resource)| means(word, kind, resource))
            .collect();
        found.dedup_by_key(|(kind, _)| kind.group().to_owned());
        let kind = match &found[..] {
            [] => {
                let names = served.iter().map(|(kind, _)| &*kind.name);
                return Err(unknown(format!(
                    "it serves no such kind{}",
                    text::suggestion(word, names)
                )));
            }
            [(first, _), _, ..] if first.group().contains('.') => {
                let full = |(kind, _): &&(Kind, Value)| {
                    format!("{}.{}", kind.name.to_lowercase(), kind.group())
                };
                return Err(unknown(format!(
                    "write {}",
                    Vec::from_iter(found.iter().map(full)).join(" or ")
                )));
            }
            [(first, _), ..] => first.clone(),
        };
        self.discover([kind.clone()]).await?;
        Ok(kind)
    }

    /// The namespace of the host's own context or service account.
    pub fn default_namespace(&self) -> &str {
        &self.own_connection().default_namespace
    }
}
