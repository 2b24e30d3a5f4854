//! The types that Kubernetes' libraries add.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use semver::Version;

use crate::Value;
use crate::formats::url::Url;
use trimtab_conventions::quantity::Amount;

/// A quantity, URL, IP address, CIDR, version or named format. Only an expression can make one.
#[derive(Clone, Debug)]
pub struct Opaque {
    typed: Arc<Typed>,
    bytes: usize,
}

#[derive(Debug)]
pub(super) enum Typed {
    Quantity(Amount),
    Url(Box<Url>),
    Ip(IpAddr),
    Cidr(IpNet),
    Semver(Version),
    Format(&'static str),
}

impl Typed {
    /// It as a value that holds about `bytes` of text.
    pub fn into_value(self, bytes: usize) -> Value {
        Value::Opaque(Opaque {
            typed: Arc::new(self),
            bytes,
        })
    }

    pub fn of(value: &Value) -> Option<&Self> {
        match value {
            Value::Opaque(opaque) => Some(&opaque.typed),
            _ => None,
        }
    }
}

impl Opaque {
    pub(crate) fn type_name(&self) -> &'static str {
        match *self.typed {
            Typed::Quantity(_) => "kubernetes.Quantity",
            Typed::Url(_) => "kubernetes.URL",
            Typed::Ip(_) => "net.IP",
            Typed::Cidr(_) => "net.CIDR",
            Typed::Semver(_) => "kubernetes.Semver",
            Typed::Format(_) => "kubernetes.NamedFormat",
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        match (&*self.typed, &*other.typed) {
            (Typed::Quantity(left), Typed::Quantity(right)) => left.nanos == right.nanos,
            (Typed::Url(left), Typed::Url(right)) => left == right,
            (Typed::Ip(left), Typed::Ip(right)) => left == right,
            (Typed::Cidr(left), Typed::Cidr(right)) => left == right,
            (Typed::Semver(left), Typed::Semver(right)) => left.cmp_precedence(right).is_eq(),
            (Typed::Format(left), Typed::Format(right)) => left == right,
            _ => false,
        }
    }
}
