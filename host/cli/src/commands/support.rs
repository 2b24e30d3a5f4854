//! `trimtab schema` and `trimtab completions`: what editors and shells need.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::args::{Cli, Completions, FileFormat, Format, Schema};
use crate::modules::{API_VERSION, Spec};
use crate::{Verdict, render};

/// A module and its settings.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct ReconcileModule {
    api_version: String,
    kind: String,
    /// Its `name` is the module's, which writes as the field manager `trimtab/NAME`.
    metadata: Map<String, Value>,
    spec: Spec,
    /// What the host in a cluster reports.
    status: Option<Value>,
}

pub fn schema(args: &Schema) -> Result<Verdict> {
    let mut schema = match args.format {
        FileFormat::Module => schemars::schema_for!(ReconcileModule),
        FileFormat::Scenario => schemars::schema_for!(trimtab_scenario::format::File),
    }
    .to_value();
    (
        schema["properties"]["apiVersion"],
        schema["properties"]["kind"],
    ) = (
        json!({"const": API_VERSION}),
        json!({"const": schema["title"]}),
    );
    let mut out = render::stdout();
    render::data(&mut out, Format::Json, &schema)?;
    out.flush()?;
    Ok(Verdict::Done)
}

pub fn completions(args: &Completions) -> Result<Verdict> {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "trimtab", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Verdict::Done)
}
