//! The interpreter of a scenario's steps, on any [`Backend`].
//!
//! A run goes a move at a time. While host or cluster has work, a move is a piece of it. Then the clock
//! jumps to the next timer that matters. When none is left the run is at rest: the expectations are
//! checked, and the next step is taken. The invariants are checked after every move.

mod checks;
mod faults;
mod steps;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Decision, Report};
use trimtab_model::Key;

use crate::backend::Backend;
use crate::fault::{Fault, Injection, Moment};
use crate::format::FaultKind;
use crate::monitor::Monitor;
use crate::oracles::{LastDecisions, Ledger};
use crate::outcome::Entry;
use crate::outside::UserObjects;
use crate::script::Script;
use crate::step::Step;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    /// Host or cluster does a piece of its work.
    Work,
    /// The clock jumps to this time.
    Clock(Timestamp),
    /// All is quiet. The next step follows, or the end.
    Rest,
}

/// A run that is under way. If its backend can be cloned, a clone goes its own way from here.
#[derive(Clone)]
pub struct Run<'a, B> {
    pub(crate) script: &'a Script,
    pub(crate) backend: B,
    pub(crate) state: RunState,
    pub(crate) moves: usize,
    /// The decisions since the last expectation. None in a run with faults, where they prove nothing.
    reports: Option<Vec<Report>>,
    /// The refusals of the steps since the last expectation.
    refusals: Vec<String>,
    /// None in a search, which plays a run again if it wants the story.
    story: Option<Vec<Entry>>,
    /// Only a run with oracles keeps these. At rest they follow from the state, so its hash leaves them out.
    pub(crate) last_decisions: LastDecisions,
    /// The decision that the last move made, if it made one and there are oracles.
    pub(crate) just_decided: Option<Arc<Decision>>,
}

/// All that the interpreter knows which bears on how a run goes on.
#[derive(Clone)]
pub(crate) struct RunState {
    pub steps_done: usize,
    /// Where an `advance` step that is under way takes the clock.
    pub advance_to: Option<Timestamp>,
    /// An object that a `recreate` fault has deleted, to be created again once it is gone.
    pub to_recreate: Option<Key>,
    /// Whether such a fault has struck.
    pub has_recreated: bool,
    pub user_objects: UserObjects,
    monitor: Monitor,
    pub ledger: Ledger,
}

impl Hash for RunState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.steps_done.hash(hasher);
        // Runs that differ only by the jitter of a backoff count as the same.
        self.advance_to.map(Timestamp::as_second).hash(hasher);
        self.to_recreate.hash(hasher);
        self.user_objects.hash(hasher);
        self.has_recreated.hash(hasher);
        self.monitor.hash(hasher);
        self.ledger.hash(hasher);
    }
}

impl<'a, B: Backend> Run<'a, B> {
    /// A run that has made no move yet.
    pub fn new(script: &'a Script, backend: B) -> Self {
        let state = RunState {
            steps_done: 0,
            advance_to: None,
            to_recreate: None,
            has_recreated: false,
            user_objects: script.start().1.clone(),
            monitor: Monitor::default(),
            ledger: Ledger::default(),
        };
        Self {
            script,
            backend,
            state,
            moves: 0,
            reports: None,
            refusals: Vec::new(),
            story: None,
            last_decisions: LastDecisions::new(),
            just_decided: None,
        }
    }

    /// Runs to the end or the first violation, with the scenario's own faults. They must be ones that
    /// [work on any backend](Injection::is_portable).
    pub fn play(&mut self) -> Result<(), B::Error> {
        let script = self.script;
        self.play_with(&script.scenario.faults, |run, fault| {
            if fault.kind != FaultKind::Crash && run.outside_request(fault).is_none() {
                return Ok(false);
            }
            run.begin_fault(|| fault.to_string());
            run.inject_portable(fault)?;
            run.end_move()?;
            Ok(true)
        })
    }

    /// Ends the run, and returns its backend and all that [`Self::play`] saw happen.
    pub fn finish(self) -> (B, Vec<Entry>) {
        (self.backend, self.story.unwrap_or_default())
    }

