//! The admin's requests, over a connection that stays open.
//!
//! kubectl takes a tenth of a second of CPU to start, so a wait that ran it would keep a core busy.

use std::path::Path;
use std::sync::{LazyLock, Mutex};

use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{DynamicObject, Request, Resource};
use kube::discovery::{ApiResource, Scope};
use kube::{Client, Config, Discovery};
use serde_json::Value;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can start"));

/// A client for one API server. It writes under the field managers that kubectl has.
///
/// A kind is named as for kubectl: `Job`, `jobs` or `jobs.batch`. A namespace is ignored for a kind that has none.
pub(crate) struct Api {
    client: Client,
    /// What discovery last said, with the core group first.
    served: Mutex<Vec<(ApiResource, Scope)>>,
}

impl Api {
    pub(crate) fn new(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).expect("the script wrote it");
        let client = RUNTIME.block_on(async {
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            let mut config = config.expect("it has a current context");
            config.disable_compression = true;
            config.proxy_url = None;
            Client::try_from(config).expect("its certificate is valid")
        });
        Self {
            client,
            served: Mutex::default(),
        }
    }

    /// As `kubectl get`.
    pub(crate) fn list(&self, namespace: &str, kind: &str) -> kube::Result<Vec<Value>> {
        self.select(namespace, kind, &ListParams::default())
    }

    /// One object, or null.
    pub(crate) fn get(&self, namespace: &str, object: &str) -> kube::Result<Value> {
        let (kind, name) = object.split_once('/').expect("Kind/name");
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        Ok(self
            .select(namespace, kind, &named)?
            .pop()
            .unwrap_or_default())
    }

    fn select(&self, namespace: &str, kind: &str, params: &ListParams) -> kube::Result<Vec<Value>> {
        let (resource, request) = self.locate(namespace, kind);
        let mut list = self.send(request.list(params))?;
        let mut items = std::mem::take(list["items"].as_array_mut().expect("it is a list"));
        // The items of a built-in kind come without these.
        for item in &mut items {
            item["apiVersion"] = resource.api_version.as_str().into();
            item["kind"] = resource.kind.as_str().into();
        }
        Ok(items)
    }

    /// As `kubectl create`.
    pub(crate) fn create(&self, namespace: &str, object: &Value) -> kube::Result<Value> {
        let mut request = self.locate_object(namespace, object).create(
            &PostParams {
                field_manager: Some("kubectl-create".into()),
                dry_run: false,
            },
            object.to_string().into(),
        );
        // `PostParams` has no field for this, and without it the server would drop a test's typing error.
        if let Ok(request) = &mut request {
            let strict = format!("{}&fieldValidation=Strict", request.uri());
            *request.uri_mut() = strict.parse().expect("it was a URI");
        }
        self.send(request)
    }

    /// As `kubectl apply --server-side`.
    pub(crate) fn apply(&self, namespace: &str, object: &Value) -> kube::Result<Value> {
        let name = object["metadata"]["name"].as_str().expect("it has a name");
        let params = PatchParams::apply("kubectl").validation_strict();
        let request = self.locate_object(namespace, object);
        self.send(request.patch(name, &params, &Patch::Apply(object)))
    }

    /// As `kubectl patch --type=merge`, to the status if the patch has nothing else.
    pub(crate) fn patch(
        &self,
        namespace: &str,
        object: &str,
        patch: &Value,
    ) -> kube::Result<Value> {
        let (kind, name) = object.split_once('/').expect("Kind/name");
        let (_, request) = self.locate(namespace, kind);
        let (params, merge) = (PatchParams::apply("kubectl-patch"), Patch::Merge(patch));
        self.send(if crate::world::is_status(patch) {
            request.patch_subresource("status", name, &params, &merge)
        } else {
            request.patch(name, &params, &merge)
        })
    }

    /// As `kubectl delete --wait=false`.
    pub(crate) fn delete(&self, namespace: &str, object: &str) -> kube::Result<Value> {
        let (kind, name) = object.split_once('/').expect("Kind/name");
        let (_, request) = self.locate(namespace, kind);
        self.send(request.delete(name, &DeleteParams::background()))
    }

    fn send(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<Value> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        RUNTIME.block_on(self.client.request(request))
    }

    /// Where `object` belongs. Its own namespace goes before `namespace`.
    fn locate_object(&self, namespace: &str, object: &Value) -> Request {
        let own = object["metadata"]["namespace"].as_str();
        let (_, request) = self.find(own.unwrap_or(namespace), |resource| {
            object["apiVersion"] == resource.api_version && object["kind"] == resource.kind
        });
        request
    }

    fn locate(&self, namespace: &str, kind: &str) -> (ApiResource, Request) {
        let (name, group) = kind.split_once('.').unwrap_or((kind, ""));
        self.find(namespace, |resource| {
            let is_named = resource.kind.eq_ignore_ascii_case(name) || resource.plural == name;
            is_named && (group.is_empty() || resource.group == group)
        })
    }

    /// Discovery follows a new CRD with a delay, so this waits for a resource that it does not know.
    fn find(
        &self,
        namespace: &str,
        is_wanted: impl Fn(&ApiResource) -> bool,
    ) -> (ApiResource, Request) {
        let served = || self.served.lock().expect("nothing panics under this lock");
        let known = || served().iter().find(|(own, _)| is_wanted(own)).cloned();
        if known().is_none() {
            crate::eventually("the kind is served", || {
                // Under the lock, so that an older answer cannot replace a newer one.
                let mut served = served();
                if let Ok(discovered) = self.discover() {
                    *served = discovered;
                }
                served.iter().any(|(own, _)| is_wanted(own))
            });
        }
        let (resource, scope) = known().expect("no test removes a kind that another uses");
        let namespace = (scope == Scope::Namespaced).then_some(namespace);
        let request = Request::new(DynamicObject::url_path(&resource, namespace));
        (resource, request)
    }

    /// Every version of every resource, with the preferred versions first.
    fn discover(&self) -> kube::Result<Vec<(ApiResource, Scope)>> {
        let discovery = RUNTIME.block_on(Discovery::new(self.client.clone()).run())?;
        let groups = discovery.groups_alphabetical();
        let preferred = groups
            .iter()
            .flat_map(|group| group.recommended_resources());
        let all = groups.iter().flat_map(|group| {
            let versions = group.versions();
            versions.flat_map(|version| group.versioned_resources(version))
        });
        let served = preferred.chain(all);
        Ok(served
            .map(|(resource, can)| (resource, can.scope))
            .collect())
    }
}
