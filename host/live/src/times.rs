//! Tells when objects were created and deleted by the scenario's clock, which the server does not have.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use trimtab_model::{Key, Object};

const CREATED: &str = "creationTimestamp";
const DELETED: &str = "deletionTimestamp";

#[derive(Default)]
pub struct Times {
    pub now: Timestamp,
    /// The creation times that the starting state gives, until their objects are first seen.
    given: BTreeMap<Key, Value>,
    /// The time at which each uid was first seen with that field.
    seen: BTreeMap<(String, &'static str), Value>,
}

impl Times {
    pub fn new(now: Timestamp, objects: &[(Key, Value)]) -> Self {
        let mut given = BTreeMap::new();
        for (key, value) in objects {
            let created = &value["metadata"][CREATED];
            if created.is_string() {
                given.insert(key.clone(), created.clone());
            }
        }
        Self {
            now,
            given,
            seen: BTreeMap::new(),
        }
    }

    /// `object` with the scenario's times in place of the server's.
    pub fn restamp(&mut self, object: &Object) -> Option<Object> {
        let mut value = object.whole();
        for field in [CREATED, DELETED] {
            let Some(time) = value["metadata"].get_mut(field) else {
                continue;
            };
            let first_sight = || {
                let now = self.now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
                self.given.remove(object.key()).unwrap_or(now.into())
            };
            let seen = self.seen.entry((object.uid().into(), field));
            *time = seen.or_insert_with(first_sight).clone();
        }
        Object::new("", value).ok()
    }
}
