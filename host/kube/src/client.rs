//! Makes an HTTP client from a kubeconfig's settings.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use http::header::USER_AGENT;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::{Client, Config};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use tower::ServiceBuilder;

use crate::response::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const AGENT: &str = concat!("trimtab/", env!("CARGO_PKG_VERSION"));

/// The credentials in `config` must have been resolved.
pub(crate) fn build(mut config: Config) -> Result<Client, String> {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    // A write that timed out may have happened. The engine decides again, and never resends (rule 3).
    config.default_retry = false;
    config
        .headers
        .push((USER_AGENT, HeaderValue::from_static(AGENT)));

    match Client::try_from(config.clone()).map_err(|error| causes(&error)) {
        Err(cause) if cause.contains("UnsupportedCertVersion") => with_v1_certificate(config)
            .map_err(|error| format!("its client certificate is X.509 version 1: {error}")),
        result => result,
    }
}

/// `openssl x509 -req` long made certificates of version 1, and the API server takes them. rustls can send
/// one, but fails as it compares it with its key. This client skips that comparison.
fn with_v1_certificate(mut config: Config) -> Result<Client, Box<dyn Error>> {
    if config.proxy_url.is_some() || config.tls_server_name.is_some() {
        return Err(
            "that works with neither a proxy nor a tls-server-name; issue one of version 3".into(),
        );
    }

    let user = &mut config.auth_info;
    let certificate = pem(
        user.client_certificate_data.take().as_deref(),
        user.client_certificate.take(),
    )?;
    let key_data = user.client_key_data.take();
    let key = pem(
        key_data.as_ref().map(ExposeSecret::expose_secret),
        user.client_key.take(),
    )?;
    let chain = CertificateDer::pem_slice_iter(&certificate).collect::<Result<_, _>>()?;

    let mut tls = config.rustls_client_config()?;
    let keys = tls.crypto_provider().key_provider;
    let key = keys.load_private_key(PrivateKeyDer::from_pem_slice(&key)?)?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));

    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .build();
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer()?)
        .service(
            hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector),
        );
    Ok(Client::new(service, config.default_namespace))
}

fn pem(base64: Option<&str>, path: Option<String>) -> Result<Vec<u8>, Box<dyn Error>> {
    match base64 {
        Some(text) => Ok(BASE64_STANDARD.decode(text)?),
        None => Ok(std::fs::read(path.unwrap_or_default())?),
    }
}
