//! The stand-in for the Job controller, and for the one that deletes finished Jobs.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Course, Status};

pub(super) fn step(job: &Value, status: &mut Status, course: Course) -> String {
    if ["Complete", "Failed"]
        .iter()
        .any(|kind| status.condition(kind)["status"] == "True")
    {
        return "finished".into();
    }
    if job["spec"]["suspend"] == true {
        status.set_condition("Suspended", "True", "JobSuspended");
        status.set_count("active", 0);
        return "suspended".into();
    }
    if status.count("active") == 0 {
        if !status.condition("Suspended").is_null() {
            status.set_condition("Suspended", "False", "JobResumed");
        }
        status.value["startTime"] = status.now.clone();
        status.set_count("active", 1);
        return "started".into();
    }
    match course {
        Course::Succeed => {
            status.set_count("active", 0);
            status.set_count(
                "succeeded",
                job["spec"]["completions"].as_i64().unwrap_or(1),
            );
            status.set_condition("Complete", "True", "CompletionsReached");
            status.value["completionTime"] = status.now.clone();
            "succeeded".into()
        }
        Course::Fail => {
            status.set_count("active", 0);
            status.set_count("failed", 1);
            status.set_condition("Failed", "True", "BackoffLimitExceeded");
            "failed".into()
        }
        Course::Hold | Course::Frozen => "running".into(),
    }
}

/// When the TTL controller deletes `job`, if it has finished and has a TTL.
pub(super) fn expiry(job: &Value) -> Option<Timestamp> {
    let ttl = job["spec"]["ttlSecondsAfterFinished"].as_i64()?;
    let end = job["status"]["conditions"]
        .as_array()?
        .iter()
        .find(|condition| {
            let is_final = condition["type"] == "Complete" || condition["type"] == "Failed";
            is_final && condition["status"] == "True"
        })?;
    let finished: Timestamp = end["lastTransitionTime"].as_str()?.parse().ok()?;
    finished.checked_add(SignedDuration::from_secs(ttl)).ok()
}
