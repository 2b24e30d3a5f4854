//! What is compared of a child: all but what differs between any two clusters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jsonptr::PointerBuf;
use serde_json::Value;
use trimtab_engine::Snapshot;
use trimtab_model::{Key, Object};

use crate::leaves::{self, Leaves};

/// What the cluster fills in.
const ALLOCATED: [&str; 5] = [
    "/status",
    "/spec/clusterIP",
    "/spec/clusterIPs",
    "/spec/ports/*/nodePort",
    "/spec/healthCheckNodePort",
];

/// By uid, the name that stands for it.
#[derive(Default)]
pub(crate) struct Uids(BTreeMap<String, String>);

impl Uids {
    pub fn of<'a>(made: impl Iterator<Item = &'a Key>, objects: &Snapshot) -> Self {
        let found = made.filter_map(|key| objects.get(key));
        Self(
            found
                .map(|object| (object.uid().into(), format!("<uid of {}>", object.key())))
                .collect(),
        )
    }

    /// The leaves of `object`, apart from those at the JSON pointers in `set_once`.
    pub fn comparable(&self, object: &Object, set_once: &[String]) -> Leaves {
        let mut value = object.value();
        for pointer in set_once.iter().map(String::as_str).chain(ALLOCATED) {
            let pointer = pointer.replace("/stringData/", "/data/");
            if let Ok(pointer) = PointerBuf::parse(pointer) {
                let tokens =
                    Vec::from_iter(pointer.tokens().map(|token| token.decoded().into_owned()));
                blank(&mut value, &tokens);
            }
        }

        let mut leaves = leaves::of(&value);
        // The server derives it from whichever image it sees first.
        leaves.retain(|path, _| !path.ends_with("].imagePullPolicy"));
        for leaf in leaves.values_mut() {
            let Some(text) = leaf.as_str() else { continue };
            if let Some(name) = self.0.get(text) {
                *leaf = name.as_str().into();
            } else if text.parse::<Timestamp>().is_ok() {
                *leaf = "<a time>".into();
            }
        }
        leaves
    }
}

fn blank(value: &mut Value, tokens: &[String]) {
    let Some((token, rest)) = tokens.split_first() else {
        *value = Value::Null;
        return;
    };
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if token == "*" || *token == index.to_string() {
                    blank(item, rest);
                }
            }
        }
        Value::Object(map) => {
            for (name, inner) in map {
                if token == "*" || token == name {
                    blank(inner, rest);
                }
            }
        }
        _ => {}
    }
}
