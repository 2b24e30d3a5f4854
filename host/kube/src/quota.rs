//! Bounds what the watches and the engines of one team may hold together.
//!
//! It counts the JSON that the server sends, as that arrives. So a list that is too large is never held whole.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use trimtab_model::{Key, Refusal, RefusalKind};

/// A list that was too large is not worth another try sooner.
const RETRY: Duration = Duration::from_secs(20);

/// So many bytes of JSON. Clones share them.
#[derive(Clone)]
pub struct Quota {
    limit: usize,
    used: Arc<AtomicUsize>,
}

impl Quota {
    /// A quota of which nothing is used.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            used: Arc::default(),
        }
    }

    /// As many bytes again, for a list that is not kept.
    pub(crate) fn apart(&self) -> Self {
        Self::new(self.limit)
    }
}

/// The sizes of some objects, which count against a quota until this is dropped.
struct Tally {
    quota: Quota,
    sizes: HashMap<Key, usize>,
    total: usize,
}

impl Tally {
    fn new(quota: &Quota) -> Self {
        Self {
            quota: quota.clone(),
            sizes: HashMap::new(),
            total: 0,
        }
    }

    fn add(&mut self, key: &Key, size: usize) {
        self.remove(key);
        self.sizes.insert(key.clone(), size);
        self.total += size;
        self.quota.used.fetch_add(size, Ordering::Relaxed);
    }

    fn remove(&mut self, key: &Key) {
        let size = self.sizes.remove(key).unwrap_or(0);
        self.total -= size;
        self.quota.used.fetch_sub(size, Ordering::Relaxed);
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(self.total, Ordering::Relaxed);
    }
}

/// Counts the objects of one watch, or of one module.
pub(crate) struct Meter {
    held: Tally,
    /// The list under way, which takes the place of `held` if it succeeds.
    listing: Option<Tally>,
}

impl Meter {
    pub fn new(quota: &Quota) -> Self {
        Self {
            held: Tally::new(quota),
            listing: None,
        }
    }

    pub fn begin_list(&mut self) {
        self.listing = Some(Tally::new(&self.held.quota));
    }

    pub fn end_list(&mut self, has_succeeded: bool) {
        if let Some(listed) = self.listing.take().filter(|_| has_succeeded) {
            self.held = listed;
        }
    }

    /// Counts a version of an object, or refuses it if the quota has no room for that.
    pub fn add(&mut self, key: &Key, size: usize) -> Result<(), Refusal> {
        let replaced = match &self.listing {
            Some(_) => self.held.total,
            None => self.held.sizes.get(key).copied().unwrap_or(0),
        };
        let Quota { limit, used } = &self.held.quota;
        if used.load(Ordering::Relaxed) - replaced + size > *limit {
            let mut refusal = RefusalKind::Invalid.because(format!(
                "the objects that this namespace's modules watch, and what the host remembers of their decisions, \
                 would take more than {limit} bytes, which is its --team-limit cacheSize"
            ));
            refusal.retry_after = Some(RETRY);
            return Err(refusal);
        }
        let tally = self.listing.as_mut().unwrap_or(&mut self.held);
        tally.add(key, size);
        Ok(())
    }

    pub fn remove(&mut self, key: &Key) {
        self.held.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use trimtab_model::Kind;

    use super::*;

    fn key(name: &str) -> Key {
        Kind::new("v1", "ConfigMap").key("shop", name)
    }

    #[test]
    fn watches_share_a_quota_and_only_what_they_hold_now_counts() {
        let quota = Quota::new(100);
        let [mut first, mut second] = [(); 2].map(|()| Meter::new(&quota));
        for _ in 0..3 {
            first.add(&key("a"), 60).unwrap();
        }
        assert!(second.add(&key("b"), 41).is_err());

        first.begin_list();
        first.add(&key("c"), 90).unwrap();
        assert!(first.add(&key("d"), 11).is_err());
        first.end_list(false);
        second.add(&key("b"), 40).unwrap();

        first.begin_list();
        first.add(&key("c"), 10).unwrap();
        first.end_list(true);
        second.remove(&key("b"));
        second.add(&key("e"), 90).unwrap();
        drop((first, second));
        assert_eq!(quota.used.load(Ordering::Relaxed), 0);
    }
}
