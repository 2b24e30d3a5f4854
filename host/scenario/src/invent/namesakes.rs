//! Makes up a user's object that has the name of a child.

use serde_json::{Value, json};
use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_engine::Secrets;
use trimtab_memory::Change;
use trimtab_model::{Key, write};

/// A user's object, and the owner that wants its name for a child.
#[derive(Clone)]
pub(super) struct Namesake {
    pub key: Key,
    pub owner: Key,
    object: Value,
}

impl Namesake {
    /// None unless a module creates a child in `change`: an object with the host's marks or an owner reference.
    pub fn of(change: &Change) -> Option<Self> {
        let (decision, child) = (change.by.as_ref()?, change.after.as_ref()?);
        let (key, owner) = (&change.key, &decision.input.object);
        let is_child =
            child.label(CHILD_LABEL).is_some() || child.owners().any(|uid| uid == owner.uid());
        if change.before.is_some() || !is_child {
            return None;
        }

        // With the child's own body it is valid, and could be taken over. A saved scenario shows that body.
        let mut actions = decision
            .steps()
            .iter()
            .filter(|it| it.action.target == *key);
        let body = actions.find_map(|step| step.shown.as_ref()?.body())?;
        let mut object = body.clone();
        mask(&mut object, &decision.secrets());
        if Secrets::is_secret(&key.kind) {
            write::encode_string_data(&mut object);
            if let Some(Value::Object(data)) = object.get_mut("data") {
                data.values_mut().for_each(|value| *value = "e30=".into());
            }
        }
        object["metadata"] = write::identity(key)["metadata"].take();
        if !key.kind.cluster.is_empty() {
            object[trimtab_files::CLUSTER_FIELD] = json!(key.kind.cluster);
        }
        Some(Self {
            key: key.clone(),
            owner: owner.key().clone(),
            object,
        })
    }

    /// The step in which its user makes it.
    pub fn apply(&self) -> Value {
        json!({"apply": self.object})
    }
}

/// Masks the Secret values in a part of a step, which a saved scenario shows.
pub(super) fn mask(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.scrub(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secrets)),
        Value::Object(map) => {
            for (name, mut inner) in std::mem::take(map) {
                mask(&mut inner, secrets);
                map.insert(secrets.scrub(&name), inner);
            }
        }
        _ => {}
    }
}
