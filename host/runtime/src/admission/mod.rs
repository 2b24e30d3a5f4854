//! Admission in a running host.
//!
//! `server` takes the API server's requests on a thread of its own, and `reviews` answers them from a [`Desk`] that
//! the host's loop publishes. So no request waits for that loop. `registrar` is a task that keeps the cluster's
//! webhook configurations and ValidatingAdmissionPolicies in step with the modules, with `certificates` and `probe`.

mod certificates;
mod probe;
mod registrar;
mod reviews;
mod server;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use trimtab_admission::Address;
use trimtab_kube::Clusters;

use self::certificates::Certificates;
use self::registrar::{Registrar, Site};
pub use self::registrar::{Standing, Want};
use self::reviews::Reviews;
pub use self::reviews::{Absence, Desk};
use self::server::Server;
use crate::config::Config;
use crate::metrics::ReviewMetrics;

/// A Service goes on sending requests to a Pod for a moment after that has been told to stop.
const LINGER: Duration = Duration::from_secs(5);

/// The host's side of admission. Dropping it closes the webhook's port, and leaves the cluster's objects as they are.
pub struct Admission {
    webhook: Option<Webhook>,
    wants: watch::Sender<BTreeMap<String, Want>>,
    standings: watch::Receiver<BTreeMap<String, (Want, Standing)>>,
    _tasks: JoinSet<()>,
}

struct Webhook {
    desk: watch::Sender<Option<Desk>>,
    tls: watch::Receiver<Option<TlsAcceptor>>,
    is_behind_service: bool,
    _server: Server,
}

impl Admission {
    /// Opens the port of the `given` webhook, if there is one, and starts the registrar.
    pub fn start(
        config: &Config,
        given: Option<&crate::config::Webhook>,
        clusters: &Clusters,
        host_namespace: &str,
        metrics: ReviewMetrics,
    ) -> Result<Self> {
        let mut tasks = JoinSet::new();
        let mut webhook = None;
        let mut served = None;
        if let Some(given) = given {
            let (desk, desks) = watch::channel(None);
            let (acceptor, tls) = watch::channel(None);
            let server = Server::start(given.listen, tls.clone(), Reviews::new(desks, metrics))?;
            let address = match &given.url {
                Some(url) => Address::Url(url.trim_end_matches('/').into()),
                None => Address::Service {
                    namespace: host_namespace.into(),
                    port: server.port,
                },
            };
            let lifetime = given.certificate_lifetime;
            let certificates =
                Certificates::new(clusters.clone(), host_namespace, &address, lifetime)?;
            let (bundle, bundles) = watch::channel(None);
            tasks.spawn(certificates.keep(config.watch_period, acceptor, bundle));
            served = Some((address, bundles));
            webhook = Some(Webhook {
                desk,
                tls,
                is_behind_service: given.url.is_none(),
                _server: server,
            });
        }

        // A kubeconfig's `default` is where people work. A host outside the cluster has no Pods there.
        let is_by_chance = config.host_namespace.is_none()
            && host_namespace == "default"
            && webhook.as_ref().is_none_or(|own| !own.is_behind_service);
        let site = Site {
            host_namespace: host_namespace.into(),
            is_exempt: !is_by_chance,
            served,
        };
        let (wants, wanted) = watch::channel(BTreeMap::new());
        let (reports, standings) = watch::channel(BTreeMap::new());
        tasks.spawn(Registrar::new(clusters.clone(), site).run(
            wanted,
            reports,
            config.watch_period,
        ));
        Ok(Self {
            webhook,
            wants,
            standings,
            _tasks: tasks,
        })
    }

    /// Whether it has opened the webhook's port.
    pub fn has_webhook(&self) -> bool {
        self.webhook.is_some()
    }

    /// Gives the webhook what it reviews with from now on, if there is a webhook.
    pub fn publish(&self, desk: impl FnOnce() -> Desk) {
        if let Some(webhook) = &self.webhook {
            webhook.desk.send_replace(Some(desk()));
        }
    }

    /// By module, what the cluster is to hold. The objects of a module that is not named are left alone.
    pub fn want(&self, wants: BTreeMap<String, Want>) {
        if *self.wants.borrow() != wants {
            self.wants.send_replace(wants);
        }
    }

    /// How the objects of the module called `name` stand. None while the last [`Self::want`] is being worked on.
    pub fn standing(&self, name: &str) -> Option<Standing> {
        let (wants, standings) = (self.wants.borrow(), self.standings.borrow());
        let (want, standing) = standings.get(name)?;
        (wants.get(name) == Some(want)).then(|| standing.clone())
    }

    /// Whether the webhook has yet to get a certificate.
    pub fn lacks_certificate(&self) -> bool {
        let mut webhook = self.webhook.iter();
        webhook.any(|own| own.tls.borrow().is_none())
    }

    /// How long to go on answering after the host has been told to stop.
    pub fn linger(&self) -> Duration {
        match &self.webhook {
            Some(webhook) if webhook.is_behind_service => LINGER,
            _ => Duration::ZERO,
        }
    }
}
