//! What an object's conditions say together.

use serde_json::Value;

use super::{Health, text, unobserved};
use crate::conditions::{self, Meaning, describe};
use crate::object;

/// The types that count in a list inside the status, such as a route's `parents` or a gateway's `listeners`.
const NESTED_TYPES: [&str; 4] = ["Accepted", "Admitted", "Programmed", "ResolvedRefs"];

/// None if the object has no condition.
pub(super) fn health(object: &Value, generation: i64) -> Option<Health> {
    let all = Vec::from_iter(conditions::of(object).chain(nested(object)));
    if all.is_empty() {
        return None;
    }
    let is_current = |condition: &Value| conditions::is_about(condition, generation);
    let has = |meaning: Meaning| all.iter().any(|own| conditions::meaning(own) == meaning);

    // `Ready` sums up the parts.
    let has_summary = has(Meaning::Summary);
    let mut judged = all.clone();
    judged.retain(|own| match conditions::meaning(own) {
        Meaning::None => false,
        Meaning::Part => !has_summary,
        _ => true,
    });

    let mut current = judged.iter().filter(|own| is_current(own));
    if let Some(ending) = current.clone().find(|own| conditions::is_final(own)) {
        return Some(Health::Failed(describe(ending)));
    }
    if let Some(unwell) = current.find(|own| !conditions::is_well(own)) {
        return Some(Health::Progressing(describe(unwell)));
    }

    // A controller need not touch a condition whose status stays. So old good news counts beside a new summary.
    let has_new_summary = judged.iter().any(|own| {
        conditions::meaning(own) == Meaning::Summary
            && conditions::generation(own).is_some()
            && is_current(own)
    });
    if !has_new_summary && !judged.iter().all(|own| is_current(own)) {
        return Some(unobserved(generation));
    }

    // Conditions appear one by one, and the first may only be a probe's or an absence of trouble.
    let is_whole = object::observed_generation(object).is_some();
    let good_parts = judged
        .iter()
        .filter(|own| matches!(conditions::meaning(own), Meaning::Part | Meaning::Operand));
    let has_verdict = has_summary
        || good_parts.count() > 1
        || has(Meaning::Verdict)
        || (has(Meaning::Operand) && has(Meaning::Work))
        || (is_whole && !judged.is_empty());
    if has_verdict {
        return Some(Health::Ready(good_news(&judged)));
    }
    if !judged.is_empty() {
        let why = "no condition says yet that its work is done";
        return Some(Health::Unknown(why.into()));
    }
    let types = Vec::from_iter(all.iter().map(|own| text(&own["type"]))).join(", ");
    Some(Health::Unknown(format!(
        "no convention says what its conditions mean: {types}"
    )))
}

fn nested(object: &Value) -> impl Iterator<Item = &Value> {
    let fields = object["status"].as_object().into_iter().flatten();
    let items = fields.filter_map(|(_, value)| value.as_array()).flatten();
    let items = items.filter(|item| !is_of_former_parent(object, item));
    let lists = items.filter_map(|item| item["conditions"].as_array());
    lists
        .flatten()
        .filter(|own| NESTED_TYPES.contains(&text(&own["type"])))
}

/// Some controllers keep a route's status for a parent that its spec no longer names.
fn is_of_former_parent(route: &Value, item: &Value) -> bool {
    let parent = &item["parentRef"];
    let Some(named) = route["spec"]["parentRefs"].as_array() else {
        return false;
    };
    let is_still_named = named.iter().any(|own| {
        let fields = ["name", "sectionName", "port"];
        fields.iter().all(|field| own[field] == parent[field])
    });
    let mut conditions = item["conditions"].as_array().into_iter().flatten();
    let is_current = conditions.any(|own| conditions::is_about(own, object::generation(route)));
    parent.is_object() && !is_current && !is_still_named
}

fn good_news(conditions: &[&Value]) -> String {
    if conditions.len() > 4 {
        let count = conditions.len();
        return format!("its {count} conditions on its health are as they should be");
    }
    let sentence = |own: &&Value| conditions::headline(own);
    Vec::from_iter(conditions.iter().map(sentence)).join(" and ")
}
