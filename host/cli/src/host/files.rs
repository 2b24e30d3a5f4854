//! Modules from `-m`, and their hot swap under `--watch`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::sync::mpsc::UnboundedSender;
use trimtab_loader::{Loaded, Loader, ModuleSet, Resource};

use super::Message;
use crate::args::Modules;
use crate::modules;

/// Polling follows a file through an editor's rename and a mounted ConfigMap's links, as events do not.
const POLL: Duration = Duration::from_millis(200);

/// The modules of `-m`, checked.
pub fn load(loader: &Loader, args: &Modules) -> Result<Vec<Loaded>> {
    let mut loaded = modules::load(loader, args)?;
    loaded.iter_mut().for_each(Loaded::demand_grants);
    ModuleSet::new(&loaded, args.namespace.as_deref()).map(|_| loaded)
}

/// The arguments that are files, and the components that they name, whether or not those load.
fn paths(args: &Modules) -> Vec<PathBuf> {
    let arguments = if args.modules.is_empty() {
        modules::listed_in("TRIMTAB_MODULES")
    } else {
        args.modules.clone()
    };
    let resources = arguments
        .iter()
        .flat_map(|argument| Resource::find(argument, "".as_ref()).unwrap_or_default());
    resources
        .map(|resource| resource.folder.join(resource.spec.source))
        .chain(arguments.iter().map(PathBuf::from))
        .collect()
}

fn stamps(paths: &[PathBuf]) -> Vec<Option<(SystemTime, u64)>> {
    paths
        .iter()
        .map(|path| {
            path.metadata()
                .and_then(|file| Ok((file.modified()?, file.len())))
                .ok()
        })
        .collect()
}

/// Loads the modules again whenever their files have changed and then stood still.
pub(super) fn watch(loader: Loader, args: Modules, inbox: UnboundedSender<Message>) {
    let mut files = paths(&args);
    let (mut loaded_at, mut last) = (stamps(&files), stamps(&files));
    std::thread::spawn(move || {
        while !inbox.is_closed() {
            std::thread::sleep(POLL);
            let now = stamps(&files);
            if now == std::mem::replace(&mut last, now.clone()) && now != loaded_at {
                files = paths(&args);
                loaded_at = stamps(&files);
                match load(&loader, &args) {
                    Ok(loaded) => drop(inbox.send(Message::Files(loaded))),
                    Err(error) => tracing::error!("the modules stay as they are: {error:#}"),
                }
            }
        }
    });
}
