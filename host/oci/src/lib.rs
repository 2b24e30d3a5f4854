//! Pushes, pulls and verifies modules in OCI registries, in the CNCF Wasm layout: one `application/wasm` layer.

mod authorities;
mod cache;
mod credentials;
mod signature;
mod token;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

pub use authorities::Authorities;
use cache::Cache;
pub use credentials::DockerConfig;
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::{Value, json};
pub use signature::PublicKey;
use tokio::sync::OnceCell;
use trimtab_model::text;

/// What a reference starts with.
pub const SCHEME: &str = "oci://";
const USER_AGENT: &str = concat!("trimtab/", env!("CARGO_PKG_VERSION"));
const LAYER: &str = "application/wasm";
const MAX_MODULE_BYTES: usize = 256 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const WHOLE_TIMEOUT: Duration = Duration::from_secs(600);

/// Why a module cannot be pushed or pulled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The registry does not answer, or answers that it cannot now.
    #[error("the registry is unavailable: {0}")]
    Unavailable(String),
    /// The registry has no such thing.
    #[error("the registry does not have it")]
    Missing,
    /// Anything else.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    fn bad_credentials() -> Self {
        Self::Refused("the registry refuses the credentials, or there are none for it".into())
    }
}

fn innermost_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(cause) => innermost_cause(cause),
        None => error.to_string(),
    }
}

impl From<OciDistributionError> for Error {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        let absent = [
            OciErrorCode::ManifestUnknown,
            OciErrorCode::NameUnknown,
            OciErrorCode::BlobUnknown,
            OciErrorCode::NotFound,
        ];
        match &error {
            Oci::RequestError(cause)
                if cause.status().is_none_or(|status| status.is_server_error()) =>
            {
                Self::Unavailable(innermost_cause(cause))
            }
            Oci::IoError(cause) => Self::Unavailable(innermost_cause(cause)),
            Oci::ServerError {
                code: code @ (429 | 500..),
                ..
            } => Self::Unavailable(format!("status {code}")),
            Oci::RegistryError { envelope, .. }
                if envelope
                    .errors
                    .iter()
                    .any(|own| own.code == OciErrorCode::Toomanyrequests) =>
            {
                Self::Unavailable("status 429".into())
            }
            Oci::RegistryError { envelope, .. }
                if envelope.errors.iter().any(|own| absent.contains(&own.code)) =>
            {
                Self::Missing
            }
            Oci::ImageManifestNotFoundError(_) | Oci::ServerError { code: 404, .. } => {
                Self::Missing
            }
            Oci::UnauthorizedError { .. }
            | Oci::AuthenticationFailure(_)
            | Oci::ServerError {
                code: 401 | 403, ..
            } => Self::bad_credentials(),
            // No registry says these. Something else answers in its place.
            Oci::ServerError { code, .. } => Self::Unavailable(format!("status {code}")),
            _ => Self::Refused(text::shorten(error.to_string(), 400)),
        }
    }
}

/// How registries are used.
#[derive(Clone, Default)]
pub struct Settings {
    /// Where pulled modules are kept.
    pub cache: Option<PathBuf>,
    /// With a key, only a module that it has signed is given out.
    pub key: Option<PublicKey>,
    /// Registries to speak plain HTTP to, beside those on loopback.
    pub plain_http: Vec<String>,
    /// The certificate authorities to trust, beside the system's.
    pub authorities: Authorities,
    /// The size of the largest module to pull, if that is less than the fixed limit.
    pub max_module_bytes: Option<usize>,
}

/// A module and the reference that pins it.
pub struct Pulled {
    /// The component.
    pub bytes: Vec<u8>,
    /// `oci://HOST/NAME@sha256:…`.
    pub pinned: String,
}

pub(crate) struct Repository {
    client: Client,
    reference: Reference,
    /// `http://HOST` or `https://HOST`.
    base_url: String,
    credentials: DockerConfig,
    /// It is got on first use, since a module from the cache needs none.
    pull_auth: OnceCell<RegistryAuth>,
    cache: Cache,
    authorities: Authorities,
    max_module_bytes: usize,
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", text::digest(bytes))
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(WHOLE_TIMEOUT, work)
        .await
        .unwrap_or_else(|_| Err(Error::Unavailable("it is too slow".into())))
}

