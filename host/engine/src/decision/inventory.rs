//! The list of an owner's remote children, in an annotation on the owner.
//!
//! A child is listed before it is made. So a host whose cache has not seen the child yet still knows to
//! ask the server about it, before it lets the owner go.
//!
//! An object's annotations may have 256 KiB in all, so a long list is compressed.

use std::collections::BTreeSet;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_model::{Key, Kind};

/// A record up to this size stays as it is, for people to read.
const MAX_PLAIN_BYTES: usize = 32 << 10;
/// Whoever may edit the owner may edit the record, so what it expands to has a bound.
const MAX_EXPANDED_BYTES: u64 = 16 << 20;

/// One child. It has no API version, which may change while the child stays.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cluster: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    group: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    namespace: String,
    pub name: String,
}

impl Entry {
    pub fn of(key: &Key) -> Self {
        Self {
            cluster: key.kind.cluster.to_string(),
            group: key.kind.group().into(),
            kind: key.kind.name.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
        }
    }

    /// Its key, at the API version that its kind has in `kinds`. None if it is not among them.
    pub fn key<'a>(&self, kinds: impl IntoIterator<Item = &'a Kind>) -> Option<Key> {
        let is_its_kind =
            |kind: &&Kind| kind.is(&self.group, &self.kind) && *kind.cluster == self.cluster;
        let kind = kinds.into_iter().find(is_its_kind)?;
        Some(kind.key(&self.namespace, &self.name))
    }
}

#[derive(Deserialize)]
struct Record {
    version: u32,
    /// In version 1.
    children: Option<BTreeSet<Entry>>,
    /// In version 2: the JSON of `children`, through gzip and then base64.
    gzip: Option<String>,
}

fn encode(children: &BTreeSet<Entry>) -> String {
    let plain = json!({"version": 1, "children": children}).to_string();
    if plain.len() <= MAX_PLAIN_BYTES {
        return plain;
    }
    let list = json!(children).to_string();
    let mut compressed = Vec::new();
    GzEncoder::new(list.as_bytes(), Compression::default())
        .read_to_end(&mut compressed)
        .expect("both are in memory");
    json!({"version": 2, "gzip": BASE64_STANDARD.encode(compressed)}).to_string()
}

fn decode(text: &str) -> Option<BTreeSet<Entry>> {
    let record: Record = serde_json::from_str(text).ok()?;
    match record.version {
        1 => record.children,
        2 => {
            let compressed = BASE64_STANDARD.decode(record.gzip?).ok()?;
            let mut list = Vec::new();
            let mut expanded = GzDecoder::new(compressed.as_slice()).take(MAX_EXPANDED_BYTES);
            expanded.read_to_end(&mut list).ok()?;
            serde_json::from_slice(&list).ok()
        }
        _ => None,
    }
}

/// The children that the annotation called `name` lists.
pub(super) fn read(owner: &Value, name: &str) -> Result<BTreeSet<Entry>, String> {
    let Some(text) = owner["metadata"]["annotations"][name].as_str() else {
        return Ok(BTreeSet::new());
    };
    decode(text).ok_or_else(|| {
        format!("the annotation {name} cannot be read; remove it to have it written again")
    })
}

/// The merge patch that lists `children`. The finalizer called `name` is there while the list has any.
pub(super) fn patch(owner: &Value, name: &str, children: &BTreeSet<Entry>) -> Value {
    let mut finalizers = owner["metadata"]["finalizers"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if children.is_empty() {
        finalizers.retain(|finalizer| finalizer != name);
    } else if !finalizers.iter().any(|finalizer| finalizer == name) {
        finalizers.push(name.into());
    }

    // In a merge patch, null removes the annotation or the list.
    let annotation = (!children.is_empty()).then(|| encode(children));
    let finalizers = if finalizers.is_empty() {
        None
    } else {
        Some(finalizers)
    };
    json!({"metadata": {"finalizers": finalizers, "annotations": {name: annotation}}})
}

#[cfg(test)]
mod tests {
    use trimtab_model::text;

    use super::*;

    /// A Secret in each of `count` namespaces, whose names are as random and as long as a UUID.
    fn copies(count: usize) -> BTreeSet<Entry> {
        let copy = |index: usize| {
            let namespace = format!("tenant-{}", &text::digest(index.to_string())[..32]);
            Entry::of(&Kind::new("v1", "Secret").key(&namespace, "shared"))
        };
        (0..count).map(copy).collect()
    }

    #[test]
    fn five_thousand_children_leave_room_in_the_owners_annotations() {
        let children = copies(5000);
        let text = encode(&children);
        assert!(text.len() < 192 << 10, "{}", text.len());
        assert_eq!(decode(&text), Some(children));
    }

    #[test]
    fn a_short_list_is_spelt_as_earlier_releases_spelt_it() {
        let text = r#"{"children":[{"group":"apps","kind":"Deployment","name":"web","namespace":"team"}],"version":1}"#;
        let key = Kind::new("apps/v1", "Deployment").key("team", "web");
        let children = BTreeSet::from([Entry::of(&key)]);
        assert_eq!(encode(&children), text);
        assert_eq!(decode(text), Some(children));
    }

    #[test]
    fn a_damaged_or_later_record_is_never_taken_for_an_empty_list() {
        let long = encode(&copies(1000));
        let cut_short = format!("{}{}", &long[..100], &long[200..]);
        let later = r#"{"version":3,"children":[]}"#;
        for text in [r#"{"version":1}"#, r#"{"version":2}"#, later, &cut_short] {
            assert_eq!(decode(text), None, "{text}");
        }
    }
}
