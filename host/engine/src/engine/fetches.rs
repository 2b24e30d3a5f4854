//! The reads in flight that fill the [gaps](crate::Gaps) of decisions. Those that lack the same object share one.

use trimtab_model::Object;

use crate::work_id::WorkId;

#[derive(Clone)]
struct Fetch {
    /// What the cache had of the object when the read was sent.
    partial: Object,
    sender: WorkId,
    /// The work that waits for the sender's reply.
    waiters: Vec<WorkId>,
    is_stalled: bool,
}

/// What work must do to get an object.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Turn {
    /// Send the read.
    Send,
    /// Wait for a read that is in flight.
    Wait { is_stalled: bool },
}

/// At most one for each plan in flight, so a list is enough.
#[derive(Clone, Default)]
pub(super) struct Fetches(Vec<Fetch>);

impl Fetches {
    /// Notes that `id` needs the whole of `partial`. A read that was sent for an earlier version may not show this one.
    pub fn join(&mut self, id: &WorkId, partial: &Object) -> Turn {
        if let Some(fetch) = self.0.iter_mut().find(|own| own.partial == *partial) {
            fetch.waiters.push(id.clone());
            return Turn::Wait {
                is_stalled: fetch.is_stalled,
            };
        }
        self.0.push(Fetch {
            partial: partial.clone(),
            sender: id.clone(),
            waiters: Vec::new(),
            is_stalled: false,
        });
        Turn::Send
    }

    /// Notes that the request of `sender` is taking long, and gives the work that waits for it.
    pub fn stall(&mut self, sender: &WorkId) -> &[WorkId] {
        let Some(fetch) = self.0.iter_mut().find(|own| own.sender == *sender) else {
            return &[];
        };
        fetch.is_stalled = true;
        &fetch.waiters
    }

    /// Notes that `sender` has its reply, and gives the work that is to get it too.
    pub fn finish(&mut self, sender: &WorkId) -> Vec<WorkId> {
        match self.0.iter().position(|own| own.sender == *sender) {
            Some(index) => self.0.swap_remove(index).waiters,
            None => Vec::new(),
        }
    }
}
