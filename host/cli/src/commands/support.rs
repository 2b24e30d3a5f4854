//! `trimtab schema` and `trimtab completions`: what editors and shells need.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use serde_json::json;
use trimtab_api::{API_VERSION, ReconcileModule};

use crate::args::{Cli, Completions, FileFormat, Format, Schema};
use crate::{Verdict, render};

pub fn schema(args: &Schema) -> Result<Verdict> {
    let mut schema = match args.format {
        FileFormat::Module => schemars::schema_for!(ReconcileModule),
        FileFormat::Scenario => schemars::schema_for!(trimtab_scenario::format::File),
    }
    .to_value();
    schema["properties"]["apiVersion"] = json!({"const": API_VERSION});
    schema["properties"]["kind"] = json!({"const": schema["title"]});
    let mut out = render::stdout();
    render::data(&mut out, Format::Json, &schema)?;
    out.flush()?;
    Ok(Verdict::Done)
}

pub fn completions(args: &Completions) -> Result<Verdict> {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "trimtab", &mut script);
    let mut out = render::stdout();
    out.write_all(&script)?;
    out.flush()?;
    Ok(Verdict::Done)
}
