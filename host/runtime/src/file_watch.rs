//! Loads modules again when their files change.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::sync::mpsc::UnboundedSender;
use trimtab_loader::{Loaded, Loader, ModuleList, ModuleSet, Resource};

/// Polling follows a file through an editor's rename and a mounted ConfigMap's links. The system's
/// file events do not.
const POLL_PERIOD: Duration = Duration::from_millis(200);

/// When a file was last changed, and its size. A missing file has none.
type Stamp = Option<(SystemTime, u64)>;

/// Holds given modules to the same rules as those from the cluster, and checks that they can run
/// together.
pub fn check(modules: &mut [Loaded], namespace: Option<&str>) -> Result<ModuleSet> {
    for module in modules.iter_mut() {
        module.demand_grants();
    }
    ModuleSet::new(modules, namespace)
}

/// A list of modules, and what is needed to load it.
pub struct FileWatch {
    pub loader: Loader,
    pub list: ModuleList,
    /// The one namespace that modules are kept to.
    pub namespace: Option<String>,
}

impl FileWatch {
    /// Starts a thread that sends the modules each time that their files have changed. It ends
    /// when the receiver is dropped.
    pub fn spawn(self, sender: UnboundedSender<Vec<Loaded>>) {
        let mut paths = self.paths();
        let mut at_last_load = stamps(&paths);
        let mut at_last_poll = at_last_load.clone();
        std::thread::spawn(move || {
            while !sender.is_closed() {
                std::thread::sleep(POLL_PERIOD);
                let current = stamps(&paths);
                // A file that differs from one poll to the next may be half written.
                let is_steady = current == at_last_poll;
                at_last_poll = current;
                if !is_steady || at_last_poll == at_last_load {
                    continue;
                }

                paths = self.paths();
                at_last_load = stamps(&paths);
                match self.load() {
                    Ok(modules) => {
                        let _ = sender.send(modules);
                    }
                    Err(error) => tracing::error!("the modules stay as they are: {error:#}"),
                }
            }
        });
    }

    fn load(&self) -> Result<Vec<Loaded>> {
        let mut modules = self.loader.load_list(&self.list)?;
        check(&mut modules, self.namespace.as_deref())?;
        Ok(modules)
    }

    /// The list's files and the components that they name, whether or not those load.
    fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for argument in &self.list.modules {
            paths.push(argument.into());
            for resource in Resource::find(argument, Path::new("")).unwrap_or_default() {
                paths.extend(resource.file);
                paths.push(resource.folder.join(resource.spec.source));
            }
        }
        paths
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<Stamp> {
    paths.iter().map(|path| stamp(path)).collect()
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
