//! A story's cluster in memory. Each reconcile is a `trimtab simulate` of a dump, read back.

use serde_json::{Value, json};
use trimtab_files::{Input, State};
use trimtab_memory::{Cluster, Course, Simulation, Workloads};
use trimtab_model::{Key, Object, Propagation, Request, Verb};

use crate::world::is_status;
use crate::{Fate, Output, Scratch, Trimtab, World, documents};

const NAMESPACE: &str = "story";

/// The memory cluster, with the examples' CRDs.
pub struct Offline {
    simulation: Simulation,
    scratch: Scratch,
}

fn load(paths: Vec<String>) -> Simulation {
    let input = Input {
        paths: paths.into_iter().map(Into::into).collect(),
        namespace: NAMESPACE.into(),
        ..Input::default()
    };
    let state = State::read(&[input]).expect("trimtab reads what it wrote");
    let cluster = Cluster::new(
        state.catalog.clone(),
        state.objects(),
        jiff::Timestamp::now(),
    );
    Simulation::new(cluster, Vec::new(), Workloads::new(Course::Frozen), 0)
}

impl Default for Offline {
    fn default() -> Self {
        Self {
            simulation: load(crate::definitions()),
            scratch: Scratch::default(),
        }
    }
}

impl Offline {
    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.simulation.cluster().objects().iter()
    }

    fn key(&self, object: &str) -> Key {
        let mut keys = self.objects().map(Object::key);
        keys.find(|key| format!("{}/{}", key.kind.name, key.name) == object)
            .unwrap_or_else(|| panic!("no {object}"))
            .clone()
    }

    fn send(&mut self, request: &Request) {
        self.simulation
            .request(request)
            .unwrap_or_else(|refusal| panic!("{}: {refusal}", request.target));
    }

    fn settle(&mut self) {
        self.simulation
            .run(self.simulation.cluster().now, 100, |_, _| {});
    }
}

impl World for Offline {
    fn namespace(&self) -> &str {
        NAMESPACE
    }

    fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    fn create(&mut self, yaml: &str) {
        for mut body in documents(yaml) {
            let kind = Object::key_of("", &body)
                .expect("the story names its objects")
                .kind;
            if self.simulation.cluster().catalog().get(&kind).namespaced {
                body["metadata"]["namespace"] = NAMESPACE.into();
            }
            let key = Object::key_of("", &body).expect("the story names its objects");
            self.send(&Request::new("kubectl-create", key, Verb::Create(body)));
        }
    }

    fn patch(&mut self, object: &str, patch: Value) {
        let status = is_status(&patch);
        self.send(&Request {
            status,
            ..Request::new("kubectl-patch", self.key(object), Verb::MergePatch(patch))
        });
    }

    fn delete(&mut self, object: &str) {
        self.send(&Request::new(
            "kubectl",
            self.key(object),
            Verb::Delete(Propagation::Background),
        ));
        self.settle();
    }

    fn all(&self, kind: &str) -> Vec<Value> {
        self.objects()
            .filter(|object| &*object.key().kind.name == kind)
            .map(Object::whole)
            .collect()
    }

    fn progress(&mut self, fate: Fate) {
        let course = match fate {
            Fate::Succeed => Course::Succeed,
            Fate::Hold => Course::Hold,
            Fate::Fail => Course::Fail,
        };
        self.simulation
            .steer(|workloads| workloads.default = course);
        self.settle();
        self.simulation
            .steer(|workloads| workloads.default = Course::Frozen);
    }

    fn attempt(&mut self, args: &[&str], env: &[(&str, &str)]) -> (Output, usize) {
        let before: Vec<_> = self.objects().cloned().collect();
        let dump = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(before.iter().map(Object::whole))});
        // The horizon takes in a resync of each bundled module.
        let command = Trimtab::new([
            "simulate",
            "-f",
            "-",
            "-o",
            "yaml",
            "--workloads",
            "frozen",
            "--horizon",
            "11m",
            "-n",
            NAMESPACE,
        ]);
        let output = env
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value))
            .args(args)
            .stdin(dump.to_string())
            .run();
        assert_ne!(output.code, Some(2), "{}", output.stderr);
        self.simulation = load(vec![self.scratch.file("state.yaml", &output.stdout)]);
        // Each write raises the cluster's resourceVersion by one, and so does loading it.
        let newest = |objects: &mut dyn Iterator<Item = &Object>| {
            objects.filter_map(Object::revision).max().unwrap_or(0)
        };
        let raised = newest(&mut self.objects()).saturating_sub(newest(&mut before.iter()) + 1);
        let deleted = before
            .iter()
            .filter(|old| self.simulation.cluster().objects().get(old.key()).is_none())
            .count();
        (output, deleted.max(raised as usize))
    }
}
