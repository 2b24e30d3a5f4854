//! Actions as `actions` and `noActions` write them: `apply KIND/NAME`, `patch status KIND/NAME`, `event REASON`.

use trimtab_engine::{Action, Operation};
use trimtab_files::Error;
use trimtab_model::Pattern;

use crate::reader::Reader;

#[derive(Clone)]
pub(super) struct ActionPattern {
    /// As the scenario has it, for messages.
    pub text: String,
    matcher: Matcher,
}

#[derive(Clone)]
enum Matcher {
    Event {
        reason: String,
    },
    Request {
        verb: String,
        status: bool,
        target: Pattern,
    },
}

impl ActionPattern {
    pub fn read(reader: &mut Reader<'_>, pointer: &str, text: &str) -> Result<Self, Error> {
        let words: Vec<_> = text.split_whitespace().collect();
        let matcher = match words[..] {
            ["event", reason] => Matcher::Event {
                reason: reason.into(),
            },
            [
                verb @ ("create" | "apply" | "patch" | "delete" | "assert"),
                target,
            ] => Matcher::Request {
                verb: verb.into(),
                status: false,
                target: reader.pattern(pointer, target)?,
            },
            [verb @ ("apply" | "patch"), "status", target] => Matcher::Request {
                verb: verb.into(),
                status: true,
                target: reader.pattern(pointer, target)?,
            },
            _ => {
                let help = "write an action as `apply KIND/NAME`, `patch status KIND/NAME` \
                            or `event REASON`";
                return Err(reader.error(pointer, help));
            }
        };

        Ok(Self {
            text: text.trim().into(),
            matcher,
        })
    }

    pub fn matches(&self, action: &Action) -> bool {
        match &self.matcher {
            Matcher::Event { reason } => {
                matches!(&action.operation, Operation::Event(event) if event.reason == *reason)
            }
            Matcher::Request {
                verb,
                status,
                target,
            } => {
                // A mutation that is undone later is declarative, like an apply, although a patch carries it.
                let has_verb = action.verb() == verb || (action.is_temporary && verb == "apply");
                has_verb && action.is_status() == *status && target.matches(&action.target)
            }
        }
    }
}

/// Writes an action so that it could be pasted into `actions`.
pub(super) fn describe(action: &Action) -> String {
    if let Operation::Event(event) = &action.operation {
        return format!("event {}", event.reason);
    }

    let verb = action.verb();
    let target = Pattern::from(&action.target);
    if action.is_status() {
        format!("{verb} status {target}")
    } else {
        format!("{verb} {target}")
    }
}
