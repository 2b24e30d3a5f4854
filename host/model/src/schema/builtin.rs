//! The built-in kinds, from a table that `make schemas` generates from a real server's OpenAPI.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::Types;
use super::openapi::{Entry, Table};

pub(super) struct Builtin {
    pub kinds: BTreeMap<String, Entry>,
    pub types: Arc<Types>,
}

pub(super) static BUILTIN: LazyLock<Builtin> = LazyLock::new(|| {
    let table: Table = serde_json::from_str(include_str!("builtin.json"))
        .expect("a test regenerates and reads it");
    Builtin {
        kinds: table.kinds,
        types: Arc::new(table.types),
    }
});
