//! The kinds of users' objects, and the fields that users and policies write in them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use trimtab_model::Kind;

pub const KINDS: [(&str, &str); 8] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "Namespace"),
    ("harm.example.com/v1", "Shop"),
];

/// The number of the value that policies write. Users' values have lower ones.
pub const POLICY: u32 = 250;

pub struct Field {
    pub path: String,
    pub shape: Shape,
    /// Gives another value for each number. For an atomic list it gives one item.
    pub value: fn(u32) -> Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Every user's object has it.
    Required,
    Optional,
    /// It comes and goes with its item of a keyed list.
    Item,
    AtomicList,
    /// As `Optional`, and no policy names it.
    UsersOnly,
    /// No user names it.
    PolicyOnly,
}

fn text(number: u32) -> Value {
    json!(format!("v{number}"))
}

fn number(number: u32) -> Value {
    json!(number)
}

fn bytes(number: u32) -> Value {
    json!(BASE64_STANDARD.encode(format!("secret-{number}")))
}

/// What an object of `kind` has whatever its fields are.
pub fn skeleton(kind: &Kind) -> Value {
    match &*kind.name {
        "Deployment" | "StatefulSet" => json!({"spec": {
            "replicas": 0,
            "selector": {"matchLabels": {"app": "shop"}},
            "template": {"metadata": {"labels": {"app": "shop"}}},
        }}),
        "Service" => json!({"spec": {"ports": [{"name": "http", "port": 80}]}}),
        _ => json!({}),
    }
}

pub fn fields(kind: &Kind) -> Vec<Field> {
    use Shape::{AtomicList, Item, Optional, PolicyOnly, Required, UsersOnly};

    let mut fields = Vec::new();
    let mut add = |path: &str, shape, value: fn(u32) -> Value| {
        let path = path.replace("APP", "POD containers name=app");
        let path = path.replace("POD", "spec template spec");
        fields.push(Field { path, shape, value });
    };
    add("metadata labels team", Required, text);
    add("metadata labels tier", Optional, text);
    add("metadata annotations example.com/note", Optional, text);
    match &*kind.name {
        "Deployment" | "StatefulSet" => {
            add("spec minReadySeconds", Optional, number);
            add("spec template metadata annotations note", Optional, text);
            add("APP image", Required, text);
            add("APP args", AtomicList, text);
            add("APP env name=LEVEL value", Item, text);
            add("APP env name=REGION value", Item, text);
            add("APP env name=ADDED value", PolicyOnly, text);
            add("APP ports containerPort=8080 name", Item, text);
            add("APP resources limits memory", Optional, |it| {
                json!(format!("{it}Mi"))
            });
            add("POD containers name=proxy image", Item, text);
            add("POD containers name=sidecar image", PolicyOnly, text);
            add("POD nodeSelector zone", Optional, text);
            add(
                "POD tolerations",
                AtomicList,
                |it| json!({"key": text(it), "operator": "Exists"}),
            );
        }
        "Service" => {
            add("spec selector app", Required, text);
            add("spec ports port=80 targetPort", Required, number);
            add("spec ports port=9090 name", Item, text);
            add("spec externalIPs", AtomicList, |it| {
                json!(format!("192.0.2.{it}"))
            });
        }
        "ServiceAccount" => {
            add(
                "imagePullSecrets",
                AtomicList,
                |it| json!({"name": text(it)}),
            );
        }
        "ConfigMap" => {
            add("data colour", Optional, text);
            add("data size", Optional, text);
            add("data added", PolicyOnly, text);
        }
        // A policy may not override a Secret's key.
        "Secret" => {
            add("data password", UsersOnly, bytes);
            add("data added", PolicyOnly, bytes);
        }
        "Shop" => {
            add("spec size", Optional, number);
            add("spec settings colour", Required, text);
            add("spec settings language", Optional, text);
            add("spec backup bucket", PolicyOnly, text);
            add("spec hosts", AtomicList, text);
            add("spec routes path=/ weight", Required, number);
            add("spec routes path=/admin weight", Item, number);
        }
        _ => {}
    }
    fields
}

impl Field {
    /// The whole value with this number.
    pub fn whole(&self, number: u32) -> Value {
        match self.shape {
            Shape::AtomicList => json!([(self.value)(number)]),
            _ => (self.value)(number),
        }
    }
}
