//! Gives the memory cluster and a real server the same seeded random CRDs and writes, and compares the
//! verdicts, the errors and the stored objects.
//!
//! Each CRD starts loose and is then tightened, so that its objects hold values that only ratcheting lets
//! through. `PARITY_SCHEMAS` sets how many CRDs there are.

mod schemas;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_kube::{Clusters, Target};
use trimtab_memory::Cluster;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Reply, Request, Verb, write};
use trimtab_testkit::{ControlPlane, eventually};

const GROUP: &str = "random.trimtab.dev";
/// For each CRD, before it is tightened and after.
const OBJECTS: usize = 4;
const WRITES_PER_OBJECT: usize = 8;

const REASONS: [&str; 7] = [
    "Required value",
    "Invalid value",
    "Unsupported value",
    "Duplicate value",
    "Forbidden",
    "Too long",
    "Too many",
];

/// A known difference: on the server a rule or an apply fails when it meets a value that lacks its format.
const MALFORMED_VALUE: [&str; 4] = [
    "Invalid duration",
    "Invalid date-time",
    "invalid data, expected",
    "to smd typed",
];

/// One random kind.
struct Case {
    kind: Kind,
    spec: Value,
    status: Value,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut generator = schemas::Generator::new(seed);
        let kind = Kind::new(&format!("{GROUP}/v1"), &format!("Seed{seed}"));
        Self {
            kind,
            spec: generator.part(),
            status: generator.part(),
        }
    }

    /// Applies its CRD. The one value that `stage` allows shows which schema the server has taken up.
    fn define(&self, stage: &str) -> Request {
        let mut properties = json!({"spec": self.spec, "status": self.status});
        if stage == "loose" {
            properties = json!({"spec": schemas::loosened(&self.spec), "status": schemas::loosened(&self.status)});
        }
        properties["stage"] = json!({"type": "string", "enum": [stage]});
        let plural = format!("{}s", self.kind.name.to_lowercase());
        let key = crd_kind().key("", &format!("{plural}.{GROUP}"));
        let mut body = write::identity(&key);
        body["spec"] = json!({
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": self.kind.name, "plural": plural},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }],
        });
        Request::new("test", key, Verb::Apply { body, force: true })
    }

    fn random_write(&self, rng: &mut Rng, key: &Key, current: &Value) -> Request {
        let status = !current.is_null() && rng.u8(..3) == 0;
        let (part, schema) = if status {
            ("status", &self.status)
        } else {
            ("spec", &self.spec)
        };
        let value = values::object(rng, schema, current.get(part));
        let mut body = write::identity(key);
        body[part] = value.clone();
        let verb = match rng.u8(..4) {
            0 => Verb::Apply { body, force: true },
            _ if current.is_null() => Verb::Create(body),
            1 => Verb::MergePatch(json!({part: value})),
            _ => {
                Verb::JsonPatch(json!([{"op": "add", "path": format!("/{part}"), "value": value}]))
            }
        };
        let manager = if rng.bool() { "one" } else { "two" };
        Request {
            status,
            ..Request::new(manager, key.clone(), verb)
        }
    }
}

fn crd_kind() -> Kind {
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
}

/// Both clusters.
struct Pair {
    memory: Cluster,
    real: Clusters,
    runtime: tokio::runtime::Runtime,
    /// How often the server gave each verdict.
    verdicts: BTreeMap<&'static str, usize>,
}

