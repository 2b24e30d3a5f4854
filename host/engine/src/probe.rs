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

    /// It as a URL.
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
        let (listed, asked) = (&self.0, &other.0);
        let (pattern, host) = (
            listed.host_str().unwrap_or_default(),
            asked.host_str().unwrap_or_default(),
        );
        let wildcard = pattern
            .strip_prefix('*')
            .filter(|suffix| suffix.starts_with('.'));
        let below = asked
            .path()
            .strip_prefix(listed.path().trim_end_matches('/'));
        // Some servers decode these, and only then resolve `..`.
        let disguised = |rest: &str| {
            ["%2f", "%5c", "..;"]
                .iter()
                .any(|part| rest.to_lowercase().contains(part))
        };
        listed.scheme() == asked.scheme()
            && listed.port_or_known_default() == asked.port_or_known_default()
            && wildcard.map_or(pattern == host, |suffix| host.ends_with(suffix))
            && below
                .is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !disguised(rest))
    }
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
        match (
            url.scheme(),
            url.host_str().map(str::to_lowercase),
            url.port(),
        ) {
            _ if !url.username().is_empty() || url.password().is_some() => {
                Err("a target may not have a user name or password".into())
            }
            ("http" | "https", Some(_), _) => Ok(Self(url)),
            ("tcp", Some(host), Some(port)) if matches!(url.path(), "" | "/") => {
                Url::parse(&format!("tcp://{host}:{port}"))
                    .map(Self)
                    .map_err(|_| form.into())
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
        match self.0.iter().any(|listed| listed.allows(address)) {
            true => Ok(()),
            false => Err(format!(
                "{address} is not among the module's spec.probeTargets"
            )),
        }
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
        /// Whether there was more.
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

/// A module, and a check. Modules share none, for each has its own list of allowed targets.
pub(crate) type CheckId = (usize, Check);

/// What the modules are told. A clone is a snapshot.
#[derive(Clone)]
pub(crate) enum ProbeResults {
    /// Nothing is probed.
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
    /// What to try.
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
