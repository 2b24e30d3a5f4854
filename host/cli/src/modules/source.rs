//! What an argument of `-m` names, and where a module's bytes come from.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use trimtab_model::text;

use super::registry;
use super::resource::{KIND, Resource};

const BUILTIN: &str = "builtin:";
const MAX_MODULE_BYTES: u64 = 256 << 20;

fn names() -> impl Iterator<Item = &'static str> {
    trimtab_bundled::MODULES.iter().map(|(name, _)| *name)
}

pub fn bundled_names() -> String {
    Vec::from_iter(names()).join(", ")
}

/// The ReconcileModules that one argument stands for. A path starts from `folder`.
pub fn resources(argument: &str, folder: &Path) -> Result<Vec<Resource>> {
    let path = &folder.join(argument);
    let is_name = !argument.contains(['/', '.', ':']) && argument != "-";
    if is_name && (trimtab_bundled::get(argument).is_some() || !path.is_file()) {
        return Ok(vec![Resource::bare(
            argument,
            format!("{BUILTIN}{argument}"),
            folder,
        )]);
    }
    if argument.starts_with(BUILTIN) || argument.contains("://") || is_component(path) {
        return Ok(vec![Resource::bare(argument, argument.into(), folder)]);
    }
    ensure!(
        !path.is_dir(),
        "{argument} is a folder; give its module.yaml"
    );
    let documents = trimtab_files::read_objects(path)?
        .into_iter()
        .filter(|document| document.value["kind"] == KIND);
    let resources = documents
        .map(|document| {
            Resource::read(
                document.value,
                document.place,
                path.parent().unwrap_or(folder),
            )
        })
        .collect::<Result<Vec<_>>>()?;
    ensure!(
        !resources.is_empty(),
        "{argument} is not a WebAssembly component, and holds no {KIND}"
    );
    Ok(resources)
}

fn is_component(path: &Path) -> bool {
    let mut header = [0; 4];
    // Only a regular file can be looked into and read again.
    let peeked = path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut header))
            .is_ok();
    path.extension()
        .is_some_and(|extension| extension == "wasm")
        || (peeked && header == *b"\0asm")
}

pub fn bytes(resource: &Resource) -> Result<Cow<'static, [u8]>> {
    let source = &resource.spec.source;
    if let Some(name) = source.strip_prefix(BUILTIN) {
        let missing = || {
            format!(
                "no bundled module is called `{name}`{}",
                text::suggestion(name, names())
            )
        };
        return trimtab_bundled::get(name)
            .map(Cow::Borrowed)
            .with_context(missing);
    }
    if source.starts_with(trimtab_oci::SCHEME) {
        return Ok(registry::pull(source, resource.credentials.as_ref())?
            .bytes
            .into());
    }
    ensure!(
        registry::settings().key.is_none(),
        "with --cosign-key, only bundled modules and signed ones from a registry load"
    );
    ensure!(
        !source.starts_with("configmap://"),
        "only the host in a cluster reads a ConfigMap; here, give the .wasm file"
    );
    ensure!(
        !source.contains("://"),
        "a source is `{BUILTIN}NAME`, `oci://HOST/NAME:TAG`, `configmap://NAME/KEY` or a path"
    );
    let (path, mut bytes) = (resource.folder.join(source), Vec::new());
    let read = std::fs::File::open(&path)
        .and_then(|file| file.take(MAX_MODULE_BYTES + 1).read_to_end(&mut bytes));
    read.with_context(|| match trimtab_bundled::get(source) {
        Some(_) => {
            format!(
                "for the bundled module write `{BUILTIN}{source}`; cannot read {}",
                path.display()
            )
        }
        None => format!("cannot read {}", path.display()),
    })?;
    ensure!(
        bytes.len() as u64 <= MAX_MODULE_BYTES,
        "{} is larger than the limit of {} MiB",
        path.display(),
        MAX_MODULE_BYTES >> 20
    );
    bytes.shrink_to_fit();
    Ok(bytes.into())
}
