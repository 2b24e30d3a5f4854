//! The files of a new module: a template, and a copy of the SDK.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use crate::Sdks;
use crate::args::Language;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static CONVENTIONS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/conventions");
static RUST: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/sdk");
static GO: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/sdk-go");
static JSON_WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../wit/json");

/// Each file's path in the module's folder, and its content.
pub type Files = Vec<(PathBuf, Vec<u8>)>;

pub struct Template {
    /// The folders of `templates` that it is made of.
    pub parts: &'static [&'static str],
    /// What is copied as it is, and where to.
    libraries: Vec<(&'static Dir<'static>, &'static str)>,
}

impl Template {
    pub fn of(language: Language, sdks: Sdks) -> Self {
        match language {
            // The SDK's manifest names its neighbour as `../conventions`.
            Language::Rust => Self {
                parts: &["common", "rust"],
                libraries: vec![
                    (&RUST, "vendor/trimtab-sdk"),
                    (&CONVENTIONS, "vendor/conventions"),
                ],
            },
            // Go keeps the name `vendor` for itself.
            Language::Go => Self {
                parts: &["common", "go"],
                libraries: vec![(&GO, "third_party/trimtab")],
            },
            Language::TypeScript => Self {
                parts: &["common", "typescript"],
                libraries: vec![
                    (sdks.typescript, "vendor/trimtab"),
                    (&JSON_WIT, "vendor/trimtab/wit/json"),
                ],
            },
            Language::Python => Self {
                parts: &["common", "python"],
                libraries: vec![(sdks.python, "vendor/sdk"), (&JSON_WIT, "vendor/wit/json")],
            },
            Language::Rules => Self {
                parts: &["rules"],
                libraries: Vec::new(),
            },
        }
    }

    /// The files for a module called `name`.
    pub fn files(&self, name: &str) -> Files {
        let mut files = Files::new();
        for (path, content) in files_in(&TEMPLATES) {
            let mut parts = self.parts.iter();
            let Some(path) = parts.find_map(|part| path.strip_prefix(part).ok()) else {
                continue;
            };
            // Under its own name a template would be taken for part of this project.
            let path = path
                .to_string_lossy()
                .replace("dot-", ".")
                .replace(".in", "");
            let text = String::from_utf8_lossy(content)
                .replace("MODULE_NAME", name)
                .replace("CRATE_NAME", &name.replace('-', "_"));
            files.push((path.into(), text.into()));
        }
        for (library, place) in &self.libraries {
            for (path, content) in files_in(library) {
                files.push((Path::new(place).join(path), content.into()));
            }
        }
        files
    }
}

fn files_in(folder: &'static Dir<'static>) -> Vec<(&'static Path, &'static [u8])> {
    let below = |entry: &'static DirEntry<'static>| match entry {
        DirEntry::Dir(inner) => files_in(inner),
        DirEntry::File(file) => vec![(file.path(), file.contents())],
    };
    folder.entries().iter().flat_map(below).collect()
}
