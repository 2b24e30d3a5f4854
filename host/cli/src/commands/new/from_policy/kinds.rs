//! From the resources that a policy names to the kinds that a module matches.

use serde_json::Value;
use trimtab_admission::POD_SUBRESOURCES;
use trimtab_conventions::object::is_builtin_group;

use super::findings::Findings;
use super::source::{Source, list, text, texts};

/// The versions in which built-in resources are served, with the preferred one first.
const BUILTIN_VERSIONS: [&str; 2] = ["v2", "v1"];

/// Looks up a built-in resource by its apiVersion and its plural.
pub type Builtin<'a> = &'a dyn Fn(&str, &str) -> Option<Resource>;

pub struct Resource {
    pub kind: String,
    pub namespaced: bool,
}

/// A resource that the policy is about.
pub struct Target {
    pub group: String,
    pub plural: String,
    pub resource: Resource,
    /// All that are served, with the preferred one first.
    pub versions: Vec<String>,
}

impl Target {
    pub fn is(&self, group: &str, plural: &str) -> bool {
        self.group == group && self.plural == plural
    }

    /// The served versions that a resource rule names.
    pub fn versions_in(&self, rule: &Value) -> Vec<&str> {
        let served = self.versions.iter().map(String::as_str);
        served
            .filter(|version| has(&rule["apiVersions"], version))
            .collect()
    }
}

pub fn api_version(group: &str, version: &str) -> String {
    match group {
        "" => version.into(),
        _ => format!("{group}/{version}"),
    }
}

/// Whether a list of a resource rule has `wanted`, or the wildcard.
pub fn has(entries: &Value, wanted: &str) -> bool {
    list(entries)
        .iter()
        .any(|entry| entry == wanted || entry == "*")
}

/// The resources that the policy's `resourceRules` name, in their order.
pub fn targets(source: &Source<'_>, builtin: Builtin<'_>, findings: &mut Findings) -> Vec<Target> {
    let mut targets = Vec::<Target>::new();
    let rules = list(&source.spec()["matchConstraints"]["resourceRules"]);
    for (index, rule) in rules.iter().enumerate() {
        let path = format!("spec.matchConstraints.resourceRules[{index}]");
        let mut groups = texts(&rule["apiGroups"]);
        if groups.contains(&"*") {
            findings.refuse(
                &format!("{path}.apiGroups"),
                "`*` is a wildcard; name each group",
            );
            groups.clear();
        }

        let path = format!("{path}.resources");
        for name in texts(&rule["resources"]) {
            let plural = match main_resource(name) {
                Ok(plural) => plural,
                Err(cause) => {
                    findings.refuse(&path, &format!("`{name}` {cause}"));
                    continue;
                }
            };
            // A rule stands for each pair of its groups and resources, most of which do not exist.
            let found = groups
                .iter()
                .filter_map(|group| find(source, builtin, group, plural));
            let found = Vec::from_iter(found);
            if found.is_empty() && !groups.is_empty() {
                report_unknown(&groups, plural, &path, findings);
            }
            for target in found {
                if !targets.iter().any(|own| own.is(&target.group, plural)) {
                    targets.push(target);
                }
            }
        }
    }
    targets
}

fn main_resource(name: &str) -> Result<&str, &'static str> {
    if POD_SUBRESOURCES.contains(&name) {
        return Ok("pods");
    }
    if name.contains('*') {
        return Err("is a wildcard; name each resource");
    }
    if name.contains('/') {
        return Err("is a subresource that a module does not review");
    }
    Ok(name)
}

fn report_unknown(groups: &[&str], plural: &str, path: &str, findings: &mut Findings) {
    let is_request = plural == "bindings" || plural.ends_with("reviews");
    if !groups.iter().all(|group| is_builtin_group(group)) {
        // No guess would do: the plural does not tell `HelmRelease` from `Helmrelease`.
        findings.refuse(
            path,
            &format!("the kind of `{plural}` is unknown; give its CRD with --from too"),
        );
    } else if is_request {
        findings.refuse(
            path,
            &format!("`{plural}` are never stored, so a module does not review them"),
        );
    } else {
        findings.note(&format!(
            "`{plural}` is left out, since Kubernetes 1.34 does not serve it in the rule's groups"
        ));
    }
}

fn find(source: &Source<'_>, builtin: Builtin<'_>, group: &str, plural: &str) -> Option<Target> {
    let mut versions = Vec::new();
    let mut resource = None;
    for version in BUILTIN_VERSIONS {
        if let Some(found) = builtin(&api_version(group, version), plural) {
            versions.push(version.to_owned());
            resource = Some(found);
        }
    }

    if let Some(crd) = source
        .definitions(group)
        .find(|crd| crd["names"]["plural"] == plural)
    {
        let mut served = Vec::from_iter(list(&crd["versions"]));
        served.retain(|version| version["served"] != false);
        served.sort_by_key(|version| version["storage"] != true);
        versions.extend(
            served
                .iter()
                .map(|version| text(&version["name"]).to_owned()),
        );
        resource = Some(Resource {
            kind: text(&crd["names"]["kind"]).into(),
            namespaced: crd["scope"] != "Cluster",
        });
    }
    Some(Target {
        group: group.into(),
        plural: plural.into(),
        resource: resource?,
        versions,
    })
}
