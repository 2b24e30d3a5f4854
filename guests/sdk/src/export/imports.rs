//! The host's functions, as a module in the sandbox calls them.

use super::bindings::trimtab::reconcile::{host, probes};
use super::{convert, options, wit};
use crate::{Action, ChildState, Kind, Object, Observation, Probe, Query, Ref};

#[derive(Default)]
pub(crate) struct Host {}

fn object(json: &str, kind: &Kind) -> Object {
    Object::new(
        serde_json::from_str(json).expect("the host sends JSON"),
        kind.cluster.as_deref(),
    )
}

impl Host {
    pub fn get(&self, target: &Ref) -> Option<Object> {
        host::get(&convert::object_ref(target.clone())).map(|json| object(&json, &target.kind))
    }

    pub fn list(&self, query: &Query) -> Vec<Object> {
        let Query {
            kind,
            namespace,
            selector,
            owner_uid,
        } = query.clone();
        let objects = host::list(&wit::Query {
            kind: convert::kind_ref(kind),
            namespace,
            selector,
            owner_uid,
        });
        objects
            .iter()
            .map(|json| object(json, &query.kind))
            .collect()
    }

    pub fn changes(&self, action: &Action) -> Vec<String> {
        host::changes(&convert::action(action))
    }

    pub fn writers(&self, object: &Object, path: &[String]) -> Vec<String> {
        let question = convert::action_with(&Action::assert(object), options::of_writers(path));
        host::changes(&question)
    }

    pub fn child_state(&self, write: &Action) -> ChildState {
        let mut options = options::OfAction::new(write);
        options.child_state = true;
        let mut answer = host::changes(&convert::action_with(write, options.text()));
        let existing = || self.get(&write.target).expect("the host has just read it");
        match answer.remove(0).as_str() {
            "missing" => ChildState::Missing,
            "blocked" => ChildState::Blocked(answer.remove(0)),
            "finished" => ChildState::Finished(object(&answer[0], &write.target.kind)),
            "applied" => ChildState::Applied(existing()),
            _ => ChildState::Outdated(existing(), answer),
        }
    }

    pub fn probe(&self, probe: &Probe) -> Observation {
        let tcp = probe
            .target
            .strip_prefix("tcp://")
            .and_then(|rest| rest.trim_end_matches('/').rsplit_once(':'));
        // What is neither form goes to the host as a URL, and comes back as a failure that says why.
        let target = match tcp.and_then(|(host, port)| Some((host.into(), port.parse().ok()?))) {
            Some((host, port)) => probes::Target::Tcp(probes::TcpTarget { host, port }),
            None => probes::Target::Http(probes::HttpTarget {
                url: probe.target.clone(),
                ca: probe.ca.clone(),
            }),
        };
        let [interval_ms, timeout_ms] = [probe.interval, probe.timeout]
            .map(|time| time.as_millis().try_into().unwrap_or(u32::MAX));
        match probes::probe(&probes::Check {
            target,
            interval_ms,
            timeout_ms,
            options: None,
        }) {
            probes::Observation::Pending => Observation::Pending,
            probes::Observation::Unavailable => Observation::Unavailable,
            probes::Observation::Connected => Observation::Connected,
            probes::Observation::Replied(probes::HttpReply {
                status,
                body,
                truncated,
            }) => Observation::Replied {
                status,
                body,
                truncated,
            },
            probes::Observation::Failed(cause) => Observation::Failed(cause),
        }
    }

    pub fn log(&self, level: wit::Level, message: &str) {
        host::log(level, message);
    }
}
