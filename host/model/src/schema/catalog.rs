//! Finds out about kinds: from the built-in table, from CRDs, or from a server.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use serde_json::Value;
use trimtab_conventions::object;

use super::builtin::BUILTIN;
use super::openapi::{self, Entry, Table, id};
use super::{Definition, ObjectShape, Scale, Schema, Shape, Structural, Types};
use crate::{Kind, text};

/// By [`id`]. Each decision asks for its kinds many times.
static BUILTIN_KINDS: LazyLock<BTreeMap<String, Arc<KindInfo>>> = LazyLock::new(|| {
    let mut kinds = BTreeMap::new();
    for (id, entry) in &BUILTIN.kinds {
        let info = KindInfo::from_entry(Origin::Builtin, entry, BUILTIN.types.clone());
        kinds.insert(id.clone(), Arc::new(info));
    }
    kinds
});

/// Where a kind is defined, which decides how the server stores its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In the server's code. It drops empty values and respells quantities.
    Builtin,
    /// In a CRD.
    Custom,
    /// Nowhere that the host can see. Its objects keep whatever namespace they name.
    Unknown,
}

/// What is known about one kind.
#[derive(Clone, Debug)]
pub struct KindInfo {
    /// Where it is defined.
    pub origin: Origin,
    /// Its name in URLs.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether it has a status subresource.
    pub status: bool,
    /// The shape of its objects.
    pub schema: Schema,
    /// The uid and generation of the CRD that it was read from, as [`crd_version`] gives them.
    pub crd_version: Option<String>,
}

/// What changes whenever a CustomResourceDefinition's spec does.
pub fn crd_version(crd: &Value) -> String {
    let metadata = &crd["metadata"];
    format!("{} {}", metadata["uid"], metadata["generation"])
}

impl KindInfo {
    /// Whether its CRD may have changed unnoticed. That is so if the host may read only the server's OpenAPI.
    pub fn may_be_outdated(&self) -> bool {
        self.origin == Origin::Custom && self.crd_version.is_none()
    }

    /// Whether its objects can have a status, in a subresource or in a field.
    pub fn can_have_status(&self) -> bool {
        self.status || self.schema.root().declared("status").is_some()
    }

    /// A kind with no definition. It is taken to have a status subresource.
    fn unknown(kind: &Kind) -> Self {
        let name = kind.name.to_lowercase();
        let plural = match name
            .strip_suffix('y')
            .filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']))
        {
            Some(stem) => format!("{stem}ies"),
            None if ["s", "x", "ch", "sh"].iter().any(|end| name.ends_with(end)) => {
                format!("{name}es")
            }
            None => format!("{name}s"),
        };
        Self {
            origin: Origin::Unknown,
            plural,
            namespaced: true,
            status: true,
            schema: custom_schema(&Value::Null, None),
            crd_version: None,
        }
    }

    fn from_entry(origin: Origin, entry: &Entry, types: Arc<Types>) -> Self {
        let schema = Schema {
            types,
            root: Shape::Ref(entry.root.clone()),
            definition: None,
        };
        Self {
            origin,
            plural: entry.plural.clone(),
            namespaced: entry.namespaced,
            status: entry.status,
            schema,
            crd_version: None,
        }
    }

    /// Whether new objects of `kind` get a `metadata.generation`.
    pub fn has_generation(&self, kind: &Kind) -> bool {
        self.origin != Origin::Builtin
            || match kind.group() {
                "apps" => &*kind.name != "ControllerRevision",
                "" => matches!(&*kind.name, "Pod" | "PodTemplate" | "ReplicationController"),
                "networking.k8s.io" => {
                    matches!(&*kind.name, "Ingress" | "IngressClass" | "NetworkPolicy")
                }
                "batch" | "policy" | "discovery.k8s.io" | "apiextensions.k8s.io" => true,
                "admissionregistration.k8s.io" | "flowcontrol.apiserver.k8s.io" => true,
                _ => false,
            }
    }

