//! The host's functions, as a module in the sandbox calls them.

use super::bindings::trimtab::reconcile::host;
use super::{convert, wit};
use crate::{Action, Kind, Object, Query, Ref};

#[derive(Default)]
pub(crate) struct Host {}

fn object(json: &str, kind: &Kind) -> Object {
    Object::new(serde_json::from_str(json).expect("the host sends JSON"), kind.cluster.as_deref())
}

impl Host {
    pub fn get(&self, target: &Ref) -> Option<Object> {
        host::get(&convert::object_ref(target.clone())).map(|json| object(&json, &target.kind))
    }

    pub fn list(&self, query: &Query) -> Vec<Object> {
        let Query { kind, namespace, selector, owner_uid } = query.clone();
        let objects =
            host::list(&wit::Query { kind: convert::kind_ref(kind), namespace, selector, owner_uid });
        objects.iter().map(|json| object(json, &query.kind)).collect()
    }

    pub fn changes(&self, action: &Action) -> Vec<String> {
        host::changes(&convert::action(action))
    }

    pub fn log(&self, level: wit::Level, message: &str) {
        host::log(level, message);
    }
}
