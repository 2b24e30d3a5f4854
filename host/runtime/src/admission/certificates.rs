//! Makes and rotates the webhook's certificates, in a Secret that all replicas share.
//!
//! Each certificate signs itself, so there is no CA to expire or to leak. The API server trusts all that are in the
//! Secret. A new one is added when a third of the newest one's life is left, and served when a sixth is. So the server
//! has long trusted a certificate when it first meets it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio_rustls::TlsAcceptor;
use trimtab_admission::{Address, SERVICE};
use trimtab_engine::Watch;
use trimtab_kube::{Clusters, Signal};
use trimtab_model::{Guard, Key, Kind, Object, RefusalKind, Request, Verb, write};

use crate::MANAGER;

/// The Secret's one key.
const ENTRY: &str = "certificates.json";
/// The server's clock may be behind the host's.
const BACKDATING: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Certificate {
    /// The DNS name or the IP address that it is for.
    host: String,
    not_after: Timestamp,
    certificate: String,
    key: String,
}

pub struct Certificates {
    clusters: Clusters,
    secret: Key,
    host: String,
    lifetime: Duration,
    /// From the oldest. They also bring back a Secret that someone has deleted.
    known: Vec<Certificate>,
}

pub fn secret_key(host_namespace: &str) -> Key {
    Kind::new("v1", "Secret").key(host_namespace, SERVICE)
}

impl Certificates {
    pub fn new(
        clusters: Clusters,
        namespace: &str,
        address: &Address,
        lifetime: Duration,
    ) -> Result<Self> {
        let host = match address {
            Address::Service { .. } => format!("{SERVICE}.{namespace}.svc"),
            Address::Url(url) => {
                let uri: axum::http::Uri =
                    url.parse().with_context(|| format!("{url} is no URL"))?;
                let host = uri.host().with_context(|| format!("{url} has no host"))?;
                host.trim_matches(['[', ']']).to_owned()
            }
        };
        Ok(Self {
            clusters,
            secret: secret_key(namespace),
            host,
            lifetime,
            known: Vec::new(),
        })
    }

    /// For ever gives the certificate to serve, and the `caBundle` in base64 or why there is none.
    pub async fn keep(
        mut self,
        watch_period: Duration,
        tls: watch::Sender<Option<TlsAcceptor>>,
        bundle: watch::Sender<Option<Result<String, String>>>,
    ) {
        let clusters = self.clusters.clone();
        let mut secret = Watch::all(self.secret.kind.clone(), &self.secret.namespace);
        secret.name = self.secret.name.clone();
        let changed = Notify::new();
        let follow = clusters.follow(&secret, watch_period, |signal| {
            if matches!(signal, Signal::Event(_)) {
                changed.notify_one();
            }
        });

        let rotate = async {
            loop {
                let mut wait = (self.lifetime / 24).min(Duration::from_secs(3600));
                let mut latest = bundle.borrow().clone();
                match self.refresh().await {
                    Ok(acceptor) => {
                        tls.send_replace(Some(acceptor));
                        latest = Some(Ok(self.ca_bundle()));
                    }
                    Err(error) => {
                        let cause = format!(
                            "its certificate cannot be kept in {}: {error:#}",
                            self.secret
                        );
                        if !matches!(latest, Some(Ok(_))) {
                            latest = Some(Err(cause.clone()));
                        }
                        tracing::warn!("the webhook: {cause}");
                        wait = wait.min(RETRY);
                    }
                }
                if *bundle.borrow() != latest {
                    bundle.send_replace(latest);
                }
                let _ = tokio::time::timeout(wait, changed.notified()).await;
            }
        };
        tokio::select! {
            _ = follow => {}
            _ = rotate => {}
        }
    }

    /// Brings the Secret up to date, and gives what to serve.
    async fn refresh(&mut self) -> Result<TlsAcceptor> {
        loop {
            let get = Request::new(MANAGER, self.secret.clone(), Verb::Get);
            let secret = self.clusters.send(&get).await?;
            let stored = secret.as_ref().and_then(read).unwrap_or_default();
            let now = Timestamp::now();
            let wanted = self.next(&stored, now)?;
            if wanted != stored {
                match self
                    .clusters
                    .send(&self.write(secret.as_ref(), &wanted))
                    .await
                {
                    // Another replica was first.
                    Err(refusal) if refusal.kind == RefusalKind::Conflict => continue,
                    reply => reply?,
                };
            }
            self.known = wanted;
            let mut own = self.known.iter().filter(|own| own.host == self.host);
            let served = own.find(|own| own.not_after > now + self.lifetime / 6);
            return acceptor(served.expect("`next` has seen to that"));
        }
    }

    /// What the Secret should hold, given what it does.
    fn next(&self, stored: &[Certificate], now: Timestamp) -> Result<Vec<Certificate>> {
        let mut all = if stored.is_empty() {
            self.known.clone()
        } else {
            stored.to_vec()
        };
        all.retain(|own| own.not_after > now && acceptor(own).is_ok());
        let is_young =
            |own: &Certificate| own.host == self.host && own.not_after > now + self.lifetime / 3;
        if !all.iter().any(is_young) {
            all.push(generate(&self.host, now, self.lifetime)?);
        }
        Ok(all)
    }

    fn write(&self, secret: Option<&Object>, certificates: &[Certificate]) -> Request {
        let mut body = write::identity(&self.secret);
        body["data"] = json!({ENTRY: BASE64_STANDARD.encode(json!(certificates).to_string())});
        let apply = Verb::Apply { body, force: true };
        let absent = Guard {
            absent: true,
            ..Guard::default()
        };
        Request {
            guard: secret.map_or(absent, Guard::unchanged),
            ..Request::new(MANAGER, self.secret.clone(), apply)
        }
    }

    fn ca_bundle(&self) -> String {
        let own = self.known.iter().filter(|own| own.host == self.host);
        BASE64_STANDARD.encode(String::from_iter(own.map(|own| own.certificate.as_str())))
    }
}

fn read(secret: &Object) -> Option<Vec<Certificate>> {
    let text = BASE64_STANDARD.decode(secret.value()["data"][ENTRY].as_str()?);
    serde_json::from_slice(&text.ok()?).ok()
}

fn generate(host: &str, now: Timestamp, lifetime: Duration) -> Result<Certificate> {
    let since_epoch = now.as_duration().unsigned_abs();
    let at = |time: Duration| rcgen::date_time_ymd(1970, 1, 1) + time;
    let mut params = CertificateParams::new([host.to_owned()])?;
    params.not_before = at(since_epoch - BACKDATING);
    params.not_after = at(since_epoch + lifetime);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // A verifier looks an issuer up by its name, so no two may share one.
    let name = format!("trimtab {}", now.as_millisecond());
    params.distinguished_name.push(DnType::CommonName, name);

    // Under load the server often opens new connections, and to sign with P-384, the default, is slow.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    Ok(Certificate {
        host: host.into(),
        not_after: now + lifetime,
        certificate: params.self_signed(&key)?.pem(),
        key: key.serialize_pem(),
    })
}

fn acceptor(own: &Certificate) -> Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_slice(own.certificate.as_bytes())?;
    let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes())?;
    #[allow(
        deprecated,
        reason = "ring is the provider of the host's other connections too"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}
