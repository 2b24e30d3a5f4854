//! `trimtab new`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use trimtab_model::names;

use super::setup;
use crate::args::{Language, New};
use crate::{Verdict, render};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static CONVENTIONS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/conventions");
static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/sdk");
static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../wit");

fn files(folder: &'static Dir<'static>) -> Vec<(PathBuf, &'static [u8])> {
    let below = |entry: &'static DirEntry<'static>| match entry {
        DirEntry::Dir(inner) => files(inner),
        DirEntry::File(file) => vec![(file.path().into(), file.contents())],
    };
    folder.entries().iter().flat_map(below).collect()
}

pub fn run(New { path, lang }: &New) -> Result<Verdict> {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .context("the module needs a name")?;
    ensure!(
        names::is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
        "the name `{name}` must be lowercase letters, digits and `-`, and start with a letter"
    );
    let is_free = !path.exists()
        || path
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} exists already, and is not an empty folder",
        path.display()
    );

    let (templates, libraries): (&[&str], _) = match lang {
        // The SDK's manifest names its neighbour as `../conventions`.
        Language::Rust => (
            &["common", "rust"],
            vec![
                (&SDK, "vendor/trimtab-sdk"),
                (&CONVENTIONS, "vendor/conventions"),
            ],
        ),
        Language::Python => (&["common", "python"], vec![(&WIT, "wit")]),
        Language::Rules => (&["rules"], Vec::new()),
    };
    for (file, content) in files(&TEMPLATES) {
        if let Some(file) = templates
            .iter()
            .find_map(|part| file.strip_prefix(part).ok())
        {
            // Under its own name a template would be taken for part of this project.
            let file = file
                .to_string_lossy()
                .replace("dot-", ".")
                .replace(".in", "");
            let text = String::from_utf8_lossy(content)
                .replace("MODULE_NAME", name)
                .replace("CRATE_NAME", &name.replace('-', "_"));
            setup::write_file(&path.join(file), text)?;
        }
    }
    for (library, place) in libraries {
        for (file, content) in files(library) {
            setup::write_file(&path.join(place).join(file), content)?;
        }
    }

    let mut out = render::stdout();
    let folder = render::plain(path.display());
    let next = match lang {
        Language::Rust | Language::Python => {
            "`make test` builds it, and runs its unit test and its scenario"
        }
        Language::Rules => "`trimtab test` runs its scenario",
    };
    writeln!(out, "Made the module {name} in {folder}. There, {next}.")?;
    out.flush()?;
    Ok(Verdict::Done)
}
