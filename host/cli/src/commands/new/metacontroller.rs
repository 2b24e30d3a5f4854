//! The files of a module that runs a Metacontroller hook.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trimtab_files::{Input, State, yaml};
use trimtab_interface::metacontroller::Adapter;

use super::template::{Files, Template};
use crate::Sdks;
use crate::args::Language;

/// `paths` hold the controller's resource, and may hold CRDs and sample parents.
pub fn files(name: &str, paths: &[PathBuf], hook: &Path, sdks: Sdks) -> Result<Files> {
    let (language, parts, copy): (_, &[&str], _) =
        match hook.extension().and_then(|own| own.to_str()) {
            Some("py") => (Language::Python, &["python-hook"], "hook.py"),
            Some("js") => (Language::TypeScript, &["javascript-hook"], "hook.js"),
            _ => bail!("{}: a hook's name must end in .py or .js", hook.display()),
        };
    let mut template = Template::of(language, sdks);
    template.parts = parts;
    let mut files = template.files(name);
    let source = std::fs::read(hook).with_context(|| format!("cannot read {}", hook.display()))?;
    files.push((copy.into(), source));

    let state = State::read(&[Input {
        paths: paths.into(),
        namespace: "default".into(),
        ..Input::default()
    }])?;
    let mut controllers = Vec::new();
    let mut kinds = BTreeMap::new();
    let mut samples = Vec::new();
    let mut has_parent = false;
    for (key, object) in state.objects() {
        let names = &object["spec"]["names"];
        if key.kind.group() == "metacontroller.k8s.io" {
            controllers.push(object);
        } else if let Some(plural) = names["plural"].as_str() {
            kinds.insert(plural.to_owned(), names["kind"].clone());
            samples.push(yaml::to_string(&object));
        } else if !trimtab_conventions::object::is_builtin_group(key.kind.group()) {
            samples.push(yaml::to_string(&object));
            has_parent = true;
        }
    }
    if !has_parent {
        put_off_check(&mut files);
    }
    let [controller] = &controllers[..] else {
        bail!(
            "--metacontroller must give one CompositeController or DecoratorController, and gives {}",
            controllers.len()
        );
    };

    let module = module(name, controller, &kinds);
    if let Err(cause) = Adapter::new(&module["spec"]["config"].to_string()) {
        bail!("--metacontroller: {cause}");
    }

    files.push(("module.yaml".into(), yaml::to_string(&module).into()));
    files.push(("state.yaml".into(), samples.join("---\n").into()));
    Ok(files)
}

/// `check` refuses a state with no parent in it.
fn put_off_check(files: &mut Files) {
    let check = "\t$(TRIMTAB) check";
    let comment = format!("# Once state.yaml has a sample parent:\n#{check}");
    for (path, content) in files {
        if path == Path::new("Makefile") {
            *content = String::from_utf8_lossy(content)
                .replace(check, &comment)
                .into();
        }
    }
}

fn module(name: &str, controller: &Value, kinds: &BTreeMap<String, Value>) -> Value {
    let controller = json!({
        "apiVersion": controller["apiVersion"],
        "kind": controller["kind"],
        "metadata": {"name": controller["metadata"]["name"]},
        "spec": controller["spec"],
    });
    json!({
        "apiVersion": "trimtab.dev/v1",
        "kind": "ReconcileModule",
        "metadata": {"name": name},
        "spec": {"source": "./module.wasm", "config": {"controller": controller, "kinds": kinds}},
    })
}
