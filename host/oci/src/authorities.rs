//! A registry's private certificate authorities.

use oci_client::client::{Certificate, CertificateEncoding};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::Error;

/// Some certificates. The default is none.
#[derive(Clone, Default)]
pub struct Authorities(Vec<CertificateDer<'static>>);

impl Authorities {
    /// The certificates in a PEM file, of which there must be one.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        match found {
            Ok(certificates) if !certificates.is_empty() => Ok(Self(certificates)),
            _ => Err(Error::Refused("it holds no certificate in PEM".into())),
        }
    }

    pub(crate) fn for_oci_client(&self) -> Vec<Certificate> {
        let convert = |der: &CertificateDer<'_>| Certificate {
            encoding: CertificateEncoding::Der,
            data: der.to_vec(),
        };
        self.0.iter().map(convert).collect()
    }

    pub(crate) fn for_reqwest(&self) -> reqwest::Result<Vec<reqwest::Certificate>> {
        let convert = |der: &CertificateDer<'_>| reqwest::Certificate::from_der(der);
        self.0.iter().map(convert).collect()
    }
}
