//! Where the three runs of one story differ: the old version's, the new one's, and the one with the swap.

use std::collections::BTreeSet;

use trimtab_engine::Secrets;

use super::picture::{Atom, CREATED, EXISTS, Picture, ROLLED};
use crate::invent::story::Story;

/// What has come to differ with one step.
pub(super) struct Split<'a> {
    pub story: &'a Story,
    /// How many of the story's steps it takes.
    pub steps: usize,
    /// After how many steps the swap comes, if that is what makes the difference.
    pub swap: Option<usize>,
    pub atoms: Vec<Atom>,
    pub secrets: Secrets,
}

/// Each has a picture for the start, and one for each step up to where it broke off.
pub(super) struct Runs {
    pub old: Vec<Picture>,
    pub new: Vec<Picture>,
    /// Up to the swap these are the old version's.
    pub swapped: Vec<Picture>,
    pub swap: usize,
}

impl Runs {
    pub fn splits<'a>(&self, story: &'a Story) -> Vec<Split<'a>> {
        let mut splits = Vec::new();
        let mut add = |steps, swap, atoms: Vec<Atom>| {
            if !atoms.is_empty() {
                let secrets = self.secrets();
                splits.push(Split {
                    story,
                    steps,
                    swap,
                    atoms,
                    secrets,
                });
            }
        };

        // All that has differed so far, between the versions and by the swap.
        let mut by_version = Vec::new();
        let mut by_swap = Vec::new();
        for (steps, (old, new)) in self.old.iter().zip(&self.new).enumerate() {
            let mut atoms = old.differences(new);
            atoms.retain(|atom| !by_version.contains(atom));
            by_version.extend(atoms.clone());
            let mut counts = counts_that_differ(old, new);
            counts.retain(|atom| !by_version.contains(atom) && !follows_from(atom, &by_version));
            by_version.extend(counts.clone());
            add(steps, None, [atoms, counts].concat());

            let Some(swapped) = self.swapped.get(steps).filter(|_| steps >= self.swap) else {
                continue;
            };
            let mut atoms = new.differences(swapped);
            // A rollout that the swap has started goes as badly as any other in such a story.
            atoms.retain(|atom| !story.steers() || atom.key.is_none());
            atoms.extend(counts_above_both(old, new, swapped));
            atoms.retain(|atom| atom.path != CREATED || !follows_from(atom, &by_version));
            atoms.retain(|atom| !by_swap.contains(atom));
            by_swap.extend(atoms.clone());
            add(steps, Some(self.swap), atoms);
        }
        splits
    }

    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for picture in self.old.iter().chain(&self.new).chain(&self.swapped) {
            picture.learn_secrets(&mut secrets);
        }
        secrets
    }
}

/// Whether the `count` is bound to differ, given what else has.
fn follows_from(count: &Atom, atoms: &[Atom]) -> bool {
    let mut same_object = atoms.iter().filter(|atom| atom.key == count.key);
    same_object.any(|atom| {
        atom.path == EXISTS || (count.path == ROLLED && atom.path.starts_with("spec.template."))
    })
}

fn counts_that_differ(old: &Picture, new: &Picture) -> Vec<Atom> {
    let mut atoms = Vec::new();
    for entry in BTreeSet::from_iter(old.counts.keys().chain(new.counts.keys())) {
        let (before, after) = (old.count_of(entry), new.count_of(entry));
        if before != after && old.end.is_none() && new.end.is_none() {
            atoms.push(Atom::of_count(entry, before, after));
        }
    }
    atoms
}

/// What happens more often with the swap than with either version alone. An Event may well tell of the swap.
fn counts_above_both(old: &Picture, new: &Picture, swapped: &Picture) -> Vec<Atom> {
    let mut atoms = Vec::new();
    for (entry, count) in &swapped.counts {
        let alone = new.count_of(entry);
        if *count > alone.max(old.count_of(entry))
            && !entry.1.contains("Event")
            && new.end.is_none()
        {
            atoms.push(Atom::of_count(entry, alone, *count));
        }
    }
    atoms
}
