//! An annotation that says whether the run has started or finished.
//!
//! A restore from backup drops the status and changes the uid, but keeps annotations.

use serde::{Deserialize, Serialize};

use super::Config;
use crate::prelude::*;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Phase {
    Started,
    Finished,
    /// Another operator started the work.
    Foreign,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    version: u32,
    /// A copy under another name ignores the mark, and gets a run of its own. The namespace is left out
    /// on purpose: the work of an object restored into another namespace would reach the same machines.
    name: String,
    #[serde(rename = "stage")]
    phase: Phase,
}

impl Mark {
    pub fn read(owner: &Object, config: &Config) -> Result<Option<Phase>> {
        let name = &config.mark_annotation;
        let Some(text) = owner.annotation(name) else {
            return Ok(None);
        };
        let mark = match serde_json::from_str::<Self>(text) {
            Ok(mark) if mark.version == VERSION => mark,
            _ => {
                return Err(Error::new(format!(
                    "the annotation {name} cannot be read, so nothing is started"
                )));
            }
        };

        if mark.name != owner.name() {
            return Ok(None);
        }
        Ok(Some(mark.phase))
    }

    /// The write that sets the mark, or none if it already says `phase`.
    pub fn write(owner: &Object, config: &Config, phase: Phase) -> Option<Action> {
        if Self::read(owner, config) == Ok(Some(phase)) {
            return None;
        }
        let mark = Self {
            version: VERSION,
            name: owner.name().into(),
            phase,
        };
        let annotate = Action::annotate(owner, &config.mark_annotation, &json!(mark).to_string());

        // A stale `started` must not overwrite `finished`.
        Some(annotate.if_unchanged(owner))
    }
}
