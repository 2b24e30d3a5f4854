//! Finds many spellings in one pass over a text.
//!
//! A decision that lists a few hundred certificates knows megabytes of spellings, and mostly has one
//! sentence to mask. An automaton would have a state for each of those bytes, so they are only sorted.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use trimtab_model::Object;

/// Shorter values are masked in their Secret only. Elsewhere they would match ordinary words.
pub(super) const SHORTEST: usize = 4;
/// A start of this length counts as the value, since a module or a server may have cut the rest.
const TELLING_START: usize = 24;

#[derive(Default)]
pub(super) struct Index {
    spellings: BTreeSet<Vec<u8>>,
    /// The first bytes of each spelling, which rule out most places in a text.
    starts: HashSet<[u8; SHORTEST]>,
    /// The content hashes of the Secrets that it was given.
    objects: HashSet<u64>,
}

impl Index {
    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// Whether this is the first time that it is asked about `object`.
    pub fn is_new(&mut self, object: &Object) -> bool {
        self.objects.insert(object.content_hash())
    }

    pub fn extend(&mut self, spellings: Vec<String>) {
        for spelling in spellings {
            if let Some(start) = spelling.as_bytes().first_chunk() {
                self.starts.insert(*start);
                self.spellings.insert(spelling.into_bytes());
            }
        }
    }

    /// Where `text` has a spelling or the telling start of one. The ranges may overlap.
    ///
    /// A place costs at most [`TELLING_START`] bytes of comparing, or else the search skips what was compared.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut place = 0;
        while let Some(start) = text.as_bytes()[place..].first_chunk::<SHORTEST>() {
            let mut step = 1;
            if self.starts.contains(start)
                && let Some(length) = self.length_at_start(&text.as_bytes()[place..])
            {
                found.push(place..text.ceil_char_boundary(place + length));
                // Another value may begin in the end of this one.
                step = length.saturating_sub(TELLING_START).max(1);
            }
            place += step;
        }
        found
    }

    /// How many of the first bytes of `text` are to be masked.
    fn length_at_start(&self, mut text: &[u8]) -> Option<usize> {
        // No spelling has more in common with a text than its two neighbours in the order.
        let mut later = self.spellings.range::<[u8], _>((Excluded(text), Unbounded));
        let with_later = later.next().map_or(0, |own| common_length(own, text));
        let with_earlier = self.up_to(text).map_or(0, |own| common_length(own, text));
        let longest = with_earlier.max(with_later);
        if longest >= TELLING_START {
            return Some(longest);
        }

        // A spelling that the text starts with is a start of the earlier neighbour too.
        loop {
            let earlier = self.up_to(text)?;
            if text.starts_with(earlier) {
                return Some(earlier.len());
            }
            text = &text[..common_length(earlier, text)];
        }
    }

    /// The last spelling that does not come after `text`.
    fn up_to(&self, text: &[u8]) -> Option<&Vec<u8>> {
        let mut earlier = self.spellings.range::<[u8], _>((Unbounded, Included(text)));
        earlier.next_back()
    }
}

fn common_length(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// It shows no value.
impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} spellings", self.spellings.len())
    }
}
