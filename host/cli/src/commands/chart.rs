//! `trimtab chart`.

use anyhow::{Result, ensure};

use super::setup;
use crate::Verdict;
use crate::args::Chart;

pub fn run(args: &Chart) -> Result<Verdict> {
    let folder = &args.folder;
    let has_files = folder.read_dir().is_ok_and(|mut own| own.next().is_some());
    ensure!(
        !has_files,
        "{} is not empty; name a new folder, or delete this one first",
        folder.display()
    );
    for (path, text) in trimtab_install::chart::files() {
        setup::write_file(&folder.join(path), text)?;
    }
    Ok(Verdict::Done)
}
