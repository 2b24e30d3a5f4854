//! The short way to write an operator: say which children and which status an owner wants.

use serde::Serialize;
use serde_json::{Map, Value};
use trimtab_conventions::status::{self, Condition};

use crate::object::to_json;
use crate::{Action, ChildState, Context, Error, Kind, Object, Plan, Planner, Result, Status};

/// The children and the status that an owner wants. The host creates, updates and prunes the
/// children, and deletes them with their owner.
///
/// ```
/// use trimtab_sdk::prelude::*;
///
/// fn describe(_: &NoConfig) -> Result<Manifest> {
///     Ok(Manifest::operator(Kind::new("example.com/v1", "Site"), [Kind::new("v1", "ConfigMap")]))
/// }
///
/// fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
///     let site = cx.object();
///     let page = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": site.name()}});
///     let status = json!({"pages": cx.existing_children().len()});
///     Wanted::new().child(page).status(status).report_ready().plan(cx)
/// }
///
/// let mut cluster = trimtab_sdk::fake::Fake::new(describe, reconcile, json!({}));
/// let site = cluster.put(json!({"apiVersion": "example.com/v1", "kind": "Site", "metadata": {"name": "a"}}));
/// cluster.settle();
/// assert_eq!(cluster.object(&site)["status"]["pages"], 1);
/// assert!(cluster.object(&site).is("Ready"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    children: Vec<Child>,
    status: Option<Value>,
    conditions: Vec<Condition>,
    reports_ready: bool,
}

#[derive(Clone, Debug)]
enum Child {
    Manifest(Value),
    Action(Box<Action>),
}

impl Wanted {
    /// No children, and no status.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a child, as a whole manifest. Without a namespace it goes into its owner's. With the annotation
    /// `trimtab.dev/retain: "true"` it is [retained](Action::retain).
    pub fn child(mut self, manifest: impl Serialize) -> Self {
        self.children.push(Child::Manifest(to_json(manifest)));
        self
    }

    /// Adds a child as an [`Action::child`] or an [`Action::create_only_child`], with any of their options.
    pub fn child_action(mut self, write: Action) -> Self {
        self.children.push(Child::Action(Box::new(write)));
        self
    }

    /// Sets the fields of the status. Any other goes, apart from the conditions and `observedGeneration`.
    pub fn status(mut self, fields: impl Serialize) -> Self {
        self.status = Some(to_json(fields));
        self
    }

    /// Sets a condition.
    pub fn condition(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Keeps the condition `Ready`. It is true once each child is up to date and ready, and tells of a
    /// write that the server refuses.
    pub fn report_ready(mut self) -> Self {
        self.reports_ready = true;
        self
    }

    /// The plan that leads there.
    ///
    /// The status was worked out from the children as they were read. So it is written only when they
    /// need no write, and never speaks for a generation that they do not have.
    pub fn plan(self, cx: &Context) -> Result<Plan> {
        let owner = cx.object();
        let mut planner = Planner::default();
        let mut states = Vec::new();
        for child in &self.children {
            let write = match child {
                Child::Manifest(manifest) => child_write(manifest, owner)?,
                Child::Action(write) => Action::clone(write),
            };
            let state = cx.child_state(&write);
            let name = format!("{} {}", write.target.kind.kind, write.target.name);
            planner.add(write, &state);
            states.push((name, state));
        }
        planner.unwanted = Some(cx.unwanted_children(&planner.targets).len());

        let mut report = Vec::new();
        if self.reports_ready
            && let Some(refusal) = cx.refusal()
        {
            report = Status::of(cx).report(status::refused(refusal));
        }
        let reason = status::children_reason(self.children.len(), planner.pending());
        let plan = Plan::new(reason).with_all(planner.children(owner, report));
        if planner.pending() > 0 {
            return Ok(plan);
        }
        Ok(plan.with_all(self.write_status(cx, &planner, &states)?))
    }

    fn write_status(
        self,
        cx: &Context,
        planner: &Planner,
        states: &[(String, ChildState)],
    ) -> Result<Vec<Action>> {
        if self.status.is_none() && self.conditions.is_empty() && !self.reports_ready {
            return Ok(Vec::new());
        }
        let mut status = Status::of(cx);
        if let Some(fields) = self.status {
            let fields: Map<String, Value> = serde_json::from_value(fields)
                .map_err(|_| Error::new("the wanted status must be a map"))?;
            status.set_fields(fields);
        }
        if self.reports_ready {
            status.set_condition(status::ready(states, |child| cx.health(child)));
        }
        for condition in self.conditions {
            status.set_condition(condition);
        }

        let is_new_generation = *status.get("observedGeneration") != cx.object().generation();
        status.observe_generation();
        let write = status.write().filter(|write| !cx.changes(write).is_empty());
        Ok(planner.status(Vec::from_iter(write), is_new_generation))
    }
}

fn child_write(manifest: &Value, owner: &Object) -> Result<Action> {
    let metadata = &manifest["metadata"];
    let (Some(kind), Some(name)) = (Kind::of(manifest), metadata["name"].as_str()) else {
        return Err(Error::new(status::UNNAMED_CHILD));
    };
    let kind = kind.in_cluster(owner.kind().cluster.as_deref());
    let namespace = metadata["namespace"].as_str().filter(|own| !own.is_empty());
    let namespace = namespace.or(owner.namespace());
    Ok(Action::child(kind.named(namespace, name), manifest))
}

#[cfg(test)]
mod tests {
    use crate::fake::Fake;
    use crate::prelude::*;

    fn describe(_: &NoConfig) -> Result<Manifest> {
        Ok(Manifest::operator(
            Kind::new("x.dev/v1", "Site"),
            [Kind::new("v1", "ConfigMap")],
        ))
    }

    fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
        let target = |name| Kind::new("v1", "ConfigMap").named(Some("ns"), name);
        let body = json!({"data": cx.object()["spec"]});
        let wanted = Wanted::new().child_action(Action::create_only_child(target("once"), &body));
        Ok(wanted
            .report_ready()
            .plan(cx)?
            .with(Action::child(target("beside"), &body)))
    }

    #[test]
    fn a_child_can_have_options_or_stand_beside_the_wanted_ones() {
        let mut cluster = Fake::new(describe, reconcile, json!({}));
        let site = cluster.put(json!({"apiVersion": "x.dev/v1", "kind": "Site",
            "metadata": {"name": "a", "namespace": "ns"}, "spec": {"a": "1"}}));
        cluster.settle();
        assert!(cluster.object(&site).is("Ready"));
        cluster.patch(&site, json!({"spec": {"a": "2"}}));
        let writes = cluster.settle().join(", ");
        assert!(
            writes.contains("beside") && !writes.contains("once"),
            "{writes}"
        );
    }
}
