//! CEL expressions over a cluster's objects.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, Program};
use serde_json::Value;
use trimtab_engine::Snapshot;
use trimtab_files::{Error, Place};
use trimtab_model::Object;

use crate::scenario::Reader;

const MAX_BYTES: usize = 4096;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib().with_optional_support(true)));

#[derive(Clone)]
pub(crate) struct Expression {
    pub text: String,
    pub place: Place,
    program: Arc<Program>,
    /// The kinds that it uses as variables.
    kinds: Vec<String>,
}

pub(crate) fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(number) => {
            number.as_i64().map_or(cel::Value::Float(number.as_f64().unwrap_or(0.0)), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(convert)).into(),
        Value::Object(map) => {
            HashMap::<_, _>::from_iter(map.iter().map(|(name, value)| (name.clone(), convert(value)))).into()
        }
    }
}

impl Expression {
    /// Compiles `text`, which may use any kind and `variables`.
    pub fn read(
        reader: &mut Reader<'_>,
        pointer: &str,
        text: &str,
        variables: &[&str],
    ) -> Result<Self, Error> {
        let place = reader.lines.place(pointer);
        if text.len() > MAX_BYTES {
            return Err(place.error(format!("a CEL expression may have at most {MAX_BYTES} bytes")));
        }
        let program = ENV.compile(text).map_err(|errors| {
            let first =
                errors.errors.first().map(|error| format!(" at column {}: {}", error.pos.1, error.msg));
            place.error(format!("bad CEL{}", first.unwrap_or_default()))
        })?;
        let references = program.references();
        let (kinds, others): (Vec<_>, Vec<_>) =
            references.variables().into_iter().partition(|name| name.starts_with(char::is_uppercase));
        // A macro such as `all` declares its own variable, right after its bracket.
        let packed: String = text.split_whitespace().collect();
        let is_known = |name: &&str| {
            let builtin = ["optional", "int", "uint", "double", "string", "bool", "bytes", "list", "map"];
            name.starts_with(['@', '_'])
                || variables.contains(name)
                || builtin.contains(name)
                || packed.contains(&format!("({name},"))
        };
        if let Some(name) = others.into_iter().find(|name| !is_known(name)) {
            let known: String = variables.iter().map(|name| format!(", `{name}`")).collect();
            return Err(place.error(format!(
                "bad CEL: `{name}` is unknown; here there are kinds such as `Deployment`{known}"
            )));
        }
        let kinds: Vec<_> = kinds.into_iter().map(String::from).collect();
        reader.kinds.extend(kinds.iter().map(|kind| (kind.clone(), place.clone())));
        Ok(Self {
            text: Vec::from_iter(text.lines().map(str::trim)).join(" ").trim().into(),
            place,
            kinds,
            program: Arc::new(program),
        })
    }

    /// Whether a change to an object of this kind can change its value.
    pub fn reads(&self, kind: &str) -> bool {
        self.kinds.iter().any(|own| own == kind)
    }

    /// Its value. An object outside `namespace` is under `NAMESPACE/NAME` in its kind's map.
    pub fn value(
        &self,
        objects: &Snapshot,
        namespace: &str,
        variables: &[(&str, cel::Value)],
    ) -> Result<cel::Value, String> {
        let mut context = Context::with_env(ENV.clone());
        let entry = |object: &Object| {
            let key = object.key();
            let name = if ["", namespace].contains(&&*key.namespace) {
                key.name.to_string()
            } else {
                format!("{}/{}", key.namespace, key.name)
            };
            (name, convert(&object.value()))
        };
        for kind in &self.kinds {
            let map: HashMap<_, _> =
                objects.iter().filter(|object| *object.key().kind.name == **kind).map(entry).collect();
            context.add_variable_from_value(kind, map);
        }
        variables.iter().for_each(|(name, value)| context.add_variable_from_value(*name, value.clone()));
        self.program.execute(&context).map_err(|error| match error {
            cel::ExecutionError::NoSuchKey(key) => {
                format!("there is no `{key}`; write `.?{key}.orValue(…)` where it may be missing")
            }
            // Other errors go on to quote values, which may be a Secret's.
            other if self.reads("Secret") => {
                other.to_string().split([':', '(', '\'']).next().unwrap_or_default().into()
            }
            other => other.to_string(),
        })
    }

    /// Whether it is true.
    pub fn holds(
        &self,
        objects: &Snapshot,
        namespace: &str,
        variables: &[(&str, cel::Value)],
    ) -> Result<bool, String> {
        match self.value(objects, namespace, variables)? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err("it is neither true nor false".into()),
        }
    }
}
