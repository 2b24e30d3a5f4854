//! `trimtab schema` and `trimtab completions`: what editors and shells need.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;
use serde_json::{Value, json};
use trimtab_api::{API_VERSION, NamespacedReconcileModule, ReconcileModule};
use trimtab_loader::{Loader, Resource};

use crate::args::{Cli, Completions, FileFormat, Format, Schema};
use crate::{Verdict, render};

pub fn schema(args: &Schema, loader: &Loader) -> Result<Verdict> {
    let mut schema = match args.format {
        FileFormat::Module => schemars::schema_for!(ReconcileModule),
        FileFormat::Scenario => schemars::schema_for!(trimtab_scenario::format::File),
    }
    .to_value();
    schema["properties"]["apiVersion"] = json!({"const": API_VERSION});
    schema["properties"]["kind"] = json!({"const": schema["title"]});
    if let FileFormat::Module = args.format {
        add_rules_config(&mut schema, loader)?;
        let kinds = [ReconcileModule::KIND, NamespacedReconcileModule::KIND];
        schema["properties"]["kind"] = json!({"enum": kinds});
        schema["$defs"]["Spec"]["properties"]["serviceAccountName"] =
            NamespacedReconcileModule::account_schema();
    }
    let mut out = render::stdout();
    render::data(&mut out, Format::Json, &schema)?;
    out.flush()?;
    Ok(Verdict::Done)
}

/// Has `spec.config` follow the schema of `rules` where that is the source, since people write those by hand.
fn add_rules_config(schema: &mut Value, loader: &Loader) -> Result<()> {
    const SOURCE: &str = "builtin:rules";
    let rules = loader.load(Resource::find_one(SOURCE, Path::new(""))?)?;

    // Its definitions stay inside it, so that their names cannot clash with those of the spec.
    let text = rules.info.config_schema.to_string();
    let mut config: Value = text
        .replace("\"#/$defs/", "\"#/$defs/RulesConfig/$defs/")
        .parse()?;
    if let Some(keywords) = config.as_object_mut() {
        keywords.remove("$schema");
    }
    schema["$defs"]["RulesConfig"] = config;

    let spec = &mut schema["$defs"]["Spec"];
    spec["if"] = json!({"properties": {"source": {"const": SOURCE}}, "required": ["source"]});
    spec["then"] = json!({"properties": {"config": {"$ref": "#/$defs/RulesConfig"}}});
    Ok(())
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
