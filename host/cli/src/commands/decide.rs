//! Sets a preview up from a command's arguments, and logs its decisions.

use std::sync::Arc;

use anyhow::{Result, ensure};
use trimtab_engine::{Decision, LogLine};
use trimtab_files::Places;
use trimtab_journal::Record;
use trimtab_loader::ModuleSet;
use trimtab_memory::Cluster;
use trimtab_model::Key;
use trimtab_preview::{Network, Preview, Progress};

use super::setup;
use crate::args::{Files, Live};
use crate::progress::Spinner;

/// Reads all that the modules of `set` may read, from files or from a cluster.
pub fn preview(set: &ModuleSet, files: &Files, live: &Live) -> Result<(Preview, Places)> {
    let connection = &live.connection;
    let connects = connection.kubeconfig.is_some() || connection.context.is_some();
    ensure!(
        live.live || !connects || !files.files.is_empty(),
        "to read the cluster, add --live"
    );
    let observations = setup::observations(files)?;
    let runtime = setup::runtime()?;

    let mut servers = None;
    let (cluster, places) = if live.live {
        let mut clusters = runtime.block_on(setup::kube_clusters(connection, set))?;
        let _spinner = Spinner::new("reading the cluster");
        let objects = runtime.block_on(clusters.read_for(&set.modules))?;
        let catalog = clusters.catalog().clone();
        if !live.no_server_dry_run {
            servers = Some(clusters);
        }
        (
            Cluster::holding(catalog, objects, setup::now(files)),
            Places::default(),
        )
    } else {
        setup::cluster_to_preview(files, set)?
    };
    let preview = Preview {
        cluster,
        observations,
        network: Network {
            runtime,
            may_probe: live.live,
            servers,
        },
        concurrency: trimtab_sandbox::MAX_CALLS,
    };
    Ok((preview, places))
}

/// A preview of a state that is given, for modules whose probes are really made.
pub fn preview_with_probes(cluster: Cluster, files: &Files) -> Result<Preview> {
    Ok(Preview {
        cluster,
        observations: setup::observations(files)?,
        network: Network {
            runtime: setup::runtime()?,
            may_probe: true,
            servers: None,
        },
        concurrency: trimtab_sandbox::MAX_CALLS,
    })
}

/// Shows a preview's progress on the terminal, until it is dropped.
pub fn spinner() -> impl Fn(Progress) {
    let spinner = Spinner::new("deciding");
    move |progress| match progress {
        Progress::Decided => spinner.count("decisions"),
        Progress::Confirming => spinner.say(|| "asking the server by dry run".into()),
    }
}

/// The last decision of the modules of `set` for each object.
pub fn all(preview: &Preview, set: &ModuleSet) -> Vec<Arc<Decision>> {
    preview.decide(preview.engine(set.shadowed()), &spinner())
}

/// What a module logged in one decision, and how it failed.
pub struct Logs {
    module: Arc<str>,
    object: Key,
    lines: Box<[LogLine]>,
    failure: Option<Box<str>>,
}

impl Logs {
    pub fn of(record: &Record<'_>) -> Self {
        Self {
            module: record.module().clone(),
            object: record.object().clone(),
            lines: record.logs().into(),
            failure: record.reason().err().map(Box::from),
        }
    }

    pub fn log(&self) {
        let Self { module, object, .. } = self;
        trimtab_runtime::logs::module_lines(module, object, &self.lines);
        if let Some(failure) = &self.failure {
            tracing::error!("{module}: {object}: {failure}");
        }
    }
}

/// Logs what the modules logged and each failure, and says whether there was one.
pub fn log(decisions: &[Arc<Decision>]) -> bool {
    for decision in decisions {
        Logs::of(&Record::new(decision, decision.secrets())).log();
    }
    decisions.iter().any(|decision| decision.result.is_err())
}
