//! Objects as people name them: `Job`, `Deployment/web`, `Job/batch/nova-*`, `Deployment/web@management`.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatchPattern;

use crate::Key;

/// Only `*` is special. wildmatch insists on a wildcard for one character too, so it gets `/`,
/// which no name can contain.
type Glob = WildMatchPattern<'*', '/'>;

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn matches_wildcard(pattern: &str, name: &str) -> bool {
    Glob::new(pattern).matches(name)
}

/// Some objects of one kind. A `*` in the name stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// The kind, in any case.
    pub kind: String,
    /// None is any namespace.
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
    /// None is any cluster.
    pub cluster: Option<String>,
}

impl Pattern {
    /// Whether the object at `key` is one of them.
    pub fn matches(&self, key: &Key) -> bool {
        self.kind.eq_ignore_ascii_case(&key.kind.name)
            && self
                .namespace
                .as_deref()
                .is_none_or(|namespace| namespace == &*key.namespace)
            && self
                .cluster
                .as_deref()
                .is_none_or(|cluster| cluster == &*key.kind.cluster)
            && matches_wildcard(&self.name, &key.name)
    }
}

impl From<&Key> for Pattern {
    fn from(key: &Key) -> Self {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let (namespace, cluster) = (given(&key.namespace), given(&key.kind.cluster));
        Self {
            kind: key.kind.name.to_string(),
            namespace,
            name: key.name.to_string(),
            cluster,
        }
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, cluster) = text
            .rsplit_once('@')
            .map_or((text, None), |(path, cluster)| (path, Some(cluster.into())));
        let parts: Vec<_> = path.split('/').collect();
        let valid = parts
            .iter()
            .all(|part| !part.is_empty() && !part.contains(' '));
        let (kind, namespace, name) = match parts[..] {
            [kind] if valid => (kind, None, "*"),
            [kind, name] if valid => (kind, None, name),
            [kind, namespace, name] if valid => (kind, Some(namespace.into()), name),
            _ => {
                return Err(format!(
                    "`{text}` is not KIND, KIND/NAME or KIND/NAMESPACE/NAME"
                ));
            }
        };
        Ok(Self {
            kind: kind.into(),
            namespace,
            name: name.into(),
            cluster,
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/", self.kind)?;
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        f.write_str(&self.name)?;
        if let Some(cluster) = &self.cluster {
            write!(f, "@{cluster}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn each_part_narrows_it() {
        let key = Kind::new("batch/v1", "Job").key("ns", "nova-a-1");
        for (text, matches) in [
            ("job", true),
            ("Job/nova-*", true),
            ("Job/ns/*-a-*", true),
            ("Job/n*a*1", true),
            ("Job/nova", false),
            ("Job/nova-?-1", false),
            ("Job/other/*", false),
            ("Job/nova-a-1*1", false),
            ("Job@far", false),
        ] {
            assert_eq!(
                text.parse::<Pattern>().unwrap().matches(&key),
                matches,
                "{text}"
            );
        }
    }
}
