//! Finds the kind that a user's word means, as kubectl does.

use serde_json::Value;
use trimtab_model::{Kind, text};

use crate::{Clusters, Error};

/// Before Kubernetes 1.30 there is only the second, which has the same form.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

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
        let own = self.connection(&Kind::new("v1", "")).clone();
        let unknown = |cause: String| Error::Word {
            url: own.url.clone(),
            word: word.into(),
            cause,
        };
        let mut served = Vec::new();
        for path in ["/api", "/apis"] {
            let request = http::Request::get(path)
                .header(http::header::ACCEPT, AGGREGATED)
                .body(Vec::new());
            let text = own
                .call(request.map_err(kube::core::request::Error::BuildRequest))
                .await;
            let list: Value = text
                .map_err(|refusal| unknown(refusal.message))?
                .text
                .parse()
                .unwrap_or_default();
            let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
            // Groups and versions come in the order that the server prefers.
            for group in items(&list["items"]) {
                let prefix = group["metadata"]["name"]
                    .as_str()
                    .map(|name| format!("{name}/"))
                    .unwrap_or_default();
                for version in items(&group["versions"]) {
                    let api_version = format!(
                        "{prefix}{}",
                        version["version"].as_str().unwrap_or_default()
                    );
                    served.extend(items(&version["resources"]).into_iter().filter_map(
                        |resource| {
                            Some((
                                Kind::new(&api_version, resource["responseKind"]["kind"].as_str()?),
                                resource,
                            ))
                        },
                    ));
                }
            }
        }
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
        &self.connection(&Kind::new("v1", "")).default_namespace
    }
}
