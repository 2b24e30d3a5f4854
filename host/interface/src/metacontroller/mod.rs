//! Does for a Metacontroller hook what Metacontroller would: gathers its request, and carries out its response.

mod children;
mod config;
mod controller;
mod error;
mod origin;
mod request;
mod response;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde_json::{Value, json};
use trimtab_engine::{Action, Fault, Input, Manifest, Plan, Standing, View};

use self::children::Observed;
use self::config::Config;
use self::controller::{ControllerKind, Hook};
pub use self::error::{Error, ResponseError};
use self::request::Groups;
use self::response::{RelatedRule, Response};
use crate::json::action::set_finalizer;
use crate::manifest::Info;
use crate::status::{Place, Status};
use crate::wanted::{Children, write_children, write_status};

/// A parent has one of these while the garbage collector sets its children free, or deletes them.
const COLLECTOR_FINALIZERS: [&str; 2] = ["orphan", "foregroundDeletion"];

/// A hook's module, for the length of one decision.
pub trait Webhook {
    /// Calls the hook at `path`, and gives its response.
    fn post(&mut self, path: &str, request: &Value) -> Result<Value, Fault>;

    /// What the decision reads through, between two calls.
    fn view(&mut self) -> &mut View;
}

/// One controller's config, read once for all its decisions.
pub struct Adapter {
    config: Config,
}

impl Adapter {
    /// What the host says of every hook, since a hook cannot describe itself.
    pub fn info() -> Info {
        Info {
            name: "metacontroller-hook".into(),
            version: "0.0.0".into(),
            description: "A hook that was written for Metacontroller".into(),
            config_schema: config::schema(),
        }
    }

    /// Reads a module's config, and refuses a key that the host would not honour.
    pub fn new(config: &str) -> Result<Self, Error> {
        Config::read(config).map(|config| Self { config })
    }

    /// The manifest, for the module that writes under the name `module`.
    pub fn manifest(&self, module: &str) -> Result<Manifest, Error> {
        let config = &self.config;
        let mut manifest = config.manifest()?.with_access_to_children().check(module)?;
        for rule in config.parents().filter(|rule| rule.ignore_status_changes) {
            let kind = config.kind(&rule.resource)?;
            manifest.ignores_status_of.insert(kind);
        }
        Ok(manifest)
    }

    /// Makes one decision. It calls the customize hook and then sync or finalize, each at most once.
    pub fn plan(&self, input: &Input, webhook: &mut dyn Webhook) -> Result<Plan, Fault> {
        plan(&self.config, input, webhook)
    }
}

fn plan(config: &Config, input: &Input, webhook: &mut dyn Webhook) -> Result<Plan, Fault> {
    let hooks = &config.controller.spec.hooks;
    let parent = &input.object;
    let finalizer = config.finalizer();
    let is_held = parent.finalizers().any(|name| name == finalizer);
    let is_wanted = input.standing == Standing::Active && is_selected(config, input);

    let hook = match &hooks.finalize {
        _ if is_wanted => &hooks.sync,
        Some(finalize) if is_held => finalize,
        _ => return Ok(idle("its annotations do not match")),
    };
    // The finalizer goes on before any child is made. One that no hook would take off is dropped.
    if is_wanted && is_held != hooks.finalize.is_some() {
        let mut plan = idle(if is_held {
            "it needs no finalizer"
        } else {
            "it needs the finalizer"
        });
        plan.actions
            .push(set_finalizer(parent, &finalizer, !is_held));
        return Ok(plan);
    }

    let is_collectors = |name| COLLECTOR_FINALIZERS.contains(&name);
    if parent.is_deleting() && parent.finalizers().any(is_collectors) {
        return Ok(idle("the garbage collector sees to its children first"));
    }

    let observed = children::observe(config, parent, webhook.view())?;
    let request = gather(config, hook, input, &observed, webhook, !is_wanted)?;
    let name = if is_wanted { "sync" } else { "finalize" };
    let response = webhook.post(&hook.path(), &request)?;
    let mut response = Response::read(config.controller.kind, hook, response)
        .map_err(|cause| Error::Response(name, cause))?;
    let view = webhook.view();

    let mut plan = Plan {
        requeue: response
            .resync_after_seconds
            .filter(|seconds| *seconds > 0.0)
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        ..Plan::default()
    };
    let wanted = response.children.take().unwrap_or_default();
    let mut children = children::compare(config, parent, &observed, wanted, view)?;
    if !is_wanted {
        children::remove_unwanted(&mut children, &observed, parent);
    }
    write_children(&mut children, Vec::new(), &mut plan, view)?;
    if children.pending() > 0 {
        return Ok(plan);
    }

    let is_finalized = !is_wanted && response.finalized == Some(true);
    update_parent(config, input, response, &children, &mut plan, view)?;
    if is_finalized {
        plan.actions.push(set_finalizer(parent, &finalizer, false));
    }
    Ok(plan)
}

fn idle(reason: &str) -> Plan {
    Plan {
        reason: reason.into(),
        ..Plan::default()
    }
}

fn is_selected(config: &Config, input: &Input) -> bool {
    let object = input.object.value();
    config.parents().any(|rule| {
        config
            .kind(&rule.resource)
            .is_ok_and(|kind| kind == input.object.key().kind)
            && rule.matches(&object)
    })
}

/// The request for `hook`.
fn gather(
    config: &Config,
    hook: &Hook,
    input: &Input,
    observed: &Observed,
    webhook: &mut dyn Webhook,
    is_finalizing: bool,
) -> Result<Value, Fault> {
    let parent = input.object.value();
    let controller = &config.as_written;

    let mut children = Groups::new(&input.object, hook);
    children.add_children(config, observed)?;
    let mut related = Groups::new(&input.object, hook);
    if let Some(customize) = &config.controller.spec.hooks.customize {
        let request = json!({"controller": controller, "parent": parent});
        let response = webhook.post(&customize.path(), &request)?;
        let rules = RelatedRule::read_all(customize, response)
            .map_err(|cause| Error::Response("customize", cause))?;
        for rule in &rules {
            related.add_related(config, customize, rule, webhook.view())?;
        }
    }

    let (parent_key, children_key) = match config.controller.kind {
        ControllerKind::CompositeController => ("parent", "children"),
        ControllerKind::DecoratorController => ("object", "attachments"),
    };
    Ok(json!({
        "controller": controller,
        parent_key: parent,
        children_key: children.groups,
        "related": related.groups,
        "finalizing": is_finalizing,
    }))
}

/// Writes the status, and a decorator's labels and annotations.
fn update_parent(
    config: &Config,
    input: &Input,
    response: Response,
    children: &Children,
    plan: &mut Plan,
    view: &mut View,
) -> Result<(), Fault> {
    let place = if view.kind_info().status {
        Place::Subresource
    } else {
        Place::Field
    };
    let mut status = Status::at(input, place);
    if config.controller.kind == ControllerKind::CompositeController {
        status.replace(response.status.unwrap_or_default());
        return write_status(children, status, plan, view);
    }

    if let Some(fields) = response.status {
        status.replace(fields);
        plan.actions.push(status.write());
    }
    for (field, values) in [
        ("labels", response.labels),
        ("annotations", response.annotations),
    ] {
        if let Some(values) = values {
            plan.actions.push(Action::guarded_patch(
                &input.object,
                json!({"metadata": {field: values}}),
            ));
        }
    }
    Ok(())
}
