//! Faults, and when they strike.

use crate::format::{self, FaultKind};

/// One thing that can go wrong.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    /// What goes wrong.
    pub kind: FaultKind,
    /// The object that it strikes, as `KIND/NAMESPACE/NAME`, or the kind whose cache it strikes.
    pub target: Option<String>,
}

/// When a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// When all is quiet after this many steps.
    AfterStep(usize),
    /// At the first chance after this many moves.
    AfterMove(usize),
}

/// A fault that is planned for a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Injection {
    /// The earliest moment for it. In memory it then waits until it can make a difference.
    pub moment: Moment,
    /// The fault to inject.
    pub fault: Fault,
}

impl Fault {
    pub(crate) fn untargeted(kind: FaultKind) -> Self {
        Self { kind, target: None }
    }

    /// Whether the two are the same but for the hex digits that their targets end in. A generated name
    /// ends in a hash of a uid, which differs from cluster to cluster.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        self.kind == other.kind && self.target_stem() == other.target_stem()
    }

    fn target_stem(&self) -> Option<&str> {
        let target = self.target.as_deref()?;
        Some(target.trim_end_matches(|letter: char| letter.is_ascii_hexdigit()))
    }
}

impl Injection {
    /// Whether it works on any backend. The others need the memory cluster's hold on single moves.
    pub fn is_portable(&self) -> bool {
        let needs_no_control = matches!(
            self.fault.kind,
            FaultKind::Crash | FaultKind::OutsideEdit | FaultKind::Recreate | FaultKind::JobCleanUp
        );
        needs_no_control && matches!(self.moment, Moment::AfterStep(_))
    }

    pub(crate) fn read(given: &format::Fault) -> Result<Self, &'static str> {
        let moment = match (given.after_step, given.after_move) {
            (Some(step), None) => Moment::AfterStep(step),
            (None, Some(count)) => Moment::AfterMove(count),
            _ => return Err("a fault has `afterStep` or `afterMove`"),
        };
        Ok(Self {
            moment,
            fault: Fault {
                kind: given.inject,
                target: given.target.clone(),
            },
        })
    }

    /// The entry for a scenario's `faults` that reads back as this.
    pub fn to_format(&self) -> format::Fault {
        let (after_step, after_move) = match self.moment {
            Moment::AfterStep(step) => (Some(step), None),
            Moment::AfterMove(count) => (None, Some(count)),
        };
        format::Fault {
            inject: self.fault.kind,
            target: self.fault.target.clone(),
            after_step,
            after_move,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let target = self.target.as_deref().unwrap_or_default();
        match self.kind {
            FaultKind::Crash => f.write_str("the host crashes, and a new one starts"),
            FaultKind::LostReply => f.write_str("a write's reply is lost"),
            FaultKind::FailedWrite => f.write_str("a request fails"),
            FaultKind::StaleCache => write!(f, "the host's cache of {target} falls behind"),
            FaultKind::Failover if target.is_empty() => {
                f.write_str("a new host takes over, with caches from before the last step")
            }
            FaultKind::Failover => {
                write!(
                    f,
                    "a new host takes over, which has missed the last change to a {target}"
                )
            }
            FaultKind::EarlyStep => f.write_str("the next step comes while the host is still busy"),
            FaultKind::OutsideEdit => {
                write!(f, "someone edits a field of {target} that a module applied")
            }
            FaultKind::Recreate => write!(f, "a user deletes {target} and creates it again"),
            FaultKind::JobCleanUp => write!(f, "the finished {target} is cleaned up"),
            FaultKind::ControllersFirst => {
                f.write_str("the cluster's controllers act before the host does")
            }
            FaultKind::HostFirst => {
                f.write_str("the host decides before the cluster's controllers have acted")
            }
            FaultKind::OtherOrder => f.write_str("another object is decided first"),
        }
    }
}
