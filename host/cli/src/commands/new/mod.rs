//! `trimtab new`.

mod from_policy;
mod metacontroller;
mod template;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use trimtab_model::names;
use trimtab_model::schema::Catalog;

use self::from_policy::{Converted, Resource};
use self::template::Template;
use super::setup;
use crate::args::{Language, New};
use crate::{Sdks, Verdict, render};

pub fn run(args: &New, sdks: Sdks) -> Result<Verdict> {
    let name = name_of(&args.path)?;
    let is_free = !args.path.exists()
        || args
            .path
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} exists already, and is not an empty folder",
        args.path.display()
    );

    let mut notes = Vec::new();
    let (files, next) = match (&args.hook, args.lang) {
        _ if !args.from.is_empty() => {
            let converted = convert(name, &args.from)?;
            notes = converted.notes;
            (
                vec![(PathBuf::from("module.yaml"), converted.module.into_bytes())],
                "`trimtab plan -m module.yaml -f FILE` tries it on your objects",
            )
        }
        (Some(hook), _) => (
            metacontroller::files(name, &args.metacontroller, hook, sdks)?,
            "`make test` builds it, runs it on state.yaml, and checks it",
        ),
        (None, Language::Rules) => (
            Template::of(args.lang, sdks).files(name),
            "`trimtab test` runs its scenario, and `make test` also checks it",
        ),
        (None, language) => (
            Template::of(language, sdks).files(name),
            "`make test` builds it, runs its unit test and its scenario, and checks it",
        ),
    };
    for (file, content) in files {
        setup::write_file(&args.path.join(file), content)?;
    }

    let mut out = render::stdout();
    let folder = render::plain(args.path.display());
    writeln!(out, "Made the module {name} in {folder}. There, {next}.")?;
    for note in notes {
        writeln!(out, "Note: {}.", render::plain(note))?;
    }
    out.flush()?;
    Ok(Verdict::Done)
}

fn convert(name: &str, paths: &[PathBuf]) -> Result<Converted> {
    let mut documents = Vec::new();
    for path in paths {
        let read = trimtab_files::read(path)?;
        documents.extend(read.into_iter().map(|document| document.value));
    }
    from_policy::convert(name, &documents, &builtin_resource)
}

fn builtin_resource(api_version: &str, plural: &str) -> Option<Resource> {
    let kind = Catalog::builtin_kind(api_version, plural)?;
    Some(Resource {
        kind: kind.name.to_string(),
        namespaced: Catalog::default().get(&kind).namespaced,
    })
}

fn name_of(folder: &Path) -> Result<&str> {
    let name = folder
        .file_name()
        .and_then(|name| name.to_str())
        .context("the module needs a name")?;
    ensure!(
        names::is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
        "the name `{name}` must be lowercase letters, digits and `-`, and start with a letter"
    );
    Ok(name)
}
