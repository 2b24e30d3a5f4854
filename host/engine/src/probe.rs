//! Reachability checks: what a live module may ask for, and what it is told.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use imbl::OrdMap;
use url::Url;

/// What to reach: an `http` or `https` URL, or `tcp://HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(Url);

impl Address {
    const MAX_BYTES: usize = 2048;

    /// The address, normalised: no fragment, and the host in lower case.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Whether a connection is all that is asked for.
    pub fn is_tcp(&self) -> bool {
        self.0.scheme() == "tcp"
    }

    /// Whether this entry of a user's list allows `other`. A host that starts with `*.` stands for
    /// the names below it, and a path for the paths below it.
    fn allows(&self, other: &Self) -> bool {
        let listed = &self.0;
        let asked = &other.0;
        listed.scheme() == asked.scheme()
            && listed.port_or_known_default() == asked.port_or_known_default()
            && host_matches(listed, asked)
            && is_at_or_below(asked.path(), listed.path())
    }
}

/// Only a leading `*.` is special. A general glob would allow more than the user has listed.
fn host_matches(listed: &Url, asked: &Url) -> bool {
    let pattern = listed.host_str().unwrap_or_default();
    let host = asked.host_str().unwrap_or_default();
    match pattern.strip_prefix('*') {
        Some(suffix) if suffix.starts_with('.') => host.ends_with(suffix),
        _ => host == pattern,
    }
}

fn is_at_or_below(path: &str, base: &str) -> bool {
    let Some(rest) = path.strip_prefix(base.trim_end_matches('/')) else {
        return false;
    };
    if !rest.is_empty() && !rest.starts_with('/') {
        return false;
    }

    // Some servers decode these, and only then resolve `..`.
    let rest = rest.to_lowercase();
    !["%2f", "%5c", "..;"].iter().any(|part| rest.contains(part))
}

impl FromStr for Address {
    type Err = String;

    /// The error does not quote `text`, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > Self::MAX_BYTES {
            return Err(format!(
                "a target may have at most {} bytes",
                Self::MAX_BYTES
            ));
        }
        let form = "a target is an http or https URL, or tcp://HOST:PORT";
        let mut url = Url::parse(text).map_err(|error| format!("{form} ({error})"))?;
        url.set_fragment(None);
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a target may not have a user name or password".into());
        }

        let Some(host) = url.host_str() else {
            return Err(form.into());
        };
        match (url.scheme(), url.port()) {
            ("http" | "https", _) => Ok(Self(url)),
            ("tcp", Some(port)) if matches!(url.path(), "" | "/") => {
                // `Url` lowers the case of a host only for the schemes that it knows.
                let normalized = format!("tcp://{}:{port}", host.to_lowercase());
                let url = Url::parse(&normalized).map_err(|_| form)?;
                Ok(Self(url))
            }
            _ => Err(form.into()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The targets that a user lets one module probe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allowed(pub Arc<[Address]>);

impl Allowed {
    /// Refuses an address that is not listed.
    pub fn check(&self, address: &Address) -> Result<(), String> {
        if self.0.iter().any(|listed| listed.allows(address)) {
            return Ok(());
        }
        Err(format!(
            "{address} is not among the module's spec.probeTargets"
        ))
    }
}

/// A check that is repeated.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Check {
    /// What to reach.
    pub address: Address,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<Arc<str>>,
    /// The pause between two tries.
    pub interval: Duration,
    /// How long one try may take.
    pub timeout: Duration,
}

impl Check {
    /// The check with its times brought within what the host allows.
    pub(crate) fn bounded(self) -> Self {
        let timeout = self
            .timeout
            .clamp(Duration::from_millis(100), Duration::from_secs(30));
        Self {
            interval: self.interval.max(Duration::from_secs(1)),
            timeout,
            ..self
        }
    }
}

/// The latest result of a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// The first try has not ended.
    Pending,
    /// The host does not probe, and was given no result.
    Unavailable,
    /// The connection opened.
    Connected,
    /// The server answered.
    Replied {
        /// The status code, after redirects.
        status: u16,
        /// At most [`Self::MAX_BODY_BYTES`] of the body.
        body: Arc<[u8]>,
        /// Whether the body was longer than that.
        truncated: bool,
    },
    /// The target was not reached, for this cause.
    Failed(String),
}

