//! Groups what differs by cause: the fields that come to differ with the same step belong together.

use std::sync::Arc;

use serde_json::Value;
use trimtab_engine::Secrets;
use trimtab_model::{Key, text};

use super::picture::{Atom, EXISTS, Picture};
use super::splits::Split;
use crate::violation::Violation;

/// Its shortest story, and then those that show more fields of it.
pub(super) type Cause<'a> = Vec<Split<'a>>;

/// What a field is known by from story to story.
struct Field {
    is_by_swap: bool,
    kind: Option<Arc<str>>,
    path: String,
    /// On which sides it is there and not false. To lose a field is another change than to gain it.
    sides: [bool; 2],
    /// Only an object that the samples alone bring about has the same name in each story.
    sample: Option<Key>,
}

impl Field {
    /// Whether the two are at the same place, whatever has happened there.
    fn is_near(&self, other: &Self) -> bool {
        let may_be_same =
            self.sample.is_none() || other.sample.is_none() || self.sample == other.sample;
        self.kind == other.kind && self.path == other.path && may_be_same
    }

    fn is(&self, other: &Self) -> bool {
        self.is_near(other) && self.is_by_swap == other.is_by_swap && self.sides == other.sides
    }
}

/// `splits` are in order, the shortest first. `samples` are the pictures of the samples alone.
pub(super) fn group<'a>(splits: Vec<Split<'a>>, samples: &[Picture]) -> Vec<Cause<'a>> {
    let mut causes: Vec<Cause<'a>> = Vec::new();
    // Each field that has been told of, with the index of its cause.
    let mut told: Vec<(Field, usize)> = Vec::new();
    for mut split in splits {
        let is_by_swap = split.swap.is_some();
        let field = |atom: &Atom| Field {
            is_by_swap,
            kind: atom.key.as_ref().map(|key| key.kind.name.clone()),
            path: without_items(&atom.path),
            sides: [&atom.old, &atom.new].map(|side| side.as_ref().is_some_and(|own| own != false)),
            sample: atom
                .key
                .clone()
                .filter(|key| samples.iter().any(|own| own.has(key))),
        };
        let cause_of = |is_meant: &dyn Fn(&Field) -> bool| {
            told.iter()
                .find(|(known, _)| is_meant(known))
                .map(|(_, index)| *index)
        };
        // What a swap leaves of a field that differs goes with that.
        let fields = Vec::from_iter(split.atoms.iter().map(field));
        let goes_with = |known: &Field| {
            let mut fields = fields.iter();
            fields.any(|own| known.is(own) || (is_by_swap && known.is_near(own)))
        };
        let index = cause_of(&goes_with).unwrap_or(causes.len());
        split
            .atoms
            .retain(|atom| cause_of(&|known| known.is(&field(atom))).is_none());
        if split.atoms.is_empty() {
            continue;
        }

        told.extend(split.atoms.iter().map(|atom| (field(atom), index)));
        split.atoms.sort_by(|a, b| a.key.cmp(&b.key));
        match causes.get_mut(index) {
            Some(cause) => cause.push(split),
            None => causes.push(vec![split]),
        }
    }
    causes
}

/// `path` with no name or index in the brackets of its lists, which differ from story to story.
fn without_items(path: &str) -> String {
    if path.starts_with("status.conditions") {
        return path.into();
    }
    let parts = path
        .split('[')
        .map(|part| part.split_once(']').map_or(part, |(_, rest)| rest));
    Vec::from_iter(parts).join("[]")
}

/// Says what differs, without Secret values. `max_fields` is for each object.
pub(super) fn describe(cause: &Cause<'_>, max_fields: usize) -> Violation {
    let mut details = lines_of(&cause[0], max_fields);
    for split in &cause[1..] {
        let story = split.story.start(split.steps);
        details.push(format!("with that, if {}:", story.name));
        details.extend(lines_of(split, max_fields));
    }
    match cause[0].swap {
        None => Violation::new("the two end differently", details),
        Some(_) => Violation::new("the swap makes a difference", details),
    }
}

fn lines_of(split: &Split<'_>, max_fields: usize) -> Vec<String> {
    let sides = match split.swap {
        None => "- old, + new",
        Some(_) => "- new from the start, + with the swap",
    };
    let mut details = Vec::new();
    for atoms in split.atoms.chunk_by(|a, b| a.key == b.key) {
        let key = atoms[0].key.as_ref();
        let subject = key.map_or("the run".into(), Key::to_string);
        details.push(format!("{subject} differs ({sides}):"));
        let mut atoms = atoms.to_vec();
        if let Some(index) = atoms.iter().position(|atom| atom.path == EXISTS) {
            let whole = atoms.remove(index);
            let [old, new] = [&whole.old, &whole.new].map(|side| match side {
                Some(_) => "it exists",
                None => "it does not exist",
            });
            details.extend([format!("- {old}"), format!("+ {new}")]);
            atoms.extend(whole.parts());
        }

        let is_secret = key.is_some_and(|key| Secrets::is_secret(&key.kind));
        for Atom { path, old, new, .. } in atoms.iter().take(max_fields) {
            let is_data = path.starts_with("data.") || path.starts_with("metadata.annotations.");
            let show = |value: &Value| match is_secret && is_data {
                true => "<redacted>".into(),
                false => value.to_string(),
            };
            details.extend(
                old.as_ref()
                    .map(|value| format!("- {path}: {}", show(value))),
            );
            details.extend(
                new.as_ref()
                    .map(|value| format!("+ {path}: {}", show(value))),
            );
        }
        if atoms.len() > max_fields {
            details.push(format!(
                "and {}",
                text::count(atoms.len() - max_fields, "more field")
            ));
        }
    }
    details
        .iter()
        .map(|line| split.secrets.scrub(line))
        .collect()
}

#[cfg(test)]
mod tests {
    use trimtab_model::Kind;

    use super::*;
    use crate::invent::story::Story;

    #[test]
    fn a_field_is_told_once_and_takes_with_it_those_of_the_same_step() {
        let story = Story::default();
        let split = |name: &str, paths: &[&str]| Split {
            story: &story,
            steps: 0,
            swap: None,
            atoms: Vec::from_iter(paths.iter().map(|path| Atom {
                key: Some(Kind::new("apps/v1", "Deployment").key("a", name)),
                path: (*path).into(),
                old: None,
                new: None,
            })),
            secrets: Secrets::default(),
        };
        let splits = vec![
            split("web", &["containers[web].image"]),
            split("web2", &["containers[web2].image", "paused"]),
            split("web", &["replicas"]),
        ];
        let paths = |cause: &Cause<'_>| {
            let atoms = cause.iter().flat_map(|split| &split.atoms);
            Vec::from_iter(atoms.map(|atom| &*atom.path)).join(" ")
        };
        assert_eq!(
            Vec::from_iter(group(splits, &[]).iter().map(paths)),
            ["containers[web].image paused", "replicas"]
        );
    }
}
