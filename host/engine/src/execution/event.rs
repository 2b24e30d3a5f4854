//! Turns an event action into the creation of a Kubernetes Event.

use serde_json::json;
use trimtab_conventions::status::RECONCILE_FAILED;
use trimtab_model::{Key, Kind, Object, Request, Verb, text, write};

use crate::decision::Decision;
use crate::plan::{Event, PolicyViolation};

/// The server's limits.
const MAX_REASON_BYTES: usize = 128;
const MAX_MESSAGE_BYTES: usize = 1024;
/// Leaves room for the suffix within the 253 bytes of a name.
const MAX_PREFIX_BYTES: usize = 200;

/// `object` is the one at `about`, if it exists.
pub(super) fn request(
    decision: &Decision,
    event: &Event,
    about: &Key,
    object: Option<&Object>,
) -> Request {
    let version = object.map(|own| [own.uid(), own.resource_version()]);
    let said = [event.type_name(), &event.reason, &event.message];
    let identity = json!([version, decision.input.now, said]).to_string();
    creation(decision, event, about, object, &identity)
}

/// The Event that tells of `new` violations.
///
/// Its name follows from the object's uid and all its violations, and not from the time. So a host that has
/// restarted can ask the server whether the Event was sent already.
pub(super) fn of_violations(decision: &Decision, new: &[PolicyViolation]) -> Request {
    let sentences = |violations: &[PolicyViolation]| {
        Vec::from_iter(violations.iter().map(ToString::to_string)).join("; ")
    };
    let event = Event {
        warning: true,
        reason: "PolicyViolation".into(),
        message: sentences(new),
    };
    let object = &decision.input.object;
    let all = sentences(&decision.violations(&decision.secrets()));
    let identity = format!("{} {all}", object.uid());
    creation(decision, &event, object.key(), Some(object), &identity)
}

/// The Event that tells of a failure that lasts. Its name does not follow from the time, so a restart adds none.
pub(super) fn of_failure(decision: &Decision, problem: &str) -> Request {
    let event = Event {
        warning: true,
        reason: RECONCILE_FAILED.into(),
        message: problem.into(),
    };
    let object = &decision.input.object;
    let identity = format!("{} {:?} {problem}", object.uid(), object.generation());
    creation(decision, &event, object.key(), Some(object), &identity)
}

/// The request that counts another time on the `earlier` Event, in place of its `creation`.
pub(super) fn repetition(creation: Request, earlier: &Object) -> Request {
    let count = earlier.value()["count"].as_i64().unwrap_or(1) + 1;
    let time = creation.verb.body().map(|body| &body["lastTimestamp"]);
    let patch = json!({"count": count, "lastTimestamp": time});
    Request {
        verb: Verb::MergePatch(patch),
        ..creation
    }
}

/// `identity` tells this Event from the module's others about the same key.
fn creation(
    decision: &Decision,
    event: &Event,
    about: &Key,
    object: Option<&Object>,
    identity: &str,
) -> Request {
    let manager = decision.input.module.manager();
    let secrets = decision.secrets();
    let key = event_key(&manager, about, identity);
    let time = decision
        .input
        .now
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string();

    let mut body = write::identity(&key);
    body["involvedObject"] = json!({
        "apiVersion": about.kind.api_version,
        "kind": about.kind.name,
        "namespace": about.namespace,
        "name": about.name,
        "uid": object.map(Object::uid),
    });
    body["type"] = event.type_name().into();
    body["reason"] = text::shorten(secrets.scrub(&event.reason), MAX_REASON_BYTES).into();
    body["message"] = text::shorten(secrets.scrub(&event.message), MAX_MESSAGE_BYTES).into();
    body["source"] = json!({"component": manager});
    body["count"] = 1.into();
    body["firstTimestamp"] = time.clone().into();
    body["lastTimestamp"] = time.into();
    Request::new(&manager, key, Verb::Create(body))
}

/// The name ends in a digest, and not in random text, so that the same input gives the same bytes.
fn event_key(manager: &str, about: &Key, identity: &str) -> Key {
    let digest = text::digest(format!("{manager} {about} {identity}"));

    let prefix_end = about.name.floor_char_boundary(MAX_PREFIX_BYTES);
    let prefix = about.name[..prefix_end].trim_end_matches(['-', '.']);
    let name = format!("{prefix}.{}", &digest[..16]);

    // Events about cluster-scoped objects live in `default`.
    let namespace = if about.namespace.is_empty() {
        "default"
    } else {
        &about.namespace
    };
    let kind = Kind::new("v1", "Event").in_cluster(&about.kind.cluster);
    kind.key(namespace, &name)
}