    /// The namespace that an object of this kind is in when `given` is named: none for a
    /// cluster-scoped kind, and `default` for a namespaced one that names none.
    pub fn namespace<'a>(&self, given: &'a str, default: &'a str) -> &'a str {
        match (self.namespaced, given) {
            (false, _) => "",
            (true, "") if self.origin != Origin::Unknown => default,
            (true, given) => given,
        }
    }
}

/// A copy of `types`, or an equal one that some kind holds already. Each module discovers its kinds
/// anew, and the types of the core group alone take most of a MiB.
fn shared(types: &Types) -> Arc<Types> {
    static HELD: Mutex<Vec<Weak<Types>>> = Mutex::new(Vec::new());
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    held.retain(|own| own.strong_count() > 0);
    let mut living = held.iter().filter_map(Weak::upgrade);
    if let Some(equal) = living.find(|own| **own == *types) {
        return equal;
    }
    let new = Arc::new(types.clone());
    held.push(Arc::downgrade(&new));
    new
}

fn custom_schema(schema: &Value, definition: Option<Definition>) -> Schema {
    let mut root = match openapi::shape(schema) {
        Shape::Object(root) => root,
        _ => Box::new(ObjectShape {
            rest: Some(Shape::Any),
            ..ObjectShape::default()
        }),
    };
    openapi::add_identity(&mut root);
    Schema {
        types: BUILTIN.types.clone(),
        root: Shape::Object(root),
        definition: definition.map(Arc::new),
    }
}

/// The kinds of one or more clusters. Those that were never added come from the built-in table.
#[derive(Clone, Debug, Default)]
pub struct Catalog(Arc<BTreeMap<Kind, Arc<KindInfo>>>);

impl Catalog {
    /// What is known about `kind`.
    pub fn get(&self, kind: &Kind) -> Arc<KindInfo> {
        let known = self.0.get(kind).or_else(|| BUILTIN_KINDS.get(&id(kind)));
        known.map_or_else(|| Arc::new(KindInfo::unknown(kind)), Arc::clone)
    }

    /// A number that no other catalog has while this one, or a clone of it, exists unchanged.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Why no server can have `kind`, if that is certain or a typo is plain.
    ///
    /// The group of a CRD always has a dot. Under a built-in apiVersion that has one, a later Kubernetes
    /// or a CRD may add kinds, so there only a near miss counts.
    pub fn why_impossible(&self, kind: &Kind) -> Option<String> {
        if self.get(kind).origin != Origin::Unknown {
            return None;
        }
        let builtin = BUILTIN.kinds.keys().filter_map(|id| id.split_once(' '));
        let custom = self.0.keys().map(|own| (&*own.api_version, &*own.name));
        let known = Vec::from_iter(builtin.chain(custom));
        let is_builtin = object::is_builtin_group(kind.group());

        let resembles = |name: &str| match is_builtin {
            true => text::is_near(name, &kind.name),
            false => name.eq_ignore_ascii_case(&kind.name),
        };
        let mut siblings = known.iter().filter(|(own, _)| **own == *kind.api_version);
        if let Some((_, name)) = siblings.find(|(_, name)| resembles(name)) {
            return Some(format!("there is no kind {kind}; did you mean `{name}`?"));
        }
        if kind.group().contains('.') {
            return None;
        }
        Some(match known.iter().find(|(_, name)| **name == *kind.name) {
            Some((api_version, _)) => {
                format!("there is no kind {kind}; did you mean `apiVersion: {api_version}`?")
            }
            None => format!("there is no kind {kind}"),
        })
    }

    /// The built-in kind that has the name `plural` in URLs.
    pub fn builtin_kind(api_version: &str, plural: &str) -> Option<Kind> {
        for (id, entry) in &BUILTIN.kinds {
            let (own_version, name) = id.split_once(' ')?;
            if own_version == api_version && entry.plural == plural {
                return Some(Kind::new(api_version, name));
            }
        }
        None
    }

    fn insert(&mut self, kind: Kind, info: KindInfo) {
        Arc::make_mut(&mut self.0).insert(kind, Arc::new(info));
    }

    /// Takes what `other` has learnt, over what this knew of the same kinds.
    pub fn extend(&mut self, other: &Self) {
        Arc::make_mut(&mut self.0).extend(
            other
                .0
                .iter()
                .map(|(kind, info)| (kind.clone(), info.clone())),
        );
    }

