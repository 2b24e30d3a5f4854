//! Goes through every kind that the host's own cluster serves.

use std::collections::BTreeSet;

use kube::core::params::ListParams;
use kube::core::request::{self, Request};
use serde_json::Value;
use trimtab_model::{Kind, Object, Refusal};

use crate::Clusters;
use crate::send::prefix;

/// Before Kubernetes 1.30 there is only the second, which has the same form.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
const PAGE: u32 = 500;

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Clusters {
    /// Each kind with its entry in discovery, in the order of groups and versions that the server prefers.
    pub(crate) async fn served(&self) -> Result<Vec<(Kind, Value)>, Refusal> {
        let mut served = Vec::new();
        for path in ["/api", "/apis"] {
            let request = http::Request::get(path)
                .header(http::header::ACCEPT, AGGREGATED)
                .body(Vec::new())
                .map_err(request::Error::BuildRequest);
            let answer = self.own_connection().call(request).await?;
            let list: Value = answer.text.parse().unwrap_or_default();
            for group in items(&list["items"]) {
                for version in items(&group["versions"]) {
                    let parts = [&group["metadata"]["name"], &version["version"]];
                    let parts = parts.into_iter().filter_map(Value::as_str);
                    let api_version = Vec::from_iter(parts).join("/");
                    for resource in items(&version["resources"]) {
                        if let Some(name) = resource["responseKind"]["kind"].as_str() {
                            served.push((Kind::new(&api_version, name), resource.clone()));
                        }
                    }
                }
            }
        }
        Ok(served)
    }

    /// The metadata of each object with a finalizer, in `namespace` or with an empty one anywhere. It also gives
    /// the kinds that could not be listed.
    pub async fn objects_with_finalizers(
        &self,
        namespace: &str,
    ) -> Result<(Vec<Object>, Vec<(Kind, Refusal)>), Refusal> {
        let mut seen = BTreeSet::new();
        let mut objects = Vec::new();
        let mut unlisted = Vec::new();
        for (kind, resource) in self.served().await? {
            let has = |verb: &str| items(&resource["verbs"]).contains(&verb.into());
            let is_there = namespace.is_empty() || resource["scope"] == "Namespaced";
            // Events are many, and no module's owners.
            if !has("list") || !has("patch") || !is_there || &*kind.name == "Event" {
                continue;
            }
            if !seen.insert((kind.group().to_owned(), kind.name.clone())) {
                continue;
            }
            let plural = resource["resource"].as_str().unwrap_or_default();
            let path = match namespace {
                "" => format!("{}/{plural}", prefix(&kind)),
                _ => format!("{}/namespaces/{namespace}/{plural}", prefix(&kind)),
            };
            match self.list_with_finalizers(&kind, &Request::new(path)).await {
                Ok(found) => objects.extend(found),
                Err(refusal) => unlisted.push((kind, refusal)),
            }
        }
        Ok((objects, unlisted))
    }

    async fn list_with_finalizers(
        &self,
        kind: &Kind,
        collection: &Request,
    ) -> Result<Vec<Object>, Refusal> {
        let reader = self.reader(kind);
        let mut params = ListParams::default().limit(PAGE);
        let mut found = Vec::new();
        loop {
            let request = collection.list_metadata(&params);
            let answer = self.connection(kind).call(request).await?;
            let page: Value = answer.text.parse().unwrap_or_default();
            for item in items(&page["items"]) {
                if !items(&item["metadata"]["finalizers"]).is_empty() {
                    found.extend(reader.plain.read(&item.to_string()));
                }
            }
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(found),
                Some(token) => params.continue_token = Some(token.into()),
            }
        }
    }
}
