//! Random values in Secrets. A module has no entropy, so it asks, and the host fills them in as it sends.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;
use serde_json::Value;
use trimtab_model::{Object, Verb, text};

use crate::{Action, Operation, Random, Secrets};

const MAX_LENGTH: u32 = 4096;

/// Checks what an action asks for, and moves each value to `data`, where the server stores it.
pub(super) fn check(action: &mut Action, current: Option<&Object>) -> Result<(), String> {
    let Action {
        target,
        operation,
        guard,
        random,
        ..
    } = action;
    for Random {
        pointer,
        length,
        alphabet,
    } in random
    {
        let Operation::Write {
            verb: Verb::Create(body) | Verb::Apply { body, .. } | Verb::MergePatch(body),
            status: false,
        } = operation
        else {
            return Err("a random value needs a create, an apply or a merge patch".into());
        };
        let key = pointer
            .strip_prefix("/data/")
            .or(pointer.strip_prefix("/stringData/"))
            .map(String::from);
        let is_map = body["data"].is_object() || body["data"].is_null();
        let Some(key) = key.filter(|key| {
            Secrets::is_secret(&target.kind) && is_map && !key.is_empty() && !key.contains('/')
        }) else {
            return Err(format!(
                "a random value goes at /data/KEY of a Secret, not at `{pointer}` of a {}",
                target.kind.name
            ));
        };
        let distinct = BTreeSet::from_iter(alphabet.chars()).len();
        if !(1..=MAX_LENGTH).contains(length)
            || !(2..=256).contains(&distinct)
            || distinct < alphabet.chars().count()
        {
            return Err(format!(
                "a random value has 1 to {MAX_LENGTH} characters, from 2 to 256 different ones"
            ));
        }
        if current.is_some() && guard.resource_version.is_none() && !guard.absent {
            return Err(
                "a random value in a Secret that exists needs a resourceVersion precondition"
                    .into(),
            );
        }
        body.get_mut("stringData")
            .and_then(Value::as_object_mut)
            .map(|plain| plain.remove(&key));
        (body["data"][&key], *pointer) = ("".into(), format!("/data/{key}"));
    }
    Ok(())
}

/// Puts what `value` gives at each place that `action` asks for.
fn put(verb: &mut Verb, action: &Action, value: impl Fn(&Random) -> String) {
    for random in &action.random {
        if let Some(place) = verb
            .body_mut()
            .and_then(|body| body.pointer_mut(&random.pointer))
        {
            *place = value(random).into();
        }
    }
}

pub(super) fn show(verb: &mut Verb, action: &Action) {
    put(verb, action, |random| Secrets::symbol(random.length));
}

/// The values follow from `entropy` and `occasion` alone, so an offline run repeats itself.
pub(crate) fn fill(verb: &mut Verb, action: &Action, entropy: &[u8; 32], occasion: &str) {
    put(
        verb,
        action,
        |Random {
             pointer,
             length,
             alphabet,
         }| {
            let digest = text::digest(format!(
                "{entropy:?} {} {pointer} {occasion}",
                action.target
            ));
            let mut seed = [0; 32];
            hex::decode_to_slice(digest, &mut seed).expect("a SHA-256 digest has 32 bytes");
            let (mut rng, alphabet) = (
                ChaCha20Rng::from_seed(seed),
                Vec::from_iter(alphabet.chars()),
            );
            BASE64_STANDARD.encode(String::from_iter(
                (0..*length).map(|_| alphabet[rng.random_range(0..alphabet.len())]),
            ))
        },
    );
}
