//! Asks the server what the caller may do.

use std::fmt;

use serde_json::{Value, json};
use trimtab_model::Refusal;

use crate::Clusters;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// One verb on one resource, in RBAC's terms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    /// Empty is the whole cluster.
    pub namespace: String,
    /// The API group.
    pub group: String,
    /// The plural, perhaps with a slash and a subresource.
    pub resource: String,
    /// Empty is every object.
    pub name: String,
    /// Such as `list` or `patch`.
    pub verb: &'static str,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !self.name.is_empty() {
            write!(f, " named {}", self.name)?;
        }
        if !self.group.is_empty() {
            write!(f, " of {}", self.group)?;
        }
        if !self.namespace.is_empty() {
            write!(f, " in {}", self.namespace)?;
        }
        Ok(())
    }
}

impl Clusters {
    /// Whether the caller has `right` in the host's own cluster. Anyone may ask that.
    pub async fn may(&self, right: &Right) -> Result<bool, Refusal> {
        let both = right.resource.split_once('/');
        let (resource, subresource) = both.unwrap_or((&right.resource, ""));
        let review = json!({"spec": {"resourceAttributes": {
            "namespace": right.namespace,
            "group": right.group,
            "resource": resource,
            "subresource": subresource,
            "name": right.name,
            "verb": right.verb,
        }}});
        let request = http::Request::post(REVIEWS)
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(review.to_string().into_bytes())
            .map_err(kube::core::request::Error::BuildRequest);
        let answer = self.own_connection().call(request).await?;
        let answer: Value = answer.text.parse().unwrap_or_default();
        Ok(answer["status"]["allowed"] == true)
    }
}
