//! From `validationActions` and `failurePolicy` to `spec.admission`.

use super::findings::Findings;
use super::module::Admission;
use super::source::{Source, texts};

/// None means that the module only reports on stored objects. `is_needed` says that some rule could not hold then.
pub fn settings(
    source: &Source<'_>,
    is_needed: bool,
    findings: &mut Findings,
) -> Option<Admission> {
    let evaluation = &source.spec()["evaluation"];
    if evaluation["background"]["enabled"] == false {
        findings.note(
            "the module also reports on stored objects, though spec.evaluation.background is off",
        );
    }
    if evaluation["admission"]["enabled"] == false {
        if is_needed {
            findings.refuse(
                "spec.evaluation.admission",
                "it is off, and a rule can hold only at admission",
            );
        }
        return None;
    }

    let actions = actions(source, findings);
    let admission = if actions.contains(&"Deny") {
        findings.note("only new violations are refused, so an object that already breaks a rule can still be edited");
        Admission::Deny {
            ignores_failure: source.spec()["failurePolicy"] == "Ignore",
        }
    } else if actions.contains(&"Warn") {
        Admission::Warn
    } else if is_needed {
        findings.note("Audit becomes `warn`, since a rule can hold only at admission");
        Admission::Warn
    } else {
        findings.note("Audit becomes a report on stored objects. To refuse violations, add `admission: {violations: deny}`");
        return None;
    };
    findings.note("requests in kube-system and in the host's namespace are never reviewed");
    Some(admission)
}

fn actions<'a>(source: &Source<'a>, findings: &mut Findings) -> Vec<&'a str> {
    if source.is_kyverno() {
        let actions = texts(&source.spec()["validationActions"]);
        return if actions.is_empty() {
            vec!["Deny"]
        } else {
            actions
        };
    }
    // The missing binding may have kept the policy to a few namespaces.
    if source.binding.is_null() {
        findings.note("there is no binding, so the module warns, everywhere. To refuse, write `violations: deny`");
        return vec!["Warn"];
    }
    let actions = texts(&source.binding["spec"]["validationActions"]);
    if actions.is_empty() {
        findings.refuse("the binding's spec.validationActions", "there are none");
    }
    actions
}