    /// Once the moment of the next of `faults` has come, `try_inject` is called before each move,
    /// until it says that it has injected the fault.
    pub(crate) fn play_with(
        &mut self,
        mut faults: &[Injection],
        try_inject: impl Fn(&mut Self, &Fault) -> Result<bool, B::Error>,
    ) -> Result<(), B::Error> {
        self.keep_story(!faults.is_empty());
        let objects = self.backend.objects();
        self.state
            .monitor
            .check(&self.script.scenario, &[], objects)?;

        loop {
            if let Some((next, later)) = faults.split_first()
                && self.has_reached(next.moment)
                && try_inject(self, &next.fault)?
            {
                faults = later;
            } else if !self.make_move()? {
                break;
            }
        }

        match faults.first() {
            Some(unused) => Err(self.never_struck(&unused.fault).into()),
            None => Ok(()),
        }
    }

    /// From now on it remembers what happens. With no faults to come, each rest is checked.
    pub(crate) fn keep_story(&mut self, expects_faults: bool) {
        self.story = Some(Vec::new());
        if !expects_faults {
            self.reports = Some(Vec::new());
        }
    }

    /// What has happened so far.
    pub(crate) fn story(&self) -> &[Entry] {
        self.story.as_deref().unwrap_or_default()
    }

    fn has_reached(&mut self, moment: Moment) -> bool {
        match moment {
            // A module that has been mended may need fewer moves than the one that the fault was found for.
            Moment::AfterMove(count) => {
                self.moves >= count
                    || (self.next_step().is_none() && self.next_move() == Move::Rest)
            }
            Moment::AfterStep(count) => {
                self.state.steps_done >= count && self.next_move() == Move::Rest
            }
        }
    }

    pub(crate) fn next_step(&self) -> Option<&'a Step> {
        self.script.scenario.steps.get(self.state.steps_done)
    }

    pub(crate) fn next_move(&mut self) -> Move {
        if self.backend.has_work() {
            return Move::Work;
        }

        // A failing object gets its tries at once. Other timers wait for an `advance` to pass them.
        let engine = self.backend.engine();
        if let Some(deadline) = engine.next_deadline() {
            let is_passed = self.state.advance_to.is_some_and(|end| deadline <= end);
            // A lost request is tried again, however often its object has failed before.
            let has_lost_request = engine
                .failing_objects()
                .any(|failing| failing.is_unanswered);
            if is_passed || has_lost_request || !engine.is_settled() {
                return Move::Clock(deadline);
            }
        }

        match self.state.advance_to {
            Some(end) => Move::Clock(end),
            None => Move::Rest,
        }
    }

    /// Makes the next move. False means that there was none, and the scenario holds.
    pub(crate) fn make_move(&mut self) -> Result<bool, B::Error> {
        self.just_decided = None;
        match self.next_move() {
            Move::Work => {
                if let Some(decision) = self.backend.work()? {
                    self.check_decision(decision)?;
                }
            }
            Move::Clock(now) => {
                self.backend.set_clock(now);
                if self.state.advance_to.is_some_and(|end| end <= now) {
                    self.state.advance_to = None;
                }
            }
            Move::Rest => {
                self.check_expectations()?;
                self.check_oracles()?;
                self.check_no_writes_once_settled()?;
                if self.next_step().is_none() {
                    return Ok(false);
                }
                self.take_step()?;
            }
        }

        self.end_move()?;
        Ok(true)
    }

    /// Records what the last move did, and checks the invariants against it.
    pub(crate) fn end_move(&mut self) -> Result<(), B::Error> {
        self.finish_recreate()?;
        self.moves += 1;

        let new_reports = self.backend.take_reports();
        if let Some(reports) = &mut self.reports {
            reports.extend(new_reports);
        }

        let changes = self.backend.end_move();
        if let Some(story) = &mut self.story {
            story.extend(changes.iter().cloned().map(Entry::Change));
        }

        self.backend.check_timeout()?;
        if !self.script.scenario.file.oracles.is_empty() {
            for change in &changes {
                let objects = self.backend.objects();
                self.state.ledger.record(self.script, change, objects)?;
            }
        }
        if !changes.is_empty() {
            let objects = self.backend.objects();
            self.state
                .monitor
                .check(&self.script.scenario, &changes, objects)?;
        }
        Ok(())
    }

    fn has_faults(&self) -> bool {
        self.reports.is_none()
    }
}
