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
