//! Finds what modules' finalizers hold up, and takes those off, with no host running.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use trimtab_api::{NamespacedReconcileModule, ReconcileModule, Status};
use trimtab_conventions::marks::{CHILDREN, module_label};
use trimtab_engine::{Watch, split_module_name};
use trimtab_kube::{Clusters, Error};
use trimtab_model::{Guard, Key, Kind, Object, Propagation, Request, Verb};

use crate::MANAGER;
use crate::finalizers::{self, Finalizers};
use crate::module_state::name_of;

/// What has become of a module.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// Its resource is being deleted, and waits for all that it holds.
    Deleted,
    /// Its resource stays. Only the objects that are being deleted wait for it.
    Present,
    /// It has no resource: that has gone, or the module runs under `run -m`.
    Absent,
    /// The caller may not list its resource. Only the objects that are being deleted count.
    Unknown,
}

/// What one module holds.
pub struct Holding {
    /// The name that it runs under.
    pub module: String,
    /// What has become of it.
    pub state: State,
    /// Each object, with the module's finalizers and record of mutations on it.
    pub objects: Vec<(Object, Vec<String>)>,
    /// Its resource, if that waits for nothing but these objects.
    resource: Option<Object>,
}

/// All that is held.
#[derive(Default)]
pub struct Survey {
    /// The modules that hold anything, or whose own deletion waits.
    pub holdings: Vec<Holding>,
    /// Sentences on what the survey should have been able to read, and could not.
    pub failures: Vec<String>,
    /// Whether it has left out some kinds, as those that a team may not list.
    pub is_partial: bool,
}

/// A module's resource, and the finalizers that its status records.
struct Record {
    resource: Object,
    finalizers: Option<Finalizers>,
}

impl Record {
    fn of(resource: Object) -> Self {
        let recorded = Status::of(&resource.value()).finalizer;
        // A team can write its module's status, and must not direct the caller's rights elsewhere by that.
        let own = |recorded| Finalizers::from_status(recorded).within(&resource.key().namespace);
        Self {
            finalizers: recorded.map(own),
            resource,
        }
    }

    /// Whether the module stays, and takes `finalizer` off `object` itself.
    fn answers_for(&self, object: &Object, finalizer: &str) -> bool {
        let mut finalizers = self.finalizers.iter();
        !self.resource.is_deleting() && finalizers.any(|own| own.covers(object, finalizer))
    }
}

/// Looks in `namespace`, or with an empty one in the whole cluster.
pub async fn survey(clusters: &mut Clusters, namespace: &str) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut records = Vec::new();
    let mut knows_cluster_modules = true;
    for (kind, place) in [
        (ReconcileModule::kind(), ""),
        (NamespacedReconcileModule::kind(), namespace),
    ] {
        if !clusters.is_served(&kind).await? {
            continue;
        }
        clusters.discover([kind.clone()]).await?;
        match clusters.list(&Watch::all(kind, place)).await {
            Ok(resources) => records.extend(resources.into_iter().map(Record::of)),
            Err(Error::List { cause, .. }) if place != namespace && cause.is_unauthorized() => {
                knows_cluster_modules = false;
                survey.is_partial = true;
            }
            Err(error) if namespace.is_empty() => bail!("{error}; -n keeps to one namespace"),
            Err(error) => return Err(error.into()),
        }
    }

    for record in &records {
        match holding_of(record, &records, clusters, namespace).await {
            Ok(holding) => survey.holdings.extend(holding),
            Err(error) => {
                let module = name_of(&record.resource);
                survey.failures.push(format!("{module}: {error:#}"));
            }
        }
    }

    let (objects, unlisted) = clusters.objects_with_finalizers(namespace).await?;
    let labels = records
        .iter()
        .map(|own| module_label(&name_of(&own.resource)));
    let mut absent = of_absent_modules(objects, &labels.collect());
    for holding in &mut absent {
        if !knows_cluster_modules && split_module_name(&holding.module).0.is_empty() {
            holding.state = State::Unknown;
            holding.objects.retain(|(object, _)| object.is_deleting());
        }
    }
    absent.retain(|holding| !holding.objects.is_empty());
    survey.holdings.extend(absent);
    for (kind, cause) in unlisted {
        survey.is_partial = true;
        if !cause.is_unauthorized() {
            tracing::warn!(
                "{kind} is not searched for the finalizers of modules that have gone: {cause}"
            );
        }
    }
    Ok(survey)
}

