//! `trimtab push` and `trimtab pull`.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use trimtab_loader::{Loader, Resource};

use super::setup;
use crate::args::{Pull, Push};
use crate::progress::Spinner;
use crate::{Verdict, render};

fn print(pinned: &str) -> Result<Verdict> {
    let mut out = render::stdout();
    writeln!(out, "{}", render::plain(pinned))?;
    out.flush()?;
    Ok(Verdict::Done)
}

pub fn push(args: &Push, loader: &Loader) -> Result<Verdict> {
    let spinner = Spinner::new(&format!("pushing to {}", args.target));
    // Loading it first refuses here what no host could load, and not later in a cluster.
    let module = loader.load(Resource::find_one(&args.module, Path::new(""))?)?;
    let pinned = loader.push(&module, &args.target)?;
    drop(spinner);
    print(&pinned)
}

pub fn pull(args: &Pull, loader: &Loader) -> Result<Verdict> {
    let spinner = Spinner::new(&format!("pulling {}", args.source));
    let pulled = loader.pull(&args.source, None)?;
    drop(spinner);
    if let Some(path) = &args.output {
        setup::write_file(path, &pulled.bytes)?;
    }
    print(&pulled.pinned)
}
