//! Loads the modules that flags and variables name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use trimtab_loader::{Authorities, Loaded, Loader, ModuleList, ModuleSet, PublicKey, Settings};

use crate::args::{Modules, Registries};
use crate::progress::Spinner;

/// The loader's settings, from the global flags and the environment.
pub fn settings(args: &Registries) -> Result<Settings> {
    let cosign_key = match &args.cosign_key {
        Some(path) => {
            let key = read_key(path).with_context(|| format!("--cosign-key {}", path.display()))?;
            Some(key)
        }
        None => None,
    };
    let registry_authorities = match &args.registry_ca {
        Some(path) => {
            read_authorities(path).with_context(|| format!("--registry-ca {}", path.display()))?
        }
        None => Authorities::default(),
    };
    Ok(Settings {
        registry_authorities,
        cache: cache_directory(),
        cosign_key,
        plain_http: args.plain_http.clone(),
    })
}

fn read_authorities(path: &Path) -> Result<Authorities> {
    Ok(Authorities::from_pem(&std::fs::read(path)?)?)
}

fn read_key(path: &Path) -> Result<PublicKey> {
    Ok(PublicKey::from_pem(&std::fs::read(path)?)?)
}

/// `TRIMTAB_CACHE_DIR`, or else `trimtab` in the user's cache.
fn cache_directory() -> Option<PathBuf> {
    let directory = if let Some(own) = path_in("TRIMTAB_CACHE_DIR") {
        own
    } else if let Some(shared) = path_in("XDG_CACHE_HOME") {
        shared.join("trimtab")
    } else {
        path_in("HOME")?.join(".cache/trimtab")
    };
    std::path::absolute(directory).ok()
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    (!value.is_empty()).then(|| value.into())
}

/// The arguments for `-m` that an environment variable lists.
pub fn listed_in(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split([',', '\n'])
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .map(String::from)
        .collect()
}

/// The modules of `-m`, or else those of `TRIMTAB_MODULES`. There may be none.
pub fn list(args: &Modules) -> ModuleList {
    let modules = if args.modules.is_empty() {
        listed_in("TRIMTAB_MODULES")
    } else {
        args.modules.clone()
    };
    ModuleList {
        modules,
        settings: args.settings.clone(),
    }
}

/// Compiles the modules that `args` name, and gives each its config.
pub fn load(loader: &Loader, args: &Modules) -> Result<Vec<Loaded>> {
    let list = list(args);
    ensure!(
        !list.modules.is_empty(),
        "give a module with -m or TRIMTAB_MODULES: a ReconcileModule file, a .wasm file, or one of {}",
        Vec::from_iter(trimtab_loader::bundled_names()).join(", ")
    );
    let _spinner = Spinner::new(&format!("loading {}", list.modules.join(", ")));
    in_namespace(loader, args).load_list(&list)
}

/// `loader`, which puts a NamespacedReconcileModule with no namespace in that of `-n`.
pub fn in_namespace(loader: &Loader, args: &Modules) -> Loader {
    match &args.namespace {
        Some(namespace) => loader.with_default_namespace(Some(namespace)),
        None => loader.clone(),
    }
}

/// Loads the modules that `args` name, and makes them ready to run.
pub fn load_set(loader: &Loader, args: &Modules) -> Result<ModuleSet> {
    ModuleSet::new(&load(loader, args)?, args.namespace.as_deref())
}
