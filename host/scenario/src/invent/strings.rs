//! Values and keys to try, from the strings of a module's component and from what the module says.
//!
//! They are guesses. One is kept only if the module reacts to it in a new way.

use trimtab_conventions::names;

/// This many strings are taken on each side of a field's key.
const REACH: usize = 12;
const MAX_KEYS: usize = 12;

/// The strings that stand near `key` in a component, the nearest first. Code compares a field with those.
pub(super) fn near<'a>(strings: &'a [String], key: &str) -> Vec<&'a str> {
    let places = strings.iter().enumerate().filter(|(_, own)| *own == key);
    let mut places = Vec::from_iter(places.map(|(place, _)| place));
    // A compiled module's own code comes first, and an interpreted one's source comes last.
    if places.len() > 4 {
        places.drain(2..places.len() - 2);
    }
    let mut found = Vec::new();
    for distance in 1..=REACH {
        for place in &places {
            let sides = [place.checked_add(distance), place.checked_sub(distance)];
            for text in sides.into_iter().filter_map(|side| strings.get(side?)) {
                if text != key && !found.contains(&text.as_str()) {
                    found.push(text.as_str());
                }
            }
        }
    }
    found
}

/// The strings that look like the key of someone's label or annotation, such as `example.com/paused`.
pub(super) fn keys(strings: &[String]) -> Vec<&str> {
    let is_key = |text: &str| {
        let Some((domain, name)) = text.split_once('/') else {
            return false;
        };
        let is_version = name
            .strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(char::is_numeric));
        let is_known = ["trimtab.dev", "golang.org", "github.com"]
            .iter()
            .any(|own| domain.ends_with(own));
        let is_word = name
            .chars()
            .all(|own| own.is_ascii_alphanumeric() || own == '-');
        domain.contains('.') && names::is_subdomain(domain) && is_word && !is_version && !is_known
    };
    let mut found = Vec::new();
    for text in strings.iter().filter(|text| is_key(text)) {
        if !found.contains(&text.as_str()) && found.len() < MAX_KEYS {
            found.push(text.as_str());
        }
    }
    found
}

/// The words of a complaint about the field `key`, which may well list the values that it takes.
pub(super) fn in_complaint<'a>(said: &'a str, key: &str) -> Vec<&'a str> {
    let Some(line) = said.lines().find(|line| line.contains(key)) else {
        return Vec::new();
    };
    let words = line.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
    Vec::from_iter(
        words
            .filter(|word| word.len() > 1 && *word != key)
            .take(2 * REACH),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(text: &str) -> Vec<String> {
        text.split(' ').map(String::from).collect()
    }

    #[test]
    fn the_nearest_strings_come_first() {
        let strings = strings("far spec mode fast slow mode fast");
        assert_eq!(near(&strings, "mode"), ["fast", "spec", "slow", "far"]);
        assert_eq!(near(&strings, "size"), [""; 0]);
    }

    #[test]
    fn a_key_has_a_domain_and_is_no_api_version() {
        let strings = strings("apps/v1 example.com/v1 example.com/hold trimtab.dev/child a/b");
        assert_eq!(keys(&strings), ["example.com/hold"]);
    }

    #[test]
    fn a_complaint_gives_its_words() {
        let said = "all is well\nspec.mode is a, not Fast or Slow";
        assert_eq!(
            in_complaint(said, "mode"),
            ["spec", "is", "not", "Fast", "or", "Slow"]
        );
    }
}
