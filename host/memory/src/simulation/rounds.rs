//! Runs a simulation without faults, in rounds: first the host, then the cluster's controllers.

use jiff::Timestamp;

use super::{Delivery, Happening, Simulation};

/// A module that makes objects without end would exhaust memory long before the last round. So a
/// cluster may grow by this factor, or to [`MIN_OBJECT_LIMIT`] if that is more.
const MAX_GROWTH: usize = 1_000;
const MIN_OBJECT_LIMIT: usize = 20_000;

/// How a simulation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Nothing is left to do before the horizon.
    Quiet,
    /// It was still busy at the limit of rounds or of objects.
    Restless,
}

impl Simulation {
    /// Runs rounds until nothing is left to do, and tells `on_round` what happened in each.
    ///
    /// The clock stands still while there is work. Then it jumps to the next timer, as far as
    /// `horizon`. Failing objects get their tries, but do not keep the simulation going.
    /// `max_rounds` counts from the last jump.
    pub fn run(
        &mut self,
        horizon: Timestamp,
        max_rounds: usize,
        mut on_round: impl FnMut(Timestamp, Vec<Happening>),
    ) -> Ending {
        let max_objects = self.object_count().saturating_mul(MAX_GROWTH);
        let max_objects = max_objects.max(MIN_OBJECT_LIMIT);

        let mut rounds = 0;
        while rounds < max_rounds && self.object_count() <= max_objects {
            let happenings = self.round();
            rounds += 1;

            if !happenings.is_empty() {
                on_round(self.cluster.now, happenings);
                continue;
            }
            if !self.engine.is_idle() {
                continue;
            }

            let expiry = self.expiries.first().map(|(time, _)| *time);
            let Some(deadline) = self.engine.next_deadline().into_iter().chain(expiry).min() else {
                return Ending::Quiet;
            };
            if deadline > horizon && self.engine.is_settled() {
                return Ending::Quiet;
            }
            self.set_clock(deadline);
            rounds = 0;
        }
        Ending::Restless
    }

    /// Decides once about every object that is due, and then lets each controller take one step.
    pub fn round(&mut self) -> Vec<Happening> {
        let mut happenings = Vec::new();
        for _ in 0..self.due() {
            self.decide();
            while self.next_request().is_some() {
                self.send(Delivery::Normal);
            }
            for report in self.take_reports() {
                happenings.push(Happening::Decided(report));
            }
        }

        happenings.extend(self.step_controllers());
        happenings
    }

    fn object_count(&self) -> usize {
        self.cluster.objects().iter().len()
    }
}
