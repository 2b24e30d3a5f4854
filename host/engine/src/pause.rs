//! Lets a person rest one object: no decision, no write and no clean-up.

use trimtab_model::Object;

/// The annotation that pauses an object: `true` for all modules, or their names between commas.
pub const PAUSED: &str = "trimtab.dev/paused";

/// Whether `object` is paused for the module called `name`.
pub fn is_paused(object: &Object, name: &str) -> bool {
    let Some(value) = object.annotation(PAUSED) else {
        return false;
    };
    let mut entries = value.split(',').map(str::trim);
    entries.any(|entry| entry == name || entry.eq_ignore_ascii_case("true"))
}
