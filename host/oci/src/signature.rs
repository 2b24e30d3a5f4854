//! Checks cosign's signatures against one public key, with no transparency log.
//!
//! cosign 3 attaches a Sigstore bundle as a referrer. cosign 2 puts a payload under the tag `sha256-DIGEST.sig`.

use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::Reference;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::{Error, Repository};

/// What a P-256 key starts with in DER. The point follows.
const P256: [u8; 26] = *b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const IN_TOTO: &str = "application/vnd.in-toto+json";
const MAX_SIGNATURES: usize = 64;
const MAX_BYTES: usize = 1 << 20;

/// An ECDSA P-256 key, as `cosign generate-key-pair` makes.
#[derive(Clone)]
pub struct PublicKey(Vec<u8>);

impl PublicKey {
    /// Reads a PEM file's text.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let point = SubjectPublicKeyInfoDer::from_pem_slice(pem)
            .ok()
            .and_then(|der| Some(der.strip_prefix(&P256)?.to_vec()));
        point.map(Self).ok_or_else(|| {
            Error::Refused("it is not an ECDSA P-256 public key in PEM, such as cosign.pub".into())
        })
    }

    /// Whether a DSSE envelope, or a payload in the same form without a type, vouches for the manifest `id`.
    fn accepts(&self, envelope: &Value, id: &str) -> bool {
        let decode = |value: &Value| {
            BASE64_STANDARD
                .decode(value.as_str().unwrap_or_default())
                .unwrap_or_default()
        };
        let payload = decode(&envelope["payload"]);
        let claim: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let (message, is_about_it) = match envelope["payloadType"] == IN_TOTO {
            // An attestation, such as a scan's report, is signed alike and approves nothing.
            true => (
                [
                    format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len()).as_bytes(),
                    &payload,
                ]
                .concat(),
                claim["predicateType"] == "https://sigstore.dev/cosign/sign/v1"
                    && claim["subject"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .any(|subject| {
                            subject["digest"]["sha256"].as_str() == id.strip_prefix("sha256:")
                        }),
            ),
            false => (
                payload,
                claim["critical"]["image"]["docker-manifest-digest"] == id,
            ),
        };
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.0);
        is_about_it
            && envelope["signatures"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|own| key.verify(&message, &decode(&own["sig"])).is_ok())
    }
}

pub(crate) async fn verify(
    repository: &Repository,
    id: &str,
    key: &PublicKey,
) -> Result<(), Error> {
    let name = format!("signature of {id}");
    if repository
        .cache
        .recall(&name)
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .is_some_and(|kept| key.accepts(&kept, id))
    {
        return Ok(());
    }
    let all = envelopes(repository, id).await?;
    let good = all
        .iter()
        .find(|envelope| key.accepts(envelope, id))
        .ok_or_else(|| {
            Error::Refused(
                if all.is_empty() {
                    "it has no cosign signature"
                } else {
                    "none of its cosign signatures is valid for the configured key"
                }
                .into(),
            )
        })?;
    repository
        .cache
        .remember(&name, good.to_string().as_bytes());
    Ok(())
}

async fn envelopes(repository: &Repository, id: &str) -> Result<Vec<Value>, Error> {
    let Repository {
        client, reference, ..
    } = repository;
    let tagged = Reference::with_tag(
        reference.registry().into(),
        reference.repository().into(),
        format!("{}.sig", id.replace(':', "-")),
    );
    client
        .store_auth_if_needed(reference.resolve_registry(), repository.auth().await?)
        .await;
    let referrers = match client
        .pull_referrers(&reference.clone_with_digest(id.into()), None)
        .await
        .map_err(Error::from)
    {
        Err(Error::Unavailable(cause)) => return Err(Error::Unavailable(cause)),
        other => other.map(|index| index.manifests).unwrap_or_default(),
    };
    let mut found = Vec::new();
    for holder in referrers
        .into_iter()
        .take(MAX_SIGNATURES)
        .map(|entry| reference.clone_with_digest(entry.digest))
        .chain([tagged])
    {
        let manifest: Value = match repository.manifest(&holder).await {
            Err(Error::Missing) => continue,
            other => serde_json::from_slice(&other?).unwrap_or_default(),
        };
        for layer in manifest["layers"]
            .as_array()
            .into_iter()
            .flatten()
            // An attestation can be far larger than any signature.
            .filter(|layer| {
                layer["size"]
                    .as_u64()
                    .is_some_and(|size| size <= MAX_BYTES as u64)
            })
            .take(MAX_SIGNATURES)
        {
            if let Some(signature) = layer["annotations"].get("dev.cosignproject.cosign/signature")
            {
                let payload = BASE64_STANDARD.encode(repository.blob(layer, MAX_BYTES).await?);
                found.push(json!({"payload": payload, "signatures": [{"sig": signature}]}));
            } else if layer["mediaType"]
                .as_str()
                .is_some_and(|kind| kind.starts_with("application/vnd.dev.sigstore.bundle"))
            {
                let mut bundle: Value =
                    serde_json::from_slice(&repository.blob(layer, MAX_BYTES).await?)
                        .unwrap_or_default();
                found.extend(bundle.get_mut("dsseEnvelope").map(Value::take));
            }
        }
    }
    Ok(found)
}
