//! What a driver needs from the clusters that it works on.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;
use trimtab_engine::Watch;
use trimtab_model::schema::Catalog;
use trimtab_model::{Kind, Request};

use crate::{Answer, Clusters, Filter, Signal};

/// The API servers behind a driver: [`Clusters`], or something that shows the driver a part of them.
pub trait Api: Clone + Send + Sync + 'static {
    /// A watch that is being followed. Dropping it ends that.
    type Subscription;

    /// The kinds that have been discovered or learnt.
    fn catalog(&self) -> &Catalog;

    /// Whether `kind` can be watched yet.
    fn knows(&self, kind: &Kind) -> bool;

    /// Whether it shows one namespace only, and no cluster-scoped object.
    fn is_confined(&self) -> bool {
        false
    }

    /// Takes what an engine has learnt from CRDs.
    fn learn(&mut self, catalog: &Catalog);

    /// Sends one request, once.
    fn send(&self, request: &Request) -> impl Future<Output = Answer> + Send;

    /// Delivers a list of `watch`, and then each change. `period` is how long one watch request lasts.
    fn subscribe(
        self: Arc<Self>,
        watch: Watch,
        period: Duration,
        deliver: impl Fn(Signal) + Send + Sync + 'static,
    ) -> Self::Subscription;

    /// As [`Self::subscribe`], but it may deliver only so much of each object as `filter` keeps.
    fn subscribe_filtered(
        self: Arc<Self>,
        watch: Watch,
        period: Duration,
        _filter: Filter,
        deliver: impl Fn(Signal) + Send + Sync + 'static,
    ) -> Self::Subscription {
        self.subscribe(watch, period, deliver)
    }
}

/// The task that follows one watch on a server, until this is dropped.
pub struct WatchTask(AbortHandle);

impl Drop for WatchTask {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Api for Clusters {
    type Subscription = WatchTask;

    fn catalog(&self) -> &Catalog {
        Clusters::catalog(self)
    }

    fn knows(&self, kind: &Kind) -> bool {
        Clusters::knows(self, kind)
    }

    fn is_confined(&self) -> bool {
        self.account.is_some()
    }

    fn learn(&mut self, catalog: &Catalog) {
        Clusters::learn(self, catalog);
    }

    async fn send(&self, request: &Request) -> Answer {
        self.exchange(request).await
    }

    fn subscribe(
        self: Arc<Self>,
        watch: Watch,
        period: Duration,
        deliver: impl Fn(Signal) + Send + Sync + 'static,
    ) -> WatchTask {
        let task = tokio::spawn(async move { self.follow(&watch, period, deliver).await });
        WatchTask(task.abort_handle())
    }

    fn subscribe_filtered(
        self: Arc<Self>,
        watch: Watch,
        period: Duration,
        filter: Filter,
        deliver: impl Fn(Signal) + Send + Sync + 'static,
    ) -> WatchTask {
        let follow = async move { self.follow_filtered(&watch, period, filter, deliver).await };
        WatchTask(tokio::spawn(follow).abort_handle())
    }
}
