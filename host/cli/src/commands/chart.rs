//! `trimtab chart`.

use anyhow::{Result, ensure};

use super::setup;
use crate::Verdict;
use crate::args::Chart;

/// Only this chart has such a file.
const MARK: &str = "generated/host.json";

pub fn run(args: &Chart) -> Result<Verdict> {
    let folder = &args.folder;
    let has_files = folder.read_dir().is_ok_and(|mut own| own.next().is_some());
    ensure!(
        !has_files || folder.join(MARK).is_file(),
        "{} is not empty, and does not hold Trimtab's chart",
        folder.display()
    );
    for (path, text) in trimtab_install::chart::files() {
        setup::write_file(&folder.join(path), text)?;
    }
    Ok(Verdict::Done)
}