impl Settings {
    /// The component with this digest, if it was pulled before.
    pub fn cached(&self, digest: &str) -> Option<Vec<u8>> {
        Cache(self.cache.clone()).blob(digest)
    }

    fn open(&self, source: &str, credentials: &DockerConfig) -> Result<Repository, Error> {
        let form =
            || Error::Refused("write oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:DIGEST".into());
        let text = source.strip_prefix(SCHEME).unwrap_or(source);
        // Without this, a name with no host would go to Docker Hub.
        let (host, _) = text
            .split_once('/')
            .filter(|(host, _)| host.contains(['.', ':']) || *host == "localhost")
            .ok_or_else(form)?;
        let reference: Reference = text.parse().map_err(|_| form())?;
        let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
        let plain = name == "localhost"
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
            || self.plain_http.iter().any(|own| own == host);
        #[allow(
            deprecated,
            reason = "kube uses ring too, and a process has one provider"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = ClientConfig {
            protocol: if plain {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            use_monolithic_push: true,
            user_agent: USER_AGENT,
            extra_root_certificates: self.authorities.for_oci_client(),
            ..ClientConfig::default()
        };
        let scheme = if plain { "http" } else { "https" };
        Ok(Repository {
            client: Client::try_from(config)?,
            base_url: format!("{scheme}://{}", reference.resolve_registry()),
            credentials: credentials.clone(),
            pull_auth: OnceCell::new(),
            reference,
            cache: Cache(self.cache.clone()),
            authorities: self.authorities.clone(),
            max_module_bytes: MAX_MODULE_BYTES.min(self.max_module_bytes.unwrap_or(usize::MAX)),
        })
    }

    /// Pushes a component with these imports and exports. The same bytes always give the same pinned reference.
    pub async fn push(
        &self,
        target: &str,
        credentials: &DockerConfig,
        bytes: &[u8],
        [imports, exports]: [Vec<String>; 2],
    ) -> Result<String, Error> {
        let repository = self.open(target, credentials)?;
        let Repository {
            client, reference, ..
        } = &repository;
        let config = json!({"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2", "layerDigests": [digest(bytes)],
            "component": {"imports": imports, "exports": exports}}).to_string().into_bytes();
        let describe = |kind: &str, bytes: &[u8]| json!({"mediaType": kind, "digest": digest(bytes), "size": bytes.len()});
        let manifest = json!({"schemaVersion": 2, "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": describe("application/vnd.wasm.config.v0+json", &config), "layers": [describe(LAYER, bytes)]}).to_string();
        in_time(async {
            let auth = repository.log_in("pull,push").await?;
            client
                .auth(reference, &auth, RegistryOperation::Push)
                .await?;
            for blob in [bytes, &config] {
                client
                    .push_blob(reference, blob.to_vec(), &digest(blob))
                    .await?;
            }
            Ok(client
                .push_manifest_raw(
                    reference,
                    manifest.clone(),
                    http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE),
                )
                .await?)
        })
        .await?;
        Ok(repository.pinned(&digest(manifest.as_bytes())))
    }

    /// Gets a module. One that is pinned comes from the cache if it can. A tag does only in an outage.
    pub async fn pull(&self, source: &str, credentials: &DockerConfig) -> Result<Pulled, Error> {
        let repository = self.open(source, credentials)?;
        let key = self.key.as_ref();
        let latest = in_time(async { repository.module(&repository.resolve().await?, key).await });
        match (latest.await, repository.last_manifest()) {
            (Err(Error::Unavailable(cause)), Some(manifest)) => {
                let reference = &repository.reference;
                tracing::warn!(
                    "using the cached {reference}, for the registry is unavailable: {cause}"
                );
                in_time(repository.module(&manifest, key)).await
            }
            (result, _) => result,
        }
    }
}

impl Repository {
    fn pinned(&self, id: &str) -> String {
        format!(
            "{SCHEME}{}/{}@{id}",
            self.reference.registry(),
            self.reference.repository()
        )
    }

    async fn log_in(&self, actions: &str) -> Result<RegistryAuth, Error> {
        let repository = self.reference.repository();
        let credential = self
            .credentials
            .for_repository(self.reference.registry(), repository)?;
        let scope = format!("repository:{repository}:{actions}");
        token::log_in(&self.base_url, &scope, credential, &self.authorities).await
    }