    /// Adds each served version of a CustomResourceDefinition.
    pub fn add_crd(&mut self, cluster: &str, crd: &Value) {
        let spec = &crd["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // `apiextensions.k8s.io/v1beta1` keeps unknown fields unless it is told not to.
        let is_beta = crd["apiVersion"] == "apiextensions.k8s.io/v1beta1";
        let prunes = !spec["preserveUnknownFields"].as_bool().unwrap_or(is_beta);
        for version in spec["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|version| version["served"] != false)
        {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            // `apiextensions.k8s.io/v1beta1` states these once for all versions.
            let either = |own: &'static str, shared: &'static str| {
                version.pointer(own).or(spec.pointer(shared))
            };
            let schema = either("/schema/openAPIV3Schema", "/validation/openAPIV3Schema");
            let scale = either("/subresources/scale", "/subresources/scale").and_then(Scale::read);
            let definition = schema.map(|schema| Definition {
                root: Structural::read(schema),
                prunes,
                scale,
            });
            let info = KindInfo {
                origin: Origin::Custom,
                plural: text(&spec["names"]["plural"]),
                namespaced: spec["scope"] != "Cluster",
                status: either("/subresources/status", "/subresources/status")
                    .is_some_and(Value::is_object),
                schema: custom_schema(schema.unwrap_or(&Value::Null), definition),
                crd_version: Some(crd_version(crd)),
            };
            self.insert(
                Kind::new(&api_version, &text(&spec["names"]["kind"])).in_cluster(cluster),
                info,
            );
        }
    }

    /// Forgets every version of the kind that a CustomResourceDefinition defines.
    pub fn remove_crd(&mut self, cluster: &str, crd: &Value) {
        let group = crd["spec"]["group"].as_str().unwrap_or_default();
        let name = crd["spec"]["names"]["kind"].as_str().unwrap_or_default();
        let is_defined = |kind: &Kind| &*kind.cluster == cluster && kind.is(group, name);
        Arc::make_mut(&mut self.0).retain(|kind, _| !is_defined(kind));
    }

    /// Adds a kind that a server serves, as `entry` says. Its shape comes from `table`, the server's
    /// OpenAPI for its group, if that has it.
    pub fn add_served(&mut self, kind: &Kind, entry: Entry, table: &Table) {
        let known = self.get(kind);
        let published = table.kinds.get(&id(kind));
        // Only a CRD's OpenAPI lacks the marks of Go structs, such as a default of `{}` for metadata.
        let from_code = |root: &Shape| matches!(root, Shape::Object(root) if root.defaults.contains_key("metadata"));
        let builtin = known.origin == Origin::Builtin
            || published
                .and_then(|published| table.types.get(&published.root))
                .is_some_and(from_code);
        let mut schema = known.schema.clone();
        if let Some(published) = published {
            let custom_schema = table
                .custom_schemas
                .get(&published.root)
                .filter(|_| !builtin);
            // The server does not publish the paths behind a scale subresource.
            let definition = custom_schema.map(|schema| Definition {
                root: Structural::read(schema),
                prunes: true,
                scale: None,
            });
            schema = Schema {
                types: shared(&table.types),
                root: Shape::Ref(published.root.clone()),
                definition: definition.map(Arc::new),
            };
        }
        let origin = if builtin {
            Origin::Builtin
        } else {
            Origin::Custom
        };
        let Entry {
            plural,
            namespaced,
            status,
            ..
        } = entry;
        self.insert(
            kind.clone(),
            KindInfo {
                origin,
                plural,
                namespaced,
                status,
                schema,
                crd_version: None,
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_types_are_held_once_and_only_while_a_kind_has_them() {
        let types = |shape| Types::from([("only in this test".to_owned(), shape)]);
        let first = shared(&types(Shape::String));
        assert!(Arc::ptr_eq(&first, &shared(&types(Shape::String))));
        assert_eq!(*shared(&types(Shape::Integer)), types(Shape::Integer));
        assert_eq!(Arc::strong_count(&first), 1);
    }
}
