//! A set of fields, held as the tree in which managedFields spell it.

use std::collections::BTreeMap;
use std::ops::{BitAnd, BitOrAssign, Sub};

use serde_json::{Map, Value};

/// The way to a field: `f:NAME` for a field, `k:{KEYS}` or `v:VALUE` for a list item.
pub type FieldPath = Vec<String>;

/// In `fieldsV1`, the key which says that a field with children is in the set itself.
const ITSELF: &str = ".";

/// A field may be in the set without its children, and a child without its parent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct FieldSet {
    is_member: bool,
    /// By the next element of the path. None of them is empty.
    children: BTreeMap<String, FieldSet>,
}

impl FieldSet {
    pub fn is_empty(&self) -> bool {
        !self.is_member && self.children.is_empty()
    }

    /// Puts the field at the root of this tree into the set, or takes it out.
    pub fn set_member(&mut self, is_member: bool) {
        self.is_member = is_member;
    }

    /// Makes `child` the part of the set that is below `element`.
    pub fn set_child(&mut self, element: impl Into<String>, child: Self) {
        if !child.is_empty() {
            self.children.insert(element.into(), child);
        }
    }

    pub fn children(&self) -> impl Iterator<Item = (&String, &Self)> {
        self.children.iter()
    }

    pub fn is_member(&self) -> bool {
        self.is_member
    }

    fn below(&self, path: &[String]) -> Option<&Self> {
        let mut set = self;
        for element in path {
            set = set.children.get(element)?;
        }
        Some(set)
    }

    pub fn contains(&self, path: &[String]) -> bool {
        self.below(path).is_some_and(|set| set.is_member)
    }

    /// Whether it has the field at `path`, or one inside it.
    pub fn reaches(&self, path: &[String]) -> bool {
        self.below(path).is_some_and(|set| !set.is_empty())
    }

    pub fn insert(&mut self, path: FieldPath) {
        let mut set = self;
        for element in path {
            set = set.children.entry(element).or_default();
        }
        set.is_member = true;
    }

    /// Says whether it had the field.
    pub fn remove(&mut self, path: &[String]) -> bool {
        let [element, rest @ ..] = path else {
            return std::mem::take(&mut self.is_member);
        };
        let Some(child) = self.children.get_mut(element) else {
            return false;
        };
        let was_member = child.remove(rest);
        if child.is_empty() {
            self.children.remove(element);
        }
        was_member
    }

    /// Removes each field that `other` has.
    pub fn remove_all(&mut self, other: &Self) {
        self.is_member &= !other.is_member;
        for (element, unwanted) in &other.children {
            if let Some(child) = self.children.get_mut(element) {
                child.remove_all(unwanted);
                if child.is_empty() {
                    self.children.remove(element);
                }
            }
        }
    }

    /// The fields, sorted. A field comes before those inside it.
    pub fn paths(&self) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        self.visit(&mut FieldPath::new(), &mut |path| paths.push(path.clone()));
        paths
    }

    fn visit(&self, path: &mut FieldPath, visit: &mut impl FnMut(&FieldPath)) {
        if self.is_member {
            visit(path);
        }
        for (element, child) in &self.children {
            path.push(element.clone());
            child.visit(path, visit);
            path.pop();
        }
    }

    /// The fields that `is_wanted` picks.
    pub fn filter(&self, is_wanted: impl Fn(&FieldPath) -> bool) -> Self {
        let mut picked = Self::default();
        self.visit(&mut FieldPath::new(), &mut |path| {
            if is_wanted(path) {
                picked.insert(path.clone());
            }
        });
        picked
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        let has_child = |(element, child): (&String, &Self)| {
            let theirs = other.children.get(element);
            theirs.is_some_and(|theirs| child.is_subset(theirs))
        };
        (other.is_member || !self.is_member) && self.children.iter().all(has_child)
    }

    /// Reads a `fieldsV1` tree.
    pub fn decode(tree: &Value) -> Self {
        let mut set = Self::decode_field(tree);
        set.is_member = false;
        set
    }

    fn decode_field(tree: &Value) -> Self {
        let mut set = Self::default();
        let Some(map) = tree.as_object() else {
            return set;
        };
        set.is_member = map.is_empty() || map.contains_key(ITSELF);
        for (element, below) in map.iter().filter(|(element, _)| *element != ITSELF) {
            let element = respelled(element).unwrap_or_else(|| element.clone());
            set.set_child(element, Self::decode_field(below));
        }
        set
    }

    /// Writes a `fieldsV1` tree.
    pub fn encode(self) -> Value {
        let mut map = Map::new();
        if self.is_member && !self.children.is_empty() {
            map.insert(ITSELF.into(), Map::new().into());
        }
        for (element, child) in self.children {
            map.insert(element, child.encode());
        }
        map.into()
    }
}

