//! The kinds that have a Pod template.

use std::ops::RangeInclusive;

use trimtab_conventions::selector::Selector;

use super::{Check, Field, others, pods};

pub(super) fn of_apps(check: &mut Check<'_>, spec: &Field<'_>) {
    check.at_least(&spec.get("replicas"), 0);
    let ready_seconds = spec.value["minReadySeconds"].as_i64().unwrap_or(0);
    check.at_least(
        &spec.get("progressDeadlineSeconds"),
        ready_seconds.saturating_add(1),
    );
    let (selector, template) = (spec.get("selector"), spec.get("template"));
    check.that(selector.keys().next().is_some(), &selector, "is required");
    if let Ok(selector) = Selector::from_structured(selector.value) {
        let labels = template.get("metadata").get("labels");
        check.that(
            selector.matches(template.value),
            &labels,
            "must match spec.selector",
        );
    }

    let claims = spec.get("volumeClaimTemplates").items();
    let claims = Vec::from_iter(
        claims
            .iter()
            .map(|own| own.get("metadata").get("name").text()),
    );
    others::metadata(check, &template.get("metadata"));
    pods::spec(check, &template.get("spec"), &claims);
    check.one_of(&template.get("spec").get("restartPolicy"), &["Always"]);
    for name in ["activeDeadlineSeconds", "ephemeralContainers"] {
        check.forbidden(&template.get("spec").get(name), "in this kind's template");
    }
}

pub(super) fn job(check: &mut Check<'_>, spec: &Field<'_>) {
    for count in ["backoffLimit", "completions", "parallelism"] {
        check.at_least(&spec.get(count), 0);
    }
    // With no parallelism either, both are 1.
    if spec.value["completionMode"] == "Indexed" && spec.get("parallelism").is_set() {
        check.required(&spec.get("completions"));
    }
    let pod = spec.get("template").get("spec");
    pods::spec(check, &pod, &[]);
    check.required(&pod.get("restartPolicy"));
    check.one_of(&pod.get("restartPolicy"), &["OnFailure", "Never"]);
}

pub(super) fn cron_job(check: &mut Check<'_>, object: &Field<'_>) {
    let name = object.get("metadata").get("name");
    check.that(
        name.text().len() <= 52,
        &name,
        "must be at most 52 characters",
    );

    let spec = object.get("spec");
    let schedule = spec.get("schedule");
    check.that(
        is_schedule(schedule.text()),
        &schedule,
        "must be five fields of cron, or be like @daily",
    );
    check.one_of(
        &spec.get("concurrencyPolicy"),
        &["Allow", "Forbid", "Replace"],
    );
    job(check, &spec.get("jobTemplate").get("spec"));
}

/// Checks the number of fields and the range of each number. Names such as `MON` all pass.
fn is_schedule(text: &str) -> bool {
    const WORDS: [&str; 7] = [
        "yearly", "annually", "monthly", "weekly", "daily", "midnight", "hourly",
    ];
    if let Some(word) = text.strip_prefix('@') {
        return WORDS.contains(&word) || word.starts_with("every ");
    }
    let fields = Vec::from_iter(text.split_whitespace());
    let ranges = [0..=59, 0..=23, 1..=31, 1..=12, 0..=6];
    let fits = |(field, range): (&&str, &RangeInclusive<u32>)| {
        let spans = field.split(',').filter_map(|own| own.split('/').next());
        let mut ends = spans.flat_map(|span| span.split('-'));
        ends.all(|end| {
            end.parse()
                .ok()
                .is_none_or(|number| range.contains(&number))
        })
    };
    fields.len() == ranges.len() && fields.iter().zip(&ranges).all(fits)
}
