//! `trimtab eval`.

use std::io::Write;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_cel as cel;
use trimtab_engine::{Secrets, Snapshot};
use trimtab_files::Input;
use trimtab_loader::ModuleSet;
use trimtab_memory::Cluster;
use trimtab_model::{Key, Object};
use trimtab_scenario::{Expression, Scope};

use super::setup;
use crate::Verdict;
use crate::args::{Eval, Files, Format};
use crate::render::{self, BAD, STRONG, paint, plain};

/// The value for one object, or for none. An empty optional has no JSON.
type Evaluation<'a> = (Option<&'a Key>, Result<Option<Value>, String>);

pub fn run(args: &Eval) -> Result<Verdict> {
    let expression = Expression::compile(&args.expression, &["object", "now"])
        .map_err(|cause| anyhow!(cause))?;
    let now = setup::now(&Files {
        now: args.now,
        ..Files::default()
    });
    let objects = read(args, now)?;

    let evaluate = |object: Option<&Object>| {
        let mut scope = Scope::new(&objects, &args.namespace);
        scope.variables.push(("now", now.into()));
        if let Some(object) = object {
            scope
                .variables
                .push(("object", cel::Value::from(&object.value())));
        }
        expression
            .value(&scope)?
            .to_json()
            .map_err(|error| error.to_string())
    };
    let mut evaluations: Vec<Evaluation<'_>> = Vec::new();
    if expression.reads("object") {
        for object in objects
            .iter()
            .filter(|object| is_wanted(args, object.key()))
        {
            evaluations.push((Some(object.key()), evaluate(Some(object))));
        }
        ensure!(
            !evaluations.is_empty(),
            "the expression needs an `object`, and -f and --object give none"
        );
    } else {
        evaluations.push((None, evaluate(None)));
    }

    let mut out = render::stdout();
    match args.output {
        Format::Text => write_text(&mut out, &evaluations)?,
        format => render::data(&mut out, format, &to_json(&evaluations))?,
    }
    out.flush()?;
    Ok(Verdict::finding_if(
        evaluations.iter().any(|(_, result)| result.is_err()),
    ))
}

/// The objects as a module would see them. Secrets are masked before an expression can transform their values.
fn read(args: &Eval, now: jiff::Timestamp) -> Result<Snapshot> {
    let input = Input {
        paths: args.files.clone(),
        ..Input::default()
    };
    let state = setup::read_state(input, Some(&args.namespace), &ModuleSet::default())?;
    let cluster = Cluster::new(state.catalog.clone(), state.objects(), now);

    let mut objects = cluster.objects().clone();
    for object in cluster.objects().iter() {
        let key = object.key();
        if Secrets::is_secret(&key.kind) && !args.show_secrets {
            let masked = Secrets::default().redact(&key.kind, "", &object.value());
            objects.set(key, Some(Object::new(&key.kind.cluster, masked)?));
        }
    }
    Ok(objects)
}

/// A CRD is in the input for its schema, so it counts only if it is asked for.
fn is_wanted(args: &Eval, key: &Key) -> bool {
    match &args.object {
        Some(pattern) => pattern.matches(key),
        None => !key
            .kind
            .is("apiextensions.k8s.io", "CustomResourceDefinition"),
    }
}

fn write_text(out: &mut impl Write, evaluations: &[Evaluation<'_>]) -> std::io::Result<()> {
    for (key, result) in evaluations {
        if let Some(key) = key {
            write!(out, "{}: ", paint(STRONG, key))?;
        }
        match result {
            Ok(Some(value)) => writeln!(out, "{}", render::escape_controls(&value.to_string()))?,
            Ok(None) => writeln!(out, "optional.none()")?,
            Err(cause) => writeln!(out, "{} {}", paint(BAD, "failed:"), plain(cause))?,
        }
    }
    Ok(())
}

fn to_json(evaluations: &[Evaluation<'_>]) -> Value {
    let mut results = Vec::new();
    for (key, result) in evaluations {
        results.push(json!({
            "object": key.map(render::json::reference),
            "value": result.as_ref().ok(),
            "error": result.as_ref().err(),
        }));
    }
    json!({"apiVersion": API_VERSION, "results": results})
}