    async fn auth(&self) -> Result<&RegistryAuth, Error> {
        self.pull_auth.get_or_try_init(|| self.log_in("pull")).await
    }

    /// The manifest that the reference names.
    async fn resolve(&self) -> Result<Vec<u8>, Error> {
        if let Some(manifest) = self.reference.digest().and_then(|id| self.cache.blob(id)) {
            return Ok(manifest);
        }

        // Docker Hub counts a GET of a manifest as a pull, and a HEAD not.
        if self.last_manifest().is_some() {
            let auth = self.auth().await?;
            let id = self
                .client
                .fetch_manifest_digest(&self.reference, auth)
                .await?;
            if let Some(manifest) = self.cache.blob(&id) {
                return Ok(manifest);
            }
        }
        let manifest = self.manifest(&self.reference).await?;
        match serde_json::from_slice::<Value>(&manifest) {
            Ok(_) => Ok(manifest),
            Err(_) => Err(Error::Unavailable("its answer is not a manifest".into())),
        }
    }

    /// The manifest of the module that the reference gave when it was last pulled.
    fn last_manifest(&self) -> Option<Vec<u8>> {
        let id = self.cache.recall(&self.reference.whole())?;
        self.cache.blob(&String::from_utf8_lossy(&id))
    }

    /// The module that `manifest` describes, if `key` has signed it or there is none.
    async fn module(&self, manifest: &[u8], key: Option<&PublicKey>) -> Result<Pulled, Error> {
        let id = self.cache.add_blob(manifest);
        if let Some(key) = key {
            signature::verify(self, &id, key).await?;
        }

        let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
        let layers = manifest["layers"].as_array().into_iter().flatten();
        let layers: Vec<_> = layers.filter(|layer| layer["mediaType"] == LAYER).collect();
        let [layer] = layers[..] else {
            return Err(Error::Refused(format!(
                "it is no module: it must have one layer of type {LAYER}"
            )));
        };

        let bytes = self.blob(layer, self.max_module_bytes).await?;
        self.cache.add_blob(&bytes);
        self.cache.remember(&self.reference.whole(), id.as_bytes());
        Ok(Pulled {
            bytes,
            pinned: self.pinned(&id),
        })
    }

    async fn manifest(&self, reference: &Reference) -> Result<Vec<u8>, Error> {
        let (bytes, _) = self
            .client
            .pull_manifest_raw(reference, self.auth().await?, &[OCI_IMAGE_MEDIA_TYPE])
            .await?;
        match reference.digest().is_none_or(|pin| pin == digest(&bytes)) {
            true => Ok(bytes.into()),
            false => Err(Error::Refused(
                "the registry's manifest does not have the pinned digest".into(),
            )),
        }
    }

    /// The blob that a manifest's `descriptor` names, of at most `limit` bytes.
    async fn blob(&self, descriptor: &Value, limit: usize) -> Result<Vec<u8>, Error> {
        let id = descriptor["digest"]
            .as_str()
            .filter(|id| cache::is_digest(id))
            .ok_or_else(|| Error::Refused("a layer has no SHA-256 digest".into()))?;
        if let Some(bytes) = self.cache.blob(id) {
            return Ok(bytes);
        }
        let too_large = || {
            Error::Refused(format!(
                "a layer is larger than the limit of {} MiB",
                limit >> 20
            ))
        };
        descriptor["size"]
            .as_u64()
            .filter(|size| *size <= limit as u64)
            .ok_or_else(too_large)?;
        self.client
            .store_auth_if_needed(self.reference.resolve_registry(), self.auth().await?)
            .await;
        let (mut stream, mut bytes) = (
            self.client.pull_blob_stream(&self.reference, id).await?,
            Vec::new(),
        );
        while let Some(chunk) = stream
            .try_next()
            .await
            .map_err(|error| Error::Unavailable(format!("a layer cannot be read: {error}")))?
        {
            bytes.extend_from_slice(&chunk);
            (bytes.len() <= limit).then_some(()).ok_or_else(too_large)?;
        }
        if digest(&bytes) == id {
            Ok(bytes)
        } else {
            Err(Error::Refused("a layer does not have its digest".into()))
        }
    }
}