impl Observation {
    /// How much of a reply's body a module gets.
    pub const MAX_BODY_BYTES: usize = 16 << 10;

    /// A reply, with `body` cut to the cap.
    pub fn replied(status: u16, body: &[u8]) -> Self {
        let kept = &body[..body.len().min(Self::MAX_BODY_BYTES)];
        Self::Replied {
            status,
            body: kept.into(),
            truncated: kept.len() < body.len(),
        }
    }
}

/// Results that stand in for probing.
pub type Observations = BTreeMap<Address, Observation>;

/// A module's index, and a check. Modules share no checks, since each has its own allowed targets.
pub(crate) type CheckId = (usize, Check);

/// The latest result of each check. A clone is cheap, and does not see later results.
#[derive(Clone)]
pub(crate) enum ProbeResults {
    /// Nothing is probed. The user has supplied these, or none.
    Given(Arc<Observations>),
    Probed(OrdMap<CheckId, Observation>),
}

impl Default for ProbeResults {
    fn default() -> Self {
        Self::Given(Arc::default())
    }
}

impl ProbeResults {
    pub fn get(&self, module: usize, check: &Check) -> Observation {
        match self {
            Self::Given(given) => given
                .get(&check.address)
                .cloned()
                .unwrap_or(Observation::Unavailable),
            Self::Probed(seen) => seen
                .get(&(module, check.clone()))
                .cloned()
                .unwrap_or(Observation::Pending),
        }
    }
}

/// One try that the engine wants made.
#[derive(Clone, Debug)]
pub struct Probe {
    pub(crate) module: usize,
    /// Its interval and timeout are already within the host's bounds.
    pub check: Check,
    /// Where a redirect may lead.
    pub allowed: Allowed,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_listed_is_allowed() {
        for (listed, asked, allowed) in [
            ("https://a.example", "https://A.example:443/any?x=1", true),
            ("https://a.example", "http://a.example", false),
            ("https://a.example", "https://a.example:8443", false),
            ("https://a.example", "https://a.example.b.example", false),
            ("https://a.example", "tcp://a.example:443", false),
            (
                "https://a.example/health",
                "https://a.example/health/deep",
                true,
            ),
            (
                "https://a.example/health/",
                "https://a.example/health",
                true,
            ),
            (
                "https://a.example/health",
                "https://a.example/healthz",
                false,
            ),
            (
                "https://a.example/health",
                "https://a.example/health/../admin",
                false,
            ),
            (
                "https://a.example/health",
                "https://a.example/health/%2e%2e/admin",
                false,
            ),
            (
                "https://a.example/health",
                "https://a.example/health/..%2Fadmin",
                false,
            ),
            ("https://*.apps.example", "https://oauth.apps.example", true),
            ("https://*.apps.example", "https://badapps.example", false),
            ("tcp://DB.example:5432", "tcp://db.example:5432", true),
            ("tcp://db.example:5432", "tcp://db.example:22", false),
        ] {
            let list = Allowed([listed.parse().unwrap()].into());
            assert_eq!(
                list.check(&asked.parse().unwrap()).is_ok(),
                allowed,
                "{listed} {asked}"
            );
        }
    }

    #[test]
    fn other_forms_are_no_address() {
        for text in [
            "a.example",
            "file:///etc/hosts",
            "tcp://a.example",
            "https://me:secret@a.example",
        ] {
            assert!(!text.parse::<Address>().unwrap_err().contains("secret"));
        }
    }
}
