//! Compiles each component once, however many modules run it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use trimtab_model::text;
use trimtab_sandbox::{Component, LoadError, Sandbox};

type Bytes = Cow<'static, [u8]>;

/// The components that some module holds, by digest. It keeps none of them alive.
///
/// Only code is shared. A component has no state: each call gets a new instance, under the limits of
/// the module that makes the call.
pub(crate) struct Components {
    sandbox: Sandbox,
    /// A slot is locked while its component compiles, so only loads of that digest wait.
    slots: Mutex<BTreeMap<String, Arc<Mutex<Slot>>>>,
}

#[derive(Default)]
struct Slot {
    component: Weak<Component>,
    bytes: Weak<Bytes>,
}

/// One module's hold on a component.
pub(crate) struct Compiled {
    pub digest: String,
    pub component: Arc<Component>,
    pub bytes: Arc<Bytes>,
}

impl Components {
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            slots: Mutex::default(),
        }
    }

    /// Compiles and links `bytes`, unless a module holds their component already.
    pub fn compile(&self, bytes: Bytes) -> Result<Compiled, LoadError> {
        let digest = format!("sha256:{}", text::digest(&bytes));
        let slot = self.slot(&digest);
        let mut slot = lock(&slot);

        let component = match slot.component.upgrade() {
            Some(component) => component,
            None => Arc::new(self.sandbox.load(&bytes)?),
        };
        let bytes = slot.bytes.upgrade().unwrap_or_else(|| Arc::new(bytes));
        slot.component = Arc::downgrade(&component);
        slot.bytes = Arc::downgrade(&bytes);
        Ok(Compiled {
            digest,
            component,
            bytes,
        })
    }

    /// The slot for `digest`. Those whose last module has gone are dropped on the way.
    fn slot(&self, digest: &str) -> Arc<Mutex<Slot>> {
        let mut slots = lock(&self.slots);
        slots.retain(|_, slot| {
            let is_loading = Arc::strong_count(slot) > 1;
            is_loading || lock(slot).component.strong_count() > 0
        });
        slots.entry(digest.into()).or_default().clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::{Value, json};
    use trimtab_memory::{Cluster, Happening, Simulation, Workloads};
    use trimtab_model::schema::Catalog;
    use trimtab_model::{Kind, write};

    use super::*;
    use crate::{Loaded, Loader, Resource, Settings};

    /// A module for ConfigMaps whose decision takes 2 MiB, and traps in an instance that has decided before.
    fn component(name: &str) -> Bytes {
        let mut exports = String::new();
        let manifest = json!({"reconciles": [{"apiVersion": "v1", "kind": "ConfigMap"}]});
        let decide = "(if (global.get $used) (then unreachable)) (global.set $used (i32.const 1)) \
                      (drop (memory.grow (i32.const 32)))";
        for (offset, export, strings, code, value) in [
            (
                1000,
                "info",
                0,
                "",
                json!({"name": name, "configSchema": {}}),
            ),
            (2000, "describe", 1, "", manifest),
            (3000, "reconcile", 3, decide, json!({})),
        ] {
            let answer = json!({"ok": value}).to_string();
            let (params, length) = ("i32 i32 ".repeat(strings), answer.len());
            exports += &format!(
                r#"(data (i32.const {offset}) {answer:?})
                (func (export "{export}") (param {params}) (result i32) {code}
                  (i32.store (i32.const 0) (i32.const {offset}))
                  (i32.store (i32.const 4) (i32.const {length}))
                  (i32.const 0))"#
            );
        }
        let memory = r#"(memory $memory) (realloc $realloc)"#;
        let text = format!(
            r#"(component
              (core module $code
                (memory (export "memory") 1)
                (global $used (mut i32) (i32.const 0))
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4000))
                {exports})
              (core instance $core (instantiate $code))
              (alias core export $core "memory" (core memory $memory))
              (alias core export $core "realloc" (core func $realloc))
              (func $info (result string) (canon lift (core func $core "info") {memory}))
              (func $describe (param "config" string) (result string)
                (canon lift (core func $core "describe") {memory}))
              (func $reconcile (param "request" string) (param "object" string) (param "config" string)
                (result string) (canon lift (core func $core "reconcile") {memory}))
              (instance $guest
                (export "info" (func $info))
                (export "describe" (func $describe))
                (export "reconcile" (func $reconcile)))
              (export "trimtab:reconcile-json/guest@0.1.0" (instance $guest)))"#
        );
        wat::parse_str(text).unwrap().into()
    }

    fn load(loader: &Loader, name: &str, limits: Value) -> Loaded {
        let spec = json!({"source": "./code.wasm", "limits": limits});
        let resource =
            json!({"apiVersion": "trimtab.dev/v1", "metadata": {"name": name}, "spec": spec});
        let resource = Resource::read(resource, "test", Path::new("")).unwrap();
        loader.compile(resource, component("code")).unwrap()
    }

    #[test]
    fn a_component_is_compiled_once_and_goes_with_its_last_holder() {
        let components = Components::new(Sandbox::new(None).unwrap());
        let compile = |name| components.compile(component(name)).unwrap();
        let [first, second, other] = std::thread::scope(|scope| {
            let loads = ["a", "a", "b"].map(|name| scope.spawn(move || compile(name)));
            loads.map(|load| load.join().unwrap())
        });
        assert!(Arc::ptr_eq(&first.component, &second.component));
        assert!(Arc::ptr_eq(&first.bytes, &second.bytes));
        assert!(!Arc::ptr_eq(&first.component, &other.component));

        let code = Arc::downgrade(&first.component);
        let bytes = Arc::downgrade(&first.bytes);
        drop(first);
        assert!(code.ptr_eq(&Arc::downgrade(&compile("a").component)));
        drop(second);
        assert_eq!((code.strong_count(), bytes.strong_count()), (0, 0));

        assert!(Arc::ptr_eq(&compile("b").component, &other.component));
        assert_eq!(
            Vec::from_iter(lock(&components.slots).keys()),
            [&other.digest]
        );
    }

    #[test]
    fn modules_that_share_a_component_share_no_instance_and_no_limit() {
        let loader = Loader::new(Settings::default()).unwrap();
        let tight = load(&loader, "tight", json!({"memory": "1Mi"}));
        let roomy = load(&loader.clone(), "roomy", json!({}));
        assert!(Arc::ptr_eq(&tight.component, &roomy.component));

        let keys = ["a", "b"].map(|name| Kind::new("v1", "ConfigMap").key("shop", name));
        let objects = keys.map(|key| (key.clone(), write::identity(&key)));
        let cluster = Cluster::new(Catalog::default(), objects, jiff::Timestamp::UNIX_EPOCH);
        let modules = [roomy, tight].map(|loaded| Arc::new(loaded.describe(None).unwrap()));
        let mut simulation = Simulation::new(cluster, modules.into(), Workloads::default(), 0);

        let mut results = Vec::new();
        for happening in simulation.round() {
            if let Happening::Decided(report) = happening {
                let decision = &report.decision;
                let fault = decision.result.as_ref().err();
                let cause = fault.and_then(|fault| fault.message.split(';').next());
                let name = &decision.input.module.name;
                results.push(format!("{name}: {}", cause.unwrap_or("ok")));
            }
        }
        results.sort();
        let failure = "tight: it ran out of memory";
        assert_eq!(results, ["roomy: ok", "roomy: ok", failure, failure]);
    }
}
