//! `trimtab push` and `trimtab pull`.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use trimtab_oci::DockerConfig;

use super::setup;
use crate::args::{Pull, Push};
use crate::modules::{self, Loaded, registry};
use crate::{Verdict, render};

fn print(pinned: &str) -> Result<Verdict> {
    let mut out = render::stdout();
    writeln!(out, "{}", render::plain(pinned))?;
    out.flush()?;
    Ok(Verdict::Done)
}

pub fn push(Push { module, target }: &Push) -> Result<Verdict> {
    // What no host could load is refused here, and not in a cluster.
    let (loaded, credentials) = (
        Loaded::new(modules::one(modules::resources(module, Path::new(""))?)?)?,
        DockerConfig::of_user()?,
    );
    let pushed = registry::settings().push(
        target,
        &credentials,
        &loaded.bytes,
        loaded.component.interfaces(),
    );
    print(&registry::call(&format!("push to {target}"), pushed)?)
}

pub fn pull(Pull { source, output }: &Pull) -> Result<Verdict> {
    let pulled = registry::pull(source, None)?;
    output
        .iter()
        .try_for_each(|path| setup::write_file(path, &pulled.bytes))?;
    print(&pulled.pinned)
}
