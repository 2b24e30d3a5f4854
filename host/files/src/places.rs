//! Where each object of the input is written.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use trimtab_model::Key;

use crate::lines::{self, LinesByDocument};
use crate::{Place, text};

/// A List's items are as deep as this.
const ITEM_DEPTH: usize = 2;

/// Threads may share it.
#[derive(Default)]
pub struct Places {
    by_key: BTreeMap<Key, Place>,
    /// A file with a List is read again for the lines of its items, if one is asked for.
    lists: BTreeMap<Arc<str>, OnceLock<LinesByDocument>>,
}

impl Places {
    pub(crate) fn add(&mut self, key: &Key, place: &Place) {
        if place.item.is_some() && !self.lists.contains_key(&place.file) {
            self.lists.insert(place.file.clone(), OnceLock::new());
        }
        self.by_key.insert(key.clone(), place.clone());
    }

    /// Where the object at `key` starts. An item of a List that came through a pipe has its index in place of its line.
    pub fn of(&self, key: &Key) -> Option<Place> {
        let place = self.by_key.get(key)?;
        Some(self.of_item(place).unwrap_or_else(|| place.clone()))
    }

    fn of_item(&self, place: &Place) -> Option<Place> {
        let pointer = format!("/items/{}", place.item?);
        let path = Some(Path::new(&*place.file)).filter(|path| path.is_file())?;
        let documents = self.lists[&place.file].get_or_init(|| {
            let text = text::read(path).map(|(text, _)| text);
            lines::scan(&text.unwrap_or_default(), ITEM_DEPTH)
        });
        let line = documents.get(&place.line?)?.get(&pointer)?;
        Some(Place::file(&place.file).line(*line))
    }
}