impl Pair {
    fn connect(plane: &ControlPlane) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let target = Target {
            kubeconfig: Some(plane.kubeconfig()),
            context: None,
        };
        let real = runtime
            .block_on(Clusters::connect(&BTreeMap::from([(
                String::new(),
                target,
            )])))
            .unwrap();
        let memory = Cluster::new(Catalog::default(), Vec::new(), jiff::Timestamp::now());
        Self {
            memory,
            real,
            runtime,
            verdicts: BTreeMap::new(),
        }
    }

    fn send_real(&self, request: &Request) -> Reply {
        self.runtime.block_on(self.real.send(request))
    }

    fn define(&mut self, cases: &[Case], stage: &str) {
        for case in cases {
            let request = case.define(stage);
            self.memory.handle(&request).unwrap();
            self.send_real(&request).unwrap();
        }
        self.runtime
            .block_on(
                self.real
                    .discover(cases.iter().map(|case| case.kind.clone())),
            )
            .unwrap();
        for case in cases {
            let key = case.kind.key("", "probe");
            let mut body = write::identity(&key);
            body["stage"] = stage.into();
            let probe = Request {
                dry_run: true,
                ..Request::new("test", key, Verb::Create(body))
            };
            eventually("the server takes up the schema", || {
                self.send_real(&probe).is_ok()
            });
        }
    }

    /// Writes to one object in both clusters, up to the first difference.
    fn compare(&mut self, case: &Case, key: &Key, rng: &mut Rng) -> Result<(), String> {
        for _ in 0..WRITES_PER_OBJECT {
            let current = self
                .memory
                .objects()
                .get(key)
                .map(Object::value)
                .unwrap_or_default();
            let request = case.random_write(rng, key, &current);
            let ours = self.memory.handle(&request);
            let theirs = self.send_real(&request);
            self.count(&theirs);
            if let Err(refusal) = &theirs
                && MALFORMED_VALUE
                    .iter()
                    .any(|words| refusal.message.contains(words))
            {
                break;
            }
            if !is_same(&ours, &theirs) {
                let show = |reply: &Reply| match reply {
                    Ok(object) => content(object).to_string(),
                    Err(refusal) => refusal.message.clone(),
                };
                let schema = if request.status {
                    &case.status
                } else {
                    &case.spec
                };
                return Err(format!(
                    "{key}: {} {}\n  before {current}\n  memory {}\n  server {}\n  schema {schema}",
                    request.verb.name(),
                    json!(request.verb.body()),
                    show(&ours),
                    show(&theirs),
                ));
            }
        }
        Ok(())
    }

    fn count(&mut self, reply: &Reply) {
        let message = reply
            .as_ref()
            .err()
            .map_or("stored", |refusal| &refusal.message);
        for verdict in REASONS.into_iter().chain(["stored", "failed rule"]) {
            *self.verdicts.entry(verdict).or_default() += usize::from(message.contains(verdict));
        }
    }
}

fn is_same(ours: &Reply, theirs: &Reply) -> bool {
    match (ours, theirs) {
        (Ok(ours), Ok(theirs)) => content(ours) == content(theirs),
        (Err(ours), Err(theirs)) if ours.kind != theirs.kind => false,
        // An apply of the wrong shape is refused before validation, and in other words.
        (Err(_), Err(theirs)) if theirs.message.starts_with("failed to create typed patch") => true,
        (Err(ours), Err(_)) if ours.message.ends_with("must be a string") => true,
        // We leave out the regular expression that the server quotes for a label.
        (Err(ours), Err(theirs)) if theirs.message.contains("regex used for validation") => {
            fields(&ours.message) == fields(&theirs.message)
        }
        (Err(ours), Err(theirs)) => words(&ours.message) == words(&theirs.message),
        _ => false,
    }
}

fn content(object: &Option<Object>) -> Value {
    let value = object.as_ref().map(Object::value).unwrap_or_default();
    json!({"generation": value["metadata"]["generation"], "spec": value["spec"], "status": value["status"]})
}

/// The fields that a refusal names, each with its reason.
fn fields(message: &str) -> BTreeSet<(&str, &str)> {
    let mut fields = BTreeSet::new();
    for reason in REASONS {
        for (end, _) in message.match_indices(&format!(": {reason}")) {
            let field = message[..end].rsplit(' ').next().unwrap_or_default();
            fields.insert((field.trim_start_matches('['), reason));
        }
    }
    fields
}

/// The server lists its errors in no fixed order, so a message is compared by its sorted words.
fn words(message: &str) -> Vec<&str> {
    let mut words = Vec::from_iter(
        message
            .split(' ')
            .map(|word| word.trim_matches(['[', ']', ','])),
    );
    words.sort_unstable();
    words
}

#[test]
fn random_schemas_give_the_same_verdicts() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    // The garbage collector would watch every kind.
    plane.control("stop-controllers");
    let count = std::env::var("PARITY_SCHEMAS").map_or(20, |count| count.parse().unwrap());
    let cases = Vec::from_iter((0..count).map(Case::new));
    let mut pair = Pair::connect(&plane);

    let mut differences = BTreeMap::new();
    // The second half of the objects is created under the tight schema.
    for (stage, objects) in [("loose", OBJECTS), ("tight", 2 * OBJECTS)] {
        pair.define(&cases, stage);
        for (seed, case) in cases.iter().enumerate() {
            let mut rng = Rng::with_seed((seed * objects) as u64);
            for index in 0..objects {
                let key = case.kind.key("", &format!("o{index}"));
                if !differences.contains_key(&key)
                    && let Err(difference) = pair.compare(case, &key, &mut rng)
                {
                    differences.insert(key, format!("{stage} {difference}"));
                }
            }
        }
    }
    let shown = Vec::from_iter(differences.values().take(10).cloned());
    assert!(
        shown.is_empty(),
        "{} objects differ:\n{}",
        differences.len(),
        shown.join("\n")
    );
    assert!(
        pair.verdicts.values().all(|count| *count > 0),
        "every verdict occurs: {:?}",
        pair.verdicts
    );
}
