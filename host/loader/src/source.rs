//! Where a component's bytes come from.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use trimtab_model::text;

pub const BUILTIN: &str = "builtin:";
const CONFIG_MAP: &str = "configmap://";
const MAX_MODULE_BYTES: u64 = 256 << 20;

/// What a `spec.source` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    /// The bundled module of this name.
    Builtin(&'a str),
    /// An artifact in an OCI registry.
    Registry {
        /// Whether it is named by digest, and so cannot change.
        is_pinned: bool,
    },
    /// `NAME/KEY` of a ConfigMap in the host's namespace, or in a team's.
    ConfigMap(&'a str),
    /// A file.
    Path(&'a str),
    /// A URL whose scheme we do not know.
    Unknown,
}

impl<'a> Source<'a> {
    /// Tells the kind of source by its prefix. What follows is checked when it is fetched.
    pub fn parse(source: &'a str) -> Self {
        if let Some(name) = source.strip_prefix(BUILTIN) {
            Self::Builtin(name)
        } else if source.starts_with(trimtab_oci::SCHEME) {
            let is_pinned = source.contains('@');
            Self::Registry { is_pinned }
        } else if let Some(place) = source.strip_prefix(CONFIG_MAP) {
            Self::ConfigMap(place)
        } else if source.contains("://") {
            Self::Unknown
        } else {
            Self::Path(source)
        }
    }
}

/// The names of the modules that this binary carries.
pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    trimtab_bundled::MODULES.iter().map(|(name, _)| *name)
}

pub fn read_bundled(name: &str) -> Result<&'static [u8]> {
    trimtab_bundled::get(name).with_context(|| {
        let suggestion = text::suggestion(name, bundled_names());
        format!("no bundled module is called `{name}`{suggestion}")
    })
}

pub fn read_file(source: &str, folder: &Path) -> Result<Vec<u8>> {
    let path = folder.join(source);
    let mut bytes = Vec::new();
    // One byte past the limit is enough to refuse a file, however large it is.
    File::open(&path)
        .and_then(|file| file.take(MAX_MODULE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| {
            let failure = format!("cannot read {}", path.display());
            match trimtab_bundled::get(source) {
                Some(_) => format!("for the bundled module write `{BUILTIN}{source}`; {failure}"),
                None => failure,
            }
        })?;
    ensure!(
        bytes.len() as u64 <= MAX_MODULE_BYTES,
        "{} is larger than the limit of {} MiB",
        path.display(),
        MAX_MODULE_BYTES >> 20
    );
    bytes.shrink_to_fit();
    Ok(bytes)
}
