//! Shares a few places among teams, of which each may hold one.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// One team's way to some places. Clones are the same team's.
#[derive(Clone)]
pub struct Turns {
    own: Arc<Semaphore>,
    shared: Arc<Semaphore>,
}

/// A team's turn, until this is dropped.
pub struct Turn {
    shared: Arc<Semaphore>,
    _own: OwnedSemaphorePermit,
    place: Option<OwnedSemaphorePermit>,
}

const OPEN: &str = "nothing closes it";

impl Turn {
    /// Waits for a place too. A team has at most one waiter for that, however much work it has.
    pub async fn take_place(&mut self) {
        if self.place.is_none() {
            let place = self.shared.clone().acquire_owned().await;
            self.place = Some(place.expect(OPEN));
        }
    }
}

impl Turns {
    /// The first team's turns at so many places.
    pub fn new(places: usize) -> Self {
        Self {
            own: Arc::new(Semaphore::new(1)),
            shared: Arc::new(Semaphore::new(places)),
        }
    }

    /// Another team's turns at the same places.
    pub fn for_another_team(&self) -> Self {
        Self {
            own: Arc::new(Semaphore::new(1)),
            shared: self.shared.clone(),
        }
    }

    /// Waits until the team's earlier work has ended.
    pub async fn wait(&self) -> Turn {
        let own = self.own.clone().acquire_owned().await;
        Turn {
            shared: self.shared.clone(),
            _own: own.expect(OPEN),
            place: None,
        }
    }

    /// Waits for that, and then for a place.
    pub async fn take(&self) -> Turn {
        let mut turn = self.wait().await;
        turn.take_place().await;
        turn
    }

    /// Whether the team has no turn now.
    pub fn is_idle(&self) -> bool {
        self.own.available_permits() > 0
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_team_holds_one_place_however_many_are_free() {
        let busy = Turns::new(2);
        let [other, third] = [(); 2].map(|()| busy.for_another_team());
        let first = busy.take().now_or_never().unwrap();
        assert!(busy.clone().take().now_or_never().is_none());

        let _second = other.take().now_or_never().unwrap();
        assert!(third.take().now_or_never().is_none());
        drop(first);
        assert!(third.take().now_or_never().is_some());
    }
}
