//! What a story needs from a cluster, so that one story runs offline and live.

use serde_json::Value;

use crate::{Output, Scratch};

/// What becomes of the Pods that exist and that follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// They become ready, or succeed.
    Succeed,
    /// The controllers act, and new Pods never become ready.
    Hold,
    /// A Job's Pods fail.
    Fail,
}

/// One namespace of a cluster. Objects are named `Kind/name`.
pub trait World {
    /// The namespace.
    fn namespace(&self) -> &str;

    /// A folder for the story's files.
    fn scratch(&self) -> &Scratch;

    /// Creates the objects in a YAML text.
    fn create(&mut self, yaml: &str);

    /// Sends a merge patch as `kubectl patch` does, to the status if it has nothing else.
    fn patch(&mut self, object: &str, patch: Value);

    /// Deletes an object. Unless a finalizer keeps it, this waits until what it owned is gone too.
    fn delete(&mut self, object: &str);

    /// Every object of a kind.
    fn all(&self, kind: &str) -> Vec<Value>;

    /// Lets the controllers and Pods go as far as `fate` takes them.
    fn progress(&mut self, fate: Fate);

    /// Starts a new host with these arguments and variables, and lets it run until it is quiet.
    /// Gives its output, and how many writes it made.
    fn attempt(&mut self, args: &[&str], env: &[(&str, &str)]) -> (Output, usize);

    /// As [`Self::attempt`], for a module that must not fail.
    #[track_caller]
    fn reconcile(&mut self, module: &str) -> usize {
        let (output, writes) = self.attempt(&["-m", module], &[]);
        output.exits(0);
        writes
    }

    /// Writes an example's ReconcileModule with a change to its spec, and gives the path.
    fn variant(&self, name: &str, change: &dyn Fn(&mut Value)) -> String {
        self.variant_of(&crate::example(&format!("{name}/module.yaml")), change)
    }

    /// As [`Self::variant`], for the ReconcileModule at `path`.
    fn variant_of(&self, path: &str, change: &dyn Fn(&mut Value)) -> String {
        let mut resource = crate::first_document(path);
        change(&mut resource["spec"]);
        let name = resource["metadata"]["name"]
            .as_str()
            .expect("it has a name");
        self.scratch()
            .file(&format!("{name}.yaml"), resource.to_string())
    }

    /// One object, or null.
    fn get(&self, object: &str) -> Value {
        let (kind, name) = object.split_once('/').expect("Kind/name");
        self.all(kind)
            .into_iter()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap_or_default()
    }
}

/// Whether a patch is for the status subresource.
pub(crate) fn is_status(patch: &Value) -> bool {
    patch
        .as_object()
        .is_some_and(|fields| fields.keys().all(|name| name == "status"))
}