async fn holding_of(
    record: &Record,
    all: &[Record],
    clusters: &Clusters,
    namespace: &str,
) -> Result<Option<Holding>> {
    let resource = &record.resource;
    let is_deleted = resource.is_deleting();
    let mut finalizers = record.finalizers.clone().map(|own| own.within(namespace));
    if !is_deleted {
        finalizers = finalizers.and_then(|own| own.without_mutations());
    }

    let mut objects = Vec::new();
    if let Some(finalizers) = finalizers {
        for object in finalizers.list_held(clusters).await? {
            let mut names = finalizers.on(&object);
            if is_deleted {
                names.retain(|name| !all.iter().any(|own| own.answers_for(&object, name)));
            }
            let names = Vec::from_iter(names.into_iter().map(String::from));
            if !names.is_empty() && (is_deleted || object.is_deleting()) {
                objects.push((object, names));
            }
        }
    }

    // Outside the namespace, a ReconcileModule may hold more.
    let is_whole = namespace.is_empty() || *resource.key().namespace == *namespace;
    let waits = is_deleted && is_whole && finalizers::is_protected(resource);
    Ok((waits || !objects.is_empty()).then(|| Holding {
        module: name_of(resource),
        state: if is_deleted {
            State::Deleted
        } else {
            State::Present
        },
        objects,
        resource: waits.then(|| resource.clone()),
    }))
}

/// The host's finalizers name their module. A module's own finalizer cannot be told from any other controller's.
fn of_absent_modules(objects: Vec<Object>, present: &BTreeSet<String>) -> Vec<Holding> {
    let mut held: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for object in objects {
        for name in object.finalizers() {
            if let Some(module) = CHILDREN.module_in(name)
                && !present.contains(module)
            {
                let entry = held.entry(module.into()).or_default();
                entry.push((object.clone(), vec![name.to_owned()]));
            }
        }
    }
    let holding = |(module, objects)| Holding {
        module,
        state: State::Absent,
        objects,
        resource: None,
    };
    held.into_iter().map(holding).collect()
}

impl Holding {
    /// Its resource, if a release lets that go too.
    pub fn resource(&self) -> Option<&Key> {
        self.resource.as_ref().map(Object::key)
    }

    /// Takes the finalizers and the records off, with no clean-up.
    pub async fn release(&self, clusters: &mut Clusters) -> Result<()> {
        // A webhook that fails closed, and has no host, would refuse the writes below.
        if let Some(resource) = &self.resource {
            end_admission(clusters, resource).await?;
        }
        let kinds = self.objects.iter().map(|(own, _)| own.key().kind.clone());
        clusters.discover(kinds).await?;
        for (object, names) in &self.objects {
            finalizers::remove_persistently(clusters, object, names).await?;
        }
        if let Some(resource) = &self.resource {
            let own = [finalizers::HOST_FINALIZER.to_owned()];
            finalizers::remove_persistently(clusters, resource, &own).await?;
        }
        Ok(())
    }
}

/// Deletes the objects of admission that the garbage collector would delete after `resource`.
async fn end_admission(clusters: &Clusters, resource: &Object) -> Result<()> {
    if !resource.key().namespace.is_empty() {
        return Ok(());
    }
    let name = trimtab_admission::name_for(&resource.key().name);
    for kind in trimtab_admission::KINDS {
        let key = Kind::new("admissionregistration.k8s.io/v1", kind).key("", &name);
        let get = Request::new(MANAGER, key.clone(), Verb::Get);
        let Ok(Some(object)) = clusters.send(&get).await else {
            continue;
        };
        if object.owners().any(|uid| uid == resource.uid()) {
            let delete = Verb::Delete(Propagation::Background);
            let mut request = Request::new(MANAGER, key.clone(), delete);
            request.guard = Guard::unchanged(&object);
            let reply = clusters.send(&request).await;
            reply.with_context(|| format!("cannot delete {key}"))?;
        }
    }
    Ok(())
}
