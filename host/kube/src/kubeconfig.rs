//! Finds and merges kubeconfigs as kubectl does.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use http::Uri;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

/// How to reach one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// A kubeconfig. Without it: `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// A context other than the current one.
    pub context: Option<String>,
}

impl Target {
    /// The settings for its cluster. It then names its context, so that a later call cannot end up at
    /// another cluster because the user has switched.
    pub(crate) async fn load(&mut self) -> Result<Config, String> {
        if let Some(path) = &self.kubeconfig {
            let file = read(path)?;
            return self.choose_context(file).await;
        }

        let mut listed: Vec<_> =
            std::env::split_paths(&std::env::var_os("KUBECONFIG").unwrap_or_default()).collect();
        listed.retain(|path| !path.as_os_str().is_empty());
        if !listed.is_empty() {
            return self.choose_context(merge(&listed)?).await;
        }

        let home = std::env::home_dir().unwrap_or_default();
        let result = match read(&home.join(".kube/config")) {
            Ok(file) => self.choose_context(file).await,
            Err(cause) => Err(cause),
        };
        match result {
            // A context that the user named must never fall back to another cluster.
            Err(cause) if self.context.is_none() => Config::incluster()
                .map_err(|_| format!("{cause}, and this is not a Pod; give --kubeconfig")),
            result => result,
        }
    }

    async fn choose_context(&mut self, file: Kubeconfig) -> Result<Config, String> {
        let context = self.context.clone().or(file.current_context.clone());
        let named_proxy = proxy_in(&file, context.as_deref());
        let options = KubeConfigOptions {
            context: context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = Config::from_custom_kubeconfig(file, &options)
            .await
            .map_err(|error| unusable("the kubeconfig", &error))?;
        self.context = context;

        if config.default_namespace.is_empty() {
            config.default_namespace = "default".into();
        }
        config.proxy_url = proxy_for(&config, named_proxy)?;
        Ok(config)
    }
}

fn read(path: &Path) -> Result<Kubeconfig, String> {
    let mut file = Kubeconfig::read_from(path)
        .map_err(|error| unusable(&path.display().to_string(), &error))?;
    // kubectl writes these for a file that has none, and they must not hide another file's.
    file.current_context.take_if(|name| name.is_empty());
    file.kind = None;
    file.api_version = None;
    Ok(file)
}

/// The first file to set something wins. Files that do not exist are passed over, unless all are.
fn merge(paths: &[PathBuf]) -> Result<Kubeconfig, String> {
    let existing: Vec<_> = paths.iter().filter(|path| path.exists()).collect();
    if existing.is_empty() {
        return read(&paths[0]);
    }

    let mut merged = Kubeconfig::default();
    for path in existing {
        merged = merged
            .merge(read(path)?)
            .map_err(|error| unusable(&path.display().to_string(), &error))?;
    }
    Ok(merged)
}

/// The `proxy-url` of a context's cluster.
fn proxy_in(file: &Kubeconfig, context: Option<&str>) -> Option<String> {
    let named = file
        .contexts
        .iter()
        .find(|own| Some(&*own.name) == context)?;
    let name = &named.context.as_ref()?.cluster;
    let named = file.clusters.iter().find(|own| own.name == *name)?;
    let proxy = named.cluster.as_ref()?.proxy_url.clone();
    proxy.filter(|url| !url.is_empty())
}

/// kube has chosen a proxy by `HTTPS_PROXY` and `NO_PROXY`. kubectl differs: it never overrules a
/// `proxy-url`, takes no proxy from the environment for loopback or plain HTTP, and needs no scheme.
fn proxy_for(config: &Config, named: Option<String>) -> Result<Option<Uri>, String> {
    let server = &config.cluster_url;
    let proxy = match (named, &config.proxy_url) {
        (Some(named), _) => named,
        (None, Some(proxy)) if server.scheme_str() == Some("https") && !is_loopback(server) => {
            proxy.to_string()
        }
        (None, _) => return Ok(None),
    };
    let with_scheme = if proxy.contains("://") {
        proxy
    } else {
        format!("http://{proxy}")
    };
    // The URL may hold a password, so the error does not quote it.
    let uri = with_scheme
        .parse()
        .map_err(|_| "its proxy is not a valid URL")?;
    Ok(Some(uri))
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// A YAML error goes on to quote the file, which holds credentials, so only its first line is kept.
fn unusable(what: &str, error: &KubeconfigError) -> String {
    let message = error.to_string();
    let first_line = message.lines().next().unwrap_or_default();
    format!("cannot use {what}: {first_line}")
}
