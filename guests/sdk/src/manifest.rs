//! What `describe` returns.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::export::wit::Verbs;
use crate::{Kind, Ref};

/// The config of a module that has none.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

/// Everything that a module touches. The host watches these kinds and refuses anything else.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub(crate) reconciles: Vec<Access>,
    pub(crate) access: Vec<Access>,
    pub(crate) resync: Option<Duration>,
    pub(crate) finalizer: Option<String>,
    pub(crate) fields: Vec<(Kind, Vec<String>)>,
    /// None for a module that leaves no children to the host.
    pub(crate) children: Option<Vec<Kind>>,
    pub(crate) children_in_other_namespaces: bool,
    pub(crate) prune_unselected: bool,
    pub(crate) mutates: bool,
    pub(crate) defines: Vec<Kind>,
    pub(crate) optional: Vec<Kind>,
    pub(crate) expected_fields: Vec<ExpectedField>,
    pub(crate) reports_ready: bool,
    pub(crate) reports_violations: bool,
    pub(crate) crds: Vec<Value>,
    pub(crate) history: History,
    pub(crate) policy: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct History {
    kinds: Vec<Kind>,
    fields: Vec<String>,
    outlive: Vec<Kind>,
}

/// A field that a module reads, and that at least one of `kinds` should have.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ExpectedField {
    kinds: Vec<Kind>,
    path: Vec<String>,
    place: String,
}

impl Manifest {
    /// A manifest that touches nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The manifest of an operator that keeps children of these kinds for each `owner`: see [`crate::Wanted`].
    pub fn operator(owner: Kind, children: impl IntoIterator<Item = Kind>) -> Self {
        Self::new()
            .reconciles(Access::to(owner).patch().status())
            .children(children)
    }

    /// Has `reconcile` called for each of these objects.
    pub fn reconciles(mut self, access: Access) -> Self {
        self.reconciles.push(access);
        self
    }

    /// Adds other objects that the module reads or writes.
    pub fn uses(mut self, access: impl IntoIterator<Item = Access>) -> Self {
        self.access.extend(access);
        self
    }

    /// Has the host keep children of these kinds: see [`crate::Action::child`]. The module may apply, patch
    /// and delete them. A child outside its owner's namespace also needs [`Access::patch`] on the owner,
    /// for the host's finalizer.
    pub fn children(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        let children = self.children.get_or_insert_default();
        for kind in kinds {
            self.access
                .push(Access::to(kind.clone()).apply().patch().delete());
            children.push(kind);
        }
        self
    }

    /// Lets a child be in a namespace other than its owner's. A cluster-scoped one needs no such word.
    pub fn children_in_other_namespaces(self) -> Self {
        Self {
            children_in_other_namespaces: true,
            ..self
        }
    }

    /// Has `reconcile` called with [`crate::Standing::Unselected`] for an owner that has children and has left
    /// the selector, so that it can prune them. It needs [`Access::patch`] on the owner, for the host's finalizer.
    pub fn prune_unselected(self) -> Self {
        Self {
            prune_unselected: true,
            ..self
        }
    }

    /// Says that the module [mutates](crate::Action::mutate) the objects that it reconciles. It needs
    /// [`Access::patch`] on them, and must not also apply to them.
    pub fn mutates(self) -> Self {
        Self {
            mutates: true,
            ..self
        }
    }

    /// Says that the module may install the CRDs of these kinds, so the host starts it without them. It must
    /// be able to read CustomResourceDefinitions. Until a kind's CRD is established, it has no objects.
    pub fn defines(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.defines.extend(kinds);
        self
    }

    /// The module also runs on a server that lacks these kinds. [`crate::Context::serves`] tells whether it has one.
    pub fn optional(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.optional.extend(kinds);
        self
    }

    /// The condition `Ready` of each reconciled object is the module's, so the host sets it to `False` while a
    /// decision keeps failing. The host can mostly tell that without being told, once the condition is there.
    pub fn reports_ready(self) -> Self {
        Self {
            reports_ready: true,
            ..self
        }
    }

    /// Has the host warn if the schema of none of `kinds` has the field at `path`, in which `*` is any item.
    /// The warning starts with `place`, which says where the config names the field.
    pub fn expects_field(mut self, kinds: Vec<Kind>, path: Vec<String>, place: &str) -> Self {
        let place = place.into();
        self.expected_fields
            .push(ExpectedField { kinds, path, place });
        self
    }

    /// Carries a CustomResourceDefinition: a [`crate::Crd`], or any other type that serializes to one.
    /// `trimtab manifests` prints it, and the offline commands know its kind with no file.
    pub fn carries(mut self, crd: impl Serialize) -> Self {
        self.crds.push(crate::object::to_json(crd));
        self
    }

    /// Tells `trimtab check` that an edited owner's objects of these kinds are not meant to equal a new
    /// owner's, as with run-once work. The reconciled kind stands for its status.
    pub fn depends_on_history(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.history.kinds.extend(kinds);
        self
    }

    /// Tells `trimtab check` that the module may leave things as they are, for some values of the owner's field
    /// at this JSON pointer, such as `/spec/paused`.
    pub fn rests_by(mut self, pointer: &str) -> Self {
        self.history.fields.push(pointer.into());
        self
    }

    /// Tells `trimtab check` that objects of these kinds are meant to stay once they are no longer wanted, or their
    /// owner goes.
    pub fn leaves_behind(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.history.outlive.extend(kinds);
        self
    }

