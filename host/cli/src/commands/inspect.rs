//! `trimtab inspect`.

use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::json;
use trimtab_files::yaml;
use trimtab_loader::{Loader, ModuleSet};

use crate::args::{Format, Inspect};
use crate::{Verdict, modules, render};

pub fn run(mut args: Inspect, loader: &Loader) -> Result<Verdict> {
    args.modules.modules.append(&mut args.positional);
    if args.crds {
        return print_crds(&args, loader);
    }
    let (mut out, mut described) = (render::stdout(), Vec::new());
    for (index, loaded) in modules::load(loader, &args.modules)?.iter().enumerate() {
        let module = match loaded.describe(args.modules.namespace.as_deref()) {
            Ok(module) => Some(module),
            // Inspecting a module is how one learns what config it needs.
            Err(_)
                if loaded.is_bare()
                    && trimtab_loader::Schema::new(&loaded.info.config_schema)
                        .keyword("required")
                        .is_array() =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        match args.output {
            Format::Text => {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                render::module::write(&mut out, loaded, module.as_ref())?;
            }
            _ => described.push(render::json::module(loaded, module.as_ref())),
        }
    }
    if args.output != Format::Text {
        render::data(
            &mut out,
            args.output,
            &json!({"apiVersion": render::json::API_VERSION, "modules": described}),
        )?;
    }
    out.flush()?;
    Ok(Verdict::Done)
}

fn print_crds(args: &Inspect, loader: &Loader) -> Result<Verdict> {
    let set = ModuleSet::new(&modules::load(loader, &args.modules)?, None)?;
    let crds = set.crds();
    ensure!(!crds.is_empty(), "no module carries a CRD");

    let documents: Vec<_> = crds.iter().map(|(_, crd)| yaml::to_string(crd)).collect();
    let mut out = render::stdout();
    write!(out, "{}", documents.join("---\n"))?;
    out.flush()?;
    Ok(Verdict::Done)
}
