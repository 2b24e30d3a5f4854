//! The process's settings for OCI registries, and blocking calls to them.

use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use trimtab_oci::{DockerConfig, PublicKey, Pulled, Settings};

use crate::args::Registries;
use crate::progress::Spinner;

static SETTINGS: OnceLock<Settings> = OnceLock::new();

pub fn configure(args: &Registries) -> Result<()> {
    let read = |path| Ok::<_, anyhow::Error>(PublicKey::from_pem(&std::fs::read(path)?)?);
    let key = args
        .cosign_key
        .as_ref()
        .map(|path| read(path).with_context(|| format!("--cosign-key {}", path.display())))
        .transpose()?;
    let cache = super::cache_directory().map(|folder| folder.join("oci"));
    SETTINGS.get_or_init(|| Settings {
        cache,
        key,
        plain_http: args.plain_http.clone(),
    });
    Ok(())
}

pub fn settings() -> &'static Settings {
    SETTINGS.get_or_init(Settings::default)
}

/// Runs `work` on a thread and a runtime of its own, so that it does not matter where the caller is.
pub fn call<T: Send>(
    what: &str,
    work: impl Future<Output = Result<T, trimtab_oci::Error>> + Send,
) -> Result<T> {
    let _spinner = Spinner::new(what);
    let run = || {
        Ok(tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(work)?)
    };
    let result: Result<T> = std::thread::scope(|scope| scope.spawn(run).join())
        .map_err(|_| anyhow!("the registry's client panicked"))?;
    result.with_context(|| format!("cannot {what}"))
}

pub fn pull(source: &str, credentials: Option<&DockerConfig>) -> Result<Pulled> {
    let credentials = credentials
        .cloned()
        .map_or_else(DockerConfig::of_user, Ok)?;
    call(
        &format!("pull {source}"),
        settings().pull(source, &credentials),
    )
}
