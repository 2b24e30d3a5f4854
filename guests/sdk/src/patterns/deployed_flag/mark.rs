//! The annotation that survives a restore from backup, which drops the status and changes the uid.

use serde::{Deserialize, Serialize};

use super::Config;
use crate::prelude::*;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Stage {
    Started,
    Finished,
    /// Another operator started the work.
    Foreign,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    version: u32,
    /// A copy under another name carries the mark, but not as its own. A restore into another
    /// namespace does, since its work would reach the same machines.
    name: String,
    stage: Stage,
}

impl Mark {
    pub fn read(owner: &Object, config: &Config) -> Result<Option<Stage>> {
        let Some(text) = owner.annotation(&config.mark_annotation) else {
            return Ok(None);
        };
        let mark = serde_json::from_str::<Self>(text)
            .ok()
            .filter(|mark| mark.version == VERSION);
        let mark = mark.ok_or_else(|| {
            Error::new(format!(
                "the annotation {} cannot be read, so nothing is started",
                config.mark_annotation
            ))
        })?;
        Ok((mark.name == owner.name()).then_some(mark.stage))
    }

    /// The write that sets the mark, if it does not say so already.
    pub fn write(owner: &Object, config: &Config, stage: Stage) -> Option<Action> {
        let mark = json!(Self {
            version: VERSION,
            name: owner.name().into(),
            stage
        })
        .to_string();
        // A stale `started` must not overwrite `finished`.
        (Self::read(owner, config) != Ok(Some(stage)))
            .then(|| Action::annotate(owner, &config.mark_annotation, &mark).if_unchanged(owner))
    }
}
