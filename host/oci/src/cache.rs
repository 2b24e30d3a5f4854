//! What was pulled, on disk. A blob is checked against its digest each time that it is read.

use std::path::PathBuf;

use trimtab_model::text;

/// Without a folder, or where that cannot be written, it keeps nothing.
pub(crate) struct Cache(pub Option<PathBuf>);

pub(crate) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

impl Cache {
    pub fn blob(&self, id: &str) -> Option<Vec<u8>> {
        self.recall(id).filter(|bytes| crate::digest(bytes) == id)
    }

    /// Keeps `bytes`, and gives their digest.
    pub fn add_blob(&self, bytes: &[u8]) -> String {
        let id = crate::digest(bytes);
        self.remember(&id, bytes);
        id
    }

    pub fn recall(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.0.as_ref()?.join(text::digest(name))).ok()
    }

    pub fn remember(&self, name: &str, bytes: &[u8]) {
        let Some(folder) = self
            .0
            .as_ref()
            .filter(|_| self.recall(name).as_deref() != Some(bytes))
        else {
            return;
        };
        // A reader must never find half a file.
        let (path, draft) = (
            folder.join(text::digest(name)),
            folder.join(format!("{}.{}", text::digest(name), std::process::id())),
        );
        if let Err(error) = std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&draft, bytes))
            .and_then(|()| std::fs::rename(&draft, path))
        {
            tracing::debug!("no module cache in {}: {error}", folder.display());
        }
    }
}
