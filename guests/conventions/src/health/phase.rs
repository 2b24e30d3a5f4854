//! What a status says in one word, in a flag, or by its counts of replicas.

use serde_json::Value;

use super::Health;

/// The fields that hold the word.
const FIELDS: [&str; 6] = [
    "phase",
    "state",
    "status",
    "health",
    "currentState",
    "currentStatus",
];
const FLAGS: [&str; 3] = ["ready", "readyToUse", "healthy"];

const READY: [&str; 15] = [
    "active",
    "available",
    "bound",
    "complete",
    "completed",
    "deployed",
    "established",
    "green",
    "healthy",
    "installed",
    "provisioned",
    "ready",
    "succeeded",
    "success",
    "successful",
];
const FAILED: [&str; 3] = ["failed", "failure", "invalid"];
const UNWELL: [&str; 10] = [
    "degraded",
    "error",
    "inprogress",
    "notready",
    "paused",
    "red",
    "stopped",
    "suspended",
    "unhealthy",
    "yellow",
];

/// The worst that these fields say. None if the status has none of them.
pub(super) fn health(object: &Value) -> Option<Health> {
    let status = &object["status"];
    let mut found = Vec::from_iter(missing_replicas(object));
    for field in FIELDS {
        if let Some(word) = status[field].as_str().filter(|word| !word.is_empty()) {
            found.push(of_word(field, word, status));
        }
    }
    for flag in FLAGS {
        match status[flag].as_bool() {
            Some(true) => found.push(Health::Ready(format!("status.{flag} is true"))),
            Some(false) => found.push(Health::Progressing(format!("status.{flag} is false"))),
            None => {}
        }
    }
    found.into_iter().min_by_key(|health| match health {
        Health::Failed(_) => 0,
        Health::Progressing(_) => 1,
        Health::Ready(_) => 2,
        Health::Unknown(_) => 3,
    })
}

fn of_word(field: &str, given: &str, status: &Value) -> Health {
    let sentence = format!("status.{field} is {given}");
    let word = given.to_lowercase().replace(['-', '_', ' '], "");
    // What has a time of start runs to an end, as a workflow does. Anything else runs to serve.
    let runs_to_an_end = status["startedAt"].is_string() || status["startTime"].is_string();
    match &*word {
        "running" if !runs_to_an_end => Health::Ready(sentence),
        word if word.ends_with("running") && word != "running" => unknown(&sentence),
        word if READY.contains(&word) => Health::Ready(sentence),
        word if FAILED.contains(&word) => Health::Failed(sentence),
        word if UNWELL.contains(&word) || is_under_way(given) => Health::Progressing(sentence),
        word if word.ends_with("error") || word.ends_with("failed") => {
            Health::Progressing(sentence)
        }
        _ => unknown(&sentence),
    }
}

fn unknown(sentence: &str) -> Health {
    Health::Unknown(format!(
        "{sentence}, and no convention says what that means"
    ))
}

/// Whether a phase has a word such as `Pending`, or as in `ApplyingChanges` and `Setting up`.
fn is_under_way(phase: &str) -> bool {
    let mut rests = phase.split("ing").skip(1);
    phase.ends_with("ING") || rests.any(|rest| !rest.starts_with(char::is_lowercase))
}

/// A kind that counts as a Deployment does is not ready while a count falls short.
fn missing_replicas(object: &Value) -> Option<Health> {
    let wanted = object["spec"]["replicas"].as_i64()?;
    let counts = [
        ("updatedReplicas", "updated"),
        ("readyReplicas", "ready"),
        ("availableReplicas", "available"),
    ];
    counts.into_iter().find_map(|(field, word)| {
        let found = object["status"][field].as_i64()?;
        let why = format!("{found} of {wanted} replicas are {word}");
        (found < wanted).then_some(Health::Progressing(why))
    })
}
