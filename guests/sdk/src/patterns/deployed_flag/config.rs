//! The config, and the manifest that follows from it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::patterns::RESYNC_PERIOD;
use crate::prelude::*;
use crate::{path, template};

/// Where an object names its work, and the Job that does one step.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The kind to reconcile.
    pub owner: Kind,
    /// The path of the owner's list of lane names, such as `spec.nodeSets`.
    pub lanes: String,
    /// The path of the owner's list of steps. If it has any, they are every lane's steps.
    pub steps: Option<String>,
    /// The object that each lane is named after. A missing one is waited for.
    pub lane_resource: Option<LaneResource>,
    /// The object that each step is named after. A step whose object is missing is reported, and its lane waits.
    pub step_resource: Option<StepResource>,
    /// Steps that run once for all lanes. The first lane to reach one runs it, and the others wait for it.
    #[serde(default)]
    pub shared_steps: Vec<String>,
    /// Gives each step a condition.
    pub step_conditions: Option<StepConditions>,
    /// The value of `${image}`.
    pub image: String,
    /// A Job's `metadata` and `spec`. `${image}`, `${lane}`, `${step}`, `${spec.a.b}` and `${metadata.name}`
    /// are filled in, and so is `${lanes}`: the lanes that the Job is for, with commas between.
    /// `backoffLimit` is 0 and `restartPolicy` is Never unless it says otherwise.
    pub job: Value,
    /// The status field of the flag.
    #[serde(default = "flag_field")]
    pub flag_field: String,
    /// The status field that holds the run. If the CRD would drop it, or this is empty, an annotation does.
    #[serde(default = "run_field")]
    pub run_field: String,
    /// The annotation that marks the start and the finish.
    #[serde(default = "mark_annotation")]
    pub mark_annotation: String,
    /// The type of the condition to write.
    #[serde(default = "condition_type")]
    pub condition_type: String,
    /// The reasons of a `False` condition with which another operator ends an object for good.
    #[serde(default = "ended_reasons")]
    pub ended_reasons: Vec<String>,
}

fn ended_reasons() -> Vec<String> {
    vec!["BackoffLimitExceeded".into()]
}

fn flag_field() -> String {
    "deployed".into()
}

fn run_field() -> String {
    "run".into()
}

fn mark_annotation() -> String {
    "trimtab.dev/run".into()
}

fn condition_type() -> String {
    "Ready".into()
}

/// The kind of object that a lane is named after, in the owner's namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct LaneResource {
    /// The `apiVersion` of those objects.
    pub api_version: String,
    /// The `kind` of those objects.
    pub kind: String,
    /// The path of its list of steps, such as `spec.services`.
    pub steps: String,
}

/// The kind of object that a step is named after, in the owner's namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct StepResource {
    /// The `apiVersion` of those objects.
    pub api_version: String,
    /// The `kind` of those objects.
    pub kind: String,
    /// The path of a field that is true if the step runs once for all lanes, such as `spec.deployOnAllNodeSets`.
    pub shared: Option<String>,
}

/// How the steps' conditions are named, and where they are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct StepConditions {
    /// Their type. `${step}` is the step in UpperCamelCase, as in `Service${step}DeploymentReady`.
    #[serde(rename = "type")]
    pub kind: String,
    /// A status field that maps each lane to its conditions, such as `nodeSetConditions`. Without it they
    /// are in `status.conditions`, each for all lanes.
    pub field: Option<String>,
}

impl Config {
    pub(super) fn kind(&self, api_version: &str, kind: &str) -> Kind {
        Kind::new(api_version, kind).in_cluster(self.owner.cluster.as_deref())
    }

    pub(super) fn job_kind(&self) -> Kind {
        self.kind("batch/v1", "Job")
    }

    pub(super) fn not_ready(&self, reason: &str, message: impl Into<String>) -> Condition {
        Condition::new(&self.condition_type, false, reason, message)
    }
}

/// It annotates the owners and writes their status, creates and releases Jobs, and reads the objects of
/// lanes and steps.
pub fn describe(config: &Config) -> Result<Manifest> {
    check_paths(config)?;
    check_step_conditions(config)?;
    check_job(&config.job)?;

    let owners = Access::to(config.owner.clone()).patch().status();
    let mut uses = vec![Access::to(config.job_kind()).create().patch()];
    if let Some(lanes) = &config.lane_resource {
        uses.push(Access::to(config.kind(&lanes.api_version, &lanes.kind)));
    }
    if let Some(steps) = &config.step_resource {
        uses.push(Access::to(config.kind(&steps.api_version, &steps.kind)));
    }
    Ok(Manifest::new()
        .reconciles(owners)
        .uses(uses)
        .depends_on_history([config.owner.clone(), config.job_kind()])
        .resync(RESYNC_PERIOD))
}

fn check_paths(config: &Config) -> Result<()> {
    if config.steps.is_none() && config.lane_resource.is_none() {
        return Err(Error::new(
            "give `steps` or `laneResource`, or no lane would have any steps",
        ));
    }

    path::parse(&config.lanes)?;
    if let Some(steps) = &config.steps {
        path::parse(steps)?;
    }
    if let Some(resource) = &config.lane_resource {
        path::parse(&resource.steps)?;
    }
    if let Some(resource) = &config.step_resource
        && let Some(shared) = &resource.shared
    {
        path::parse(shared)?;
    }
    Ok(())
}

fn check_step_conditions(config: &Config) -> Result<()> {
    let Some(StepConditions { kind, field }) = &config.step_conditions else {
        return Ok(());
    };
    if !kind.contains("${step}") {
        return Err(Error::new("stepConditions.type must hold `${step}`"));
    }

    let taken = [
        "conditions",
        "observedGeneration",
        &config.flag_field,
        &config.run_field,
    ];
    if let Some(field) = field.as_deref()
        && taken.contains(&field)
    {
        return Err(Error::new(format!(
            "stepConditions.field cannot be `{field}`, which holds something else"
        )));
    }
    Ok(())
}

fn check_job(job: &Value) -> Result<()> {
    let has_pod_spec = job["spec"]["template"]["spec"].is_object();
    let has_maps = ["/metadata", "/metadata/labels", "/metadata/annotations"]
        .iter()
        .all(|pointer| job.pointer(pointer).is_none_or(Value::is_object));
    if !has_pod_spec || !has_maps {
        return Err(Error::new(
            "job: it needs a spec.template.spec, and its metadata, labels and annotations must be maps",
        ));
    }

    template::check(job, &["image", "lane", "lanes", "step"])
        .map_err(|error| Error::new(format!("job: {error}")))
}
