//! Random values in Secrets. A module has no entropy, so it asks for them, and the host fills them
//! in as it sends the write.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;
use serde_json::Value;
use trimtab_conventions::marks::GENERATED_ANNOTATION;
use trimtab_model::{Object, Verb, text};

use crate::plan::{Action, Operation, Random};
use crate::secrets::Secrets;

const MAX_LENGTH: u32 = 4096;

/// Checks what an action asks for, and moves each value to `data`, where the server stores it.
pub(super) fn check(action: &mut Action, target_exists: bool) -> Result<(), String> {
    for random in &mut action.random {
        let Operation::Write {
            verb: Verb::Create(body) | Verb::Apply { body, .. } | Verb::MergePatch(body),
            status: false,
        } = &mut action.operation
        else {
            return Err("a random value needs a create, an apply or a merge patch".into());
        };

        let kind = &action.target.kind;
        let data_is_map = body["data"].is_object() || body["data"].is_null();
        let key = match data_key(&random.pointer) {
            Some(key) if Secrets::is_secret(kind) && data_is_map => key.to_owned(),
            _ => {
                return Err(format!(
                    "a random value goes at /data/KEY of a Secret, not at `{}` of a {}",
                    random.pointer, kind.name
                ));
            }
        };
        if !is_within_limits(random) {
            return Err(format!(
                "a random value has 1 to {MAX_LENGTH} characters, from 2 to 256 different ones"
            ));
        }

        // Otherwise a decision on a stale cache could replace a value that is already in use.
        if target_exists && action.guard.resource_version.is_none() && !action.guard.absent {
            return Err(
                "a random value in a Secret that exists needs a resourceVersion precondition"
                    .into(),
            );
        }

        if let Some(Value::Object(string_data)) = body.get_mut("stringData") {
            string_data.remove(&key);
        }
        body["data"][&key] = "".into();
        random.pointer = format!("/data/{key}");
    }
    Ok(())
}

/// The KEY of `/data/KEY` or `/stringData/KEY`.
fn data_key(pointer: &str) -> Option<&str> {
    let key = pointer
        .strip_prefix("/data/")
        .or(pointer.strip_prefix("/stringData/"))?;
    if key.is_empty() || key.contains('/') {
        return None;
    }
    Some(key)
}

fn is_within_limits(random: &Random) -> bool {
    let distinct = BTreeSet::from_iter(random.alphabet.chars()).len();
    let has_repeats = distinct < random.alphabet.chars().count();
    (1..=MAX_LENGTH).contains(&random.length) && (2..=256).contains(&distinct) && !has_repeats
}

/// Puts a placeholder where each value will go.
pub(super) fn show(verb: &mut Verb, action: &Action) {
    for random in &action.random {
        put(verb, &random.pointer, Secrets::placeholder(random.length));
    }
}

/// Puts the values in. They follow from the arguments alone, so an offline run repeats itself.
/// `salt` tells this write from others to the same place.
pub(crate) fn fill(verb: &mut Verb, action: &Action, entropy: &[u8; 32], salt: &str) {
    let entropy = hex::encode(entropy);
    for random in &action.random {
        let digest = text::digest(format!(
            "{entropy} {} {} {salt}",
            action.target, random.pointer
        ));
        let mut seed = [0; 32];
        hex::decode_to_slice(digest, &mut seed).expect("a SHA-256 digest has 32 bytes");

        let value = generate(random, seed);
        put(verb, &random.pointer, BASE64_STANDARD.encode(value));
    }
    if let Some(body) = verb.body_mut() {
        mark(body);
    }
}

/// Repeats the mark of `current` in an apply, which would otherwise remove it.
pub(super) fn keep_mark(verb: &mut Verb, current: Option<&Object>) {
    if let (Verb::Apply { body, .. }, Some(current)) = (verb, current)
        && Secrets::is_secret(&current.key().kind)
        && current.annotation(GENERATED_ANNOTATION).is_some()
    {
        mark(body);
    }
}

fn mark(body: &mut Value) {
    // Annotations that are no map are the server's to refuse.
    let annotations = &mut body["metadata"]["annotations"];
    if annotations.is_object() || annotations.is_null() {
        annotations[GENERATED_ANNOTATION] = "true".into();
    }
}

fn generate(random: &Random, seed: [u8; 32]) -> String {
    let mut rng = ChaCha20Rng::from_seed(seed);
    let alphabet: Vec<char> = random.alphabet.chars().collect();

    let mut value = String::new();
    for _ in 0..random.length {
        let index = rng.random_range(0..alphabet.len());
        value.push(alphabet[index]);
    }
    value
}

fn put(verb: &mut Verb, pointer: &str, value: String) {
    if let Some(body) = verb.body_mut()
        && let Some(slot) = body.pointer_mut(pointer)
    {
        *slot = value.into();
    }
}