/// Go escapes characters such as `<` in the JSON of a list item, and serde_json does not.
fn respelled(element: &str) -> Option<String> {
    let (prefix, json) = element.split_at_checked(2)?;
    if prefix == "f:" || !json.contains('\\') {
        return None;
    }
    Some(format!("{prefix}{}", json.parse::<Value>().ok()?))
}

impl FromIterator<FieldPath> for FieldSet {
    fn from_iter<I: IntoIterator<Item = FieldPath>>(paths: I) -> Self {
        let mut set = Self::default();
        for path in paths {
            set.insert(path);
        }
        set
    }
}

impl BitOrAssign<&Self> for FieldSet {
    fn bitor_assign(&mut self, other: &Self) {
        self.is_member |= other.is_member;
        for (element, child) in &other.children {
            *self.children.entry(element.clone()).or_default() |= child;
        }
    }
}

impl BitAnd for &FieldSet {
    type Output = FieldSet;

    fn bitand(self, other: Self) -> FieldSet {
        let mut both = FieldSet::default();
        both.set_member(self.is_member && other.is_member);
        for (element, child) in &self.children {
            if let Some(theirs) = other.children.get(element) {
                both.set_child(element, child & theirs);
            }
        }
        both
    }
}

impl Sub for &FieldSet {
    type Output = FieldSet;

    fn sub(self, other: Self) -> FieldSet {
        let mut rest = FieldSet::default();
        rest.set_member(self.is_member && !other.is_member);
        for (element, child) in &self.children {
            match other.children.get(element) {
                Some(theirs) => rest.set_child(element, child - theirs),
                None => rest.set_child(element, child.clone()),
            }
        }
        rest
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;

    const PATHS: [&str; 6] = ["a", "a.a", "a.b", "a.b.a", "b", "b.a"];

    /// Each subset of [`PATHS`], as a tree and as a plain set.
    fn all_sets() -> Vec<(FieldSet, BTreeSet<FieldPath>)> {
        let subset = |bits: usize| {
            let picked = (0..PATHS.len()).filter(|index| bits >> index & 1 == 1);
            let paths = picked.map(|index| PATHS[index].split('.').map(String::from).collect());
            let plain: BTreeSet<FieldPath> = paths.collect();
            (plain.iter().cloned().collect(), plain)
        };
        (0..1 << PATHS.len()).map(subset).collect()
    }

    #[test]
    fn the_tree_does_what_a_set_of_paths_does() {
        let tree_of = FieldSet::from_iter::<BTreeSet<FieldPath>>;
        let sets = all_sets();
        for (tree, plain) in &sets {
            assert_eq!(tree.paths(), Vec::from_iter(plain.clone()));
            assert_eq!(FieldSet::decode(&tree.clone().encode()), *tree);
            for (other, other_plain) in &sets {
                assert_eq!(tree & other, tree_of(plain & other_plain));
                assert_eq!(tree - other, tree_of(plain - other_plain));
                assert_eq!(tree.is_subset(other), plain.is_subset(other_plain));
                assert_eq!(tree.filter(|path| other.contains(path)), tree & other);

                let [mut union, mut rest, mut one_by_one] = [(); 3].map(|()| tree.clone());
                union |= other;
                assert_eq!(union, tree_of(plain | other_plain));
                rest.remove_all(other);
                for path in other_plain {
                    assert_eq!(one_by_one.remove(path), plain.contains(path));
                    let is_reached = plain.iter().any(|own| own.starts_with(path));
                    assert_eq!(tree.reaches(path), is_reached);
                }
                assert_eq!([rest, one_by_one], [tree - other, tree - other]);
            }
        }
    }

    #[test]
    fn an_item_that_go_has_escaped_is_found_by_our_spelling() {
        let set = FieldSet::decode(&json!({r#"k:{"name":"a\u003cb"}"#: {}}));
        assert_eq!(set.paths(), [[r#"k:{"name":"a<b"}"#]]);
    }
}
