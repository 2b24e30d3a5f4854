//! A module's budget of deletes, and how much of it is spent.

use std::time::Duration;

use imbl::OrdSet;
use jiff::Timestamp;

use crate::first_decisions::FIRST_DELETES;

/// A module may delete this many objects in each period. A period starts with its first delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeleteBudget {
    /// How many deletes.
    pub count: usize,
    /// The length of a period.
    pub period: Duration,
}

/// The part of a ledger that outlasts a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spending {
    /// When the present period began.
    pub period_start: Option<Timestamp>,
    /// The deletes in that period.
    pub spent: usize,
    /// Since when deletes have been waiting. Only a release ends that, and names this time.
    pub exceeded_at: Option<Timestamp>,
}

#[derive(Clone, Default, Hash)]
pub(crate) struct Ledger {
    pub spending: Spending,
    /// The uids whose deletes are paid for or released. A retry of one costs nothing.
    allowed: OrdSet<String>,
    /// The `exceeded_at` that has been released last. A status may go on naming it for a moment.
    pub released: Option<Timestamp>,
    /// Whether the spec is no longer new, since each object has had its first decision under it.
    pub is_spec_decided: bool,
}

impl Ledger {
    pub fn allows(&self, uid: &str) -> bool {
        self.allowed.contains(uid)
    }

    /// Pays for one plan's deletes: for all of them, or for none.
    pub fn spend(&mut self, uids: Vec<String>, budget: DeleteBudget, now: Timestamp) -> bool {
        if self.spending.exceeded_at.is_some() {
            return false;
        }
        let has_ended = |start| now.duration_since(start).unsigned_abs() >= budget.period;
        if self.spending.period_start.is_none_or(has_ended) {
            self.start_period(now, OrdSet::new());
        }
        if self.spending.spent + uids.len() > budget.count {
            self.spending.exceeded_at = Some(now);
            return false;
        }
        self.spending.spent += uids.len();
        self.allowed.extend(uids);
        true
    }

    /// As [`Self::spend`], for a first decision under a new spec. Time brings no further deletes, and a plan
    /// that waits holds up no other.
    pub fn spend_first(&mut self, uids: Vec<String>, has_protected: bool, now: Timestamp) -> bool {
        self.spending.period_start.get_or_insert(now);
        if has_protected || self.spending.spent + uids.len() > FIRST_DELETES {
            self.spending.exceeded_at.get_or_insert(now);
            return false;
        }
        self.spending.spent += uids.len();
        self.allowed.extend(uids);
        true
    }

    /// Starts a new period, in which the deletes of `released` are free.
    pub fn start_period(&mut self, now: Timestamp, released: OrdSet<String>) {
        self.spending = Spending {
            period_start: Some(now),
            ..Spending::default()
        };
        self.allowed = released;
    }

    /// Takes in what another host has recorded.
    pub fn adopt(&mut self, recorded: Spending) {
        if recorded.exceeded_at.is_some() && recorded.exceeded_at == self.released {
            return;
        }
        let own = &mut self.spending;
        if (recorded.period_start, recorded.spent) > (own.period_start, own.spent) {
            own.period_start = recorded.period_start;
            own.spent = recorded.spent;
        }
        own.exceeded_at = recorded.exceeded_at.or(own.exceeded_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: DeleteBudget = DeleteBudget {
        count: 2,
        period: Duration::from_secs(60),
    };

    fn spend(ledger: &mut Ledger, uids: &str, second: i64) -> bool {
        let uids = uids.split(' ').map(String::from).collect();
        ledger.spend(uids, BUDGET, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn each_period_has_its_own_budget() {
        let mut ledger = Ledger::default();
        assert!(spend(&mut ledger, "a b", 0));
        assert!(spend(&mut ledger, "c d", 60));
        assert!(!spend(&mut ledger, "e", 119));
    }

    #[test]
    fn time_alone_releases_nothing() {
        let mut ledger = Ledger::default();
        assert!(!spend(&mut ledger, "a b c", 0));
        assert!(!ledger.allows("a"));
        assert!(!spend(&mut ledger, "a", 86_400));
    }

    #[test]
    fn a_new_host_goes_on_with_what_was_spent() {
        let (mut old, mut new) = (Ledger::default(), Ledger::default());
        assert!(spend(&mut old, "a b", 0));
        new.adopt(old.spending);
        assert!(!spend(&mut new, "c", 1));
    }
}
