//! Turns an event action into the creation of a Kubernetes Event.

use serde_json::json;
use trimtab_model::{Key, Kind, Object, Request, Verb, text, write};

use crate::{Decision, Event};

/// The server's limits.
const MAX_REASON_BYTES: usize = 128;
const MAX_MESSAGE_BYTES: usize = 1024;

pub(super) fn request(
    decision: &Decision,
    event: &Event,
    about: &Key,
    object: Option<&Object>,
) -> Request {
    let (manager, secrets) = (decision.input.module.manager(), decision.secrets());
    let (now, version) = (
        decision.input.now,
        object.map(|object| (object.uid(), object.resource_version())),
    );
    let unique = text::digest(format!("{manager} {about} {version:?} {now} {event:?}"));
    let stem = about.name[..about.name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
    // Events about cluster-scoped objects live in `default`.
    let namespace = if about.namespace.is_empty() {
        "default"
    } else {
        &about.namespace
    };
    let key = Kind::new("v1", "Event")
        .in_cluster(&about.kind.cluster)
        .key(namespace, &format!("{stem}.{}", &unique[..16]));

    let time = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let mut body = write::identity(&key);
    body["involvedObject"] = json!({"apiVersion": about.kind.api_version, "kind": about.kind.name,
        "namespace": about.namespace, "name": about.name, "uid": object.map(Object::uid)});
    body["type"] = event.type_name().into();
    body["reason"] = text::shorten(secrets.scrub(&event.reason), MAX_REASON_BYTES).into();
    body["message"] = text::shorten(secrets.scrub(&event.message), MAX_MESSAGE_BYTES).into();
    body["source"] = json!({"component": manager});
    body["count"] = 1.into();
    body["firstTimestamp"] = time.clone().into();
    body["lastTimestamp"] = time.into();
    Request::new(&manager, key, Verb::Create(body))
}
