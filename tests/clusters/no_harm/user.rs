//! A user's object and its twin, and the ways in which people write them.

use fastrand::Rng;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use trimtab_conventions::status::merge_patch;
use trimtab_kube::Clusters;
use trimtab_model::{Guard, Key, RefusalKind, Request, Verb, write};
use trimtab_testkit::ControlPlane;

use super::edit::{self, Edit};
use super::kinds::{self, Shape};

/// The namespace of the twins, for which no policy holds.
pub const TWINS: &str = "twins";
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    ClientSideApply,
    ServerSideApply,
    Create,
    Helm,
    /// It starts with no managedFields.
    Restore,
}

pub const WAYS: [Way; 5] = [
    Way::ClientSideApply,
    Way::ServerSideApply,
    Way::Create,
    Way::Helm,
    Way::Restore,
];

pub struct UsersObject {
    pub key: Key,
    pub way: Way,
    /// All that its user has asked for, without its name.
    manifest: Value,
    /// The edits that are in the manifest, and not yet on the server.
    unsent: Vec<Edit>,
    exists: bool,
    /// The number of its user's last value.
    last_value: u32,
    pub story: Vec<String>,
}

impl UsersObject {
    pub fn new(rng: &mut Rng, key: Key, way: Way) -> Self {
        let mut manifest = kinds::skeleton(&key.kind);
        for field in kinds::fields(&key.kind) {
            if field.shape == Shape::Required || (field.shape != Shape::PolicyOnly && rng.bool()) {
                Edit::Set(field.path.clone(), field.whole(1)).apply(&mut manifest);
            }
        }
        if way == Way::Helm {
            manifest["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
            manifest["metadata"]["annotations"]["meta.helm.sh/release-name"] = "shop".into();
        }
        Self {
            story: vec![format!("{key} is made by {way:?}: {manifest}")],
            key,
            way,
            manifest,
            unsent: Vec::new(),
            exists: false,
            last_value: 1,
        }
    }

    pub fn twin(&self) -> Key {
        match &*self.key.namespace {
            "" => self.key.kind.key("", &format!("twin-of-{}", self.key.name)),
            _ => self.key.kind.key(TWINS, &self.key.name),
        }
    }

    pub fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.manifest);
        self.story.push(format!("{edit:?}"));
        self.unsent.push(edit);
    }

    /// Makes a random edit, unless the server could keep no sign of it beside a policy that `mutates` the field.
    pub fn edit_at_random(&mut self, rng: &mut Rng, mutates: impl Fn(&str) -> bool) {
        let field = rng.choice(kinds::fields(&self.key.kind)).unwrap();
        self.last_value += 1;
        let (path, value) = (field.path, (field.value)(self.last_value));
        let is_there = edit::get(&self.manifest, &path).is_some();
        let removes = is_there && rng.bool();

        let edit = match field.shape {
            Shape::PolicyOnly => return,
            // The item would be one that only the policy has added.
            Shape::Item if !is_there && mutates(&path) => return,
            Shape::Item if removes => Edit::Remove(path.rsplit_once(' ').unwrap().0.into()),
            // Such an apply changes nothing, since the field has gone to the policy.
            Shape::Optional if self.way == Way::ServerSideApply && mutates(&path) => {
                Edit::Set(path, value)
            }
            Shape::Optional | Shape::UsersOnly if removes => Edit::Remove(path),
            Shape::AtomicList => Edit::Append(path, value),
            _ => Edit::Set(path, value),
        };
        self.edit(edit);
    }

    /// Drops every optional field. An apply removes only those that its manager owns, and owns alone.
    pub fn drop_optional_fields(&mut self) {
        for field in kinds::fields(&self.key.kind) {
            let is_optional = matches!(field.shape, Shape::Optional | Shape::AtomicList);
            if is_optional && edit::get(&self.manifest, &field.path).is_some() {
                self.edit(Edit::Remove(field.path));
            }
        }
    }

    fn document(&self, key: &Key) -> Value {
        let mut document = self.manifest.clone();
        json_patch::merge(&mut document, &write::identity(key));
        document
    }

    async fn send(&self, clusters: &Clusters, key: Key) {
        let body = self.document(&key);
        let (manager, verb) = match self.way {
            Way::ServerSideApply => ("kubectl", Verb::Apply { body, force: true }),
            Way::Helm if self.exists => return self.patch(clusters, "helm", key).await,
            _ if self.exists => return self.patch(clusters, "kubectl-edit", key).await,
            Way::Helm => ("helm", Verb::Create(body)),
            _ => ("kubectl-create", Verb::Create(body)),
        };
        let mut verbs = vec![verb];
        if self.way == Way::Restore {
            verbs.push(Verb::MergePatch(
                json!({"metadata": {"managedFields": [{}]}}),
            ));
        }
        for verb in verbs {
            let reply = clusters
                .send(&Request::new(manager, key.clone(), verb))
                .await;
            reply.unwrap_or_else(|refusal| panic!("{key}: {refusal}\n{:#?}", self.story));
        }
    }

    /// Reads the object, edits it and writes it back, until nobody has come between.
    async fn patch(&self, clusters: &Clusters, manager: &str, key: Key) {
        loop {
            let get = Request::new(manager, key.clone(), Verb::Get);
            let Some(read) = clusters.send(&get).await.unwrap() else {
                return;
            };
            let mut edited = read.value();
            self.unsent.iter().for_each(|edit| edit.apply(&mut edited));
            let Some(patch) = merge_patch(&read.value(), &edited) else {
                return;
            };

            let mut request = Request::new(manager, key.clone(), Verb::MergePatch(patch));
            request.guard = Guard::unchanged(&read);
            match clusters.send(&request).await {
                Err(refusal) if refusal.kind == RefusalKind::Conflict => {}
                Err(refusal) => panic!("{key}: {refusal}\n{:#?}", self.story),
                Ok(_) => return,
            }
        }
    }
}

/// Brings `objects` and their twins up to date on the server.
pub async fn send_all(plane: &ControlPlane, clusters: &Clusters, objects: Vec<&mut UsersObject>) {
    let mut applied = String::new();
    let mut requests = Vec::new();
    for object in objects
        .iter()
        .filter(|it| !it.exists || !it.unsent.is_empty())
    {
        for key in [object.key.clone(), object.twin()] {
            match object.way {
                Way::ClientSideApply => applied += &format!("---\n{}\n", object.document(&key)),
                _ => requests.push(object.send(clusters, key)),
            }
        }
    }

    let requests = stream::iter(requests).for_each_concurrent(REQUESTS_AT_ONCE, |request| request);
    requests.await;
    if !applied.is_empty() {
        plane.kubectl(&["apply", "--validate=false", "-f", "-"], &applied);
    }

    for object in objects {
        object.exists = true;
        object.unsent.clear();
    }
}