    /// Says that the module's plans may have [violations](crate::Plan::violates). The host then gets the
    /// right to write policy reports.
    ///
    /// ```
    /// # use trimtab_sdk::prelude::*;
    /// fn describe(_: &NoConfig) -> Result<Manifest> {
    ///     Ok(Manifest::new().reconciles(Access::to(Kind::new("v1", "Pod"))).reports_violations())
    /// }
    ///
    /// fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    ///     Ok(match cx.object().label("team") {
    ///         Some(_) => Plan::new("it has a team"),
    ///         None => Plan::new("it has no team").violates("team", "add the label `team`"),
    ///     })
    /// }
    ///
    /// let mut cluster = trimtab_sdk::fake::Fake::new(describe, reconcile, json!({}));
    /// let pod = cluster.put(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}));
    /// assert_eq!(cluster.decide(&pod).unwrap().plan.violations[0].rule, "team");
    /// ```
    pub fn reports_violations(self) -> Self {
        Self {
            reports_violations: true,
            ..self
        }
    }

    /// Gives the module's rules as CEL, so that the API server can enforce them. The bundled `rules` does.
    #[doc(hidden)]
    pub fn policy(self, policy: Value) -> Self {
        Self {
            policy: Some(policy),
            ..self
        }
    }

    /// Shows the module only the metadata of objects of `kind`, and these fields, such as `spec.replicas`.
    /// Most of a decision's time goes to parsing, so this makes one on a large object faster.
    ///
    /// ```
    /// # use trimtab_sdk::prelude::*;
    /// fn describe(_: &NoConfig) -> Result<Manifest> {
    ///     let kind = Kind::new("apps/v1", "Deployment");
    ///     Ok(Manifest::new().reconciles(Access::to(kind.clone())).fields(kind, &["spec.replicas"]))
    /// }
    ///
    /// let mut cluster = trimtab_sdk::fake::Fake::new(describe, |cx, _| Ok(Plan::new(cx.object()["spec"].to_string())), json!({}));
    /// let spec = json!({"replicas": 2, "paused": true});
    /// let web = cluster.put(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}));
    /// assert_eq!(cluster.reason(&web), r#"{"replicas":2}"#);
    /// ```
    pub fn fields(mut self, kind: Kind, paths: &[&str]) -> Self {
        self.fields
            .push((kind, paths.iter().map(|path| (*path).into()).collect()));
        self
    }

    /// Decides again this long after each decision, even if nothing changed.
    pub fn resync(self, period: Duration) -> Self {
        Self {
            resync: Some(period),
            ..self
        }
    }

    /// Keeps reconciling objects that carry this finalizer while they are being deleted or have left
    /// the selector. See [`crate::Action::add_finalizer`], which needs [`Access::patch`].
    pub fn finalizer(self, name: &str) -> Self {
        Self {
            finalizer: Some(name.into()),
            ..self
        }
    }
}

/// Some objects, which the module may read, and the writes that it may make to them.
#[derive(Clone, Debug)]
pub struct Access {
    pub(crate) kind: Kind,
    pub(crate) namespaces: Vec<String>,
    pub(crate) names: Vec<String>,
    pub(crate) selector: Option<String>,
    pub(crate) verbs: Verbs,
    pub(crate) pod_templates: bool,
}

impl Access {
    /// Reading every object of `kind`.
    pub fn to(kind: Kind) -> Self {
        Self {
            kind,
            namespaces: Vec::new(),
            names: Vec::new(),
            selector: None,
            verbs: Verbs::READ,
            pod_templates: false,
        }
    }

    /// Reading one object.
    pub fn to_one(target: &Ref) -> Self {
        Self {
            namespaces: Vec::from_iter(target.namespace.clone()),
            names: vec![target.name.clone()],
            ..Self::to(target.kind.clone())
        }
    }

    /// Only in this namespace, and in others added likewise.
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.namespaces.push(namespace.into());
        self
    }

    /// Only the object with this name, and others added likewise.
    pub fn named(mut self, name: &str) -> Self {
        self.names.push(name.into());
        self
    }

    /// Only objects that match a label selector such as `app=web`.
    pub fn matching(self, selector: &str) -> Self {
        Self {
            selector: Some(selector.into()),
            ..self
        }
    }

    /// For the Pods that the module reconciles: it is also shown each workload's Pod template as a Pod.
    /// The host takes only the violations of that, and reports each on the topmost object.
    pub fn pod_templates(self) -> Self {
        Self {
            pod_templates: true,
            ..self
        }
    }

    fn allow(self, verb: Verbs) -> Self {
        Self {
            verbs: self.verbs | verb,
            ..self
        }
    }

    /// Also creating them.
    pub fn create(self) -> Self {
        self.allow(Verbs::CREATE)
    }

    /// Also applying them.
    pub fn apply(self) -> Self {
        self.allow(Verbs::APPLY)
    }

    /// Also patching them, and applying to the one that is being reconciled.
    pub fn patch(self) -> Self {
        self.allow(Verbs::PATCH)
    }

    /// Also deleting them.
    pub fn delete(self) -> Self {
        self.allow(Verbs::DELETE)
    }

    /// Also writing their status.
    pub fn status(self) -> Self {
        self.allow(Verbs::STATUS)
    }
}
