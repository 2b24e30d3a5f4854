//! Whether a module's plans are carried out, and in whose name.

use std::sync::Arc;

use crate::canary::Canary;
use crate::decision::Module;

/// What becomes of a module's plans, and whose objects it takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    /// It writes in its own name.
    Enforce,
    /// It decides every object, and its plans are only reported.
    Shadow {
        /// The module in whose name it would write, if that is another.
        replaces: Option<Arc<str>>,
    },
    /// It takes a share of another module's objects, and writes in that one's name.
    Canary(Canary),
    /// It takes that share in a preview, where every module's plans are only reported.
    ShadowCanary(Canary),
}

impl Mode {
    /// The mode that decides the same objects in the same name, and writes nothing.
    pub fn shadowed(&self) -> Self {
        match self {
            Self::Enforce => Self::Shadow { replaces: None },
            Self::Canary(canary) => Self::ShadowCanary(canary.clone()),
            Self::Shadow { .. } | Self::ShadowCanary(_) => self.clone(),
        }
    }
}

impl Module {
    /// Whether its plans are only reported, and never carried out.
    pub fn is_shadow(&self) -> bool {
        matches!(self.mode, Mode::Shadow { .. } | Mode::ShadowCanary(_))
    }

    /// Its share of another module's objects, if it takes one.
    pub fn canary(&self) -> Option<&Canary> {
        match &self.mode {
            Mode::Canary(canary) | Mode::ShadowCanary(canary) => Some(canary),
            Mode::Enforce | Mode::Shadow { .. } => None,
        }
    }

    /// The name in its field manager and its children's marks.
    pub fn writes_as(&self) -> &Arc<str> {
        match &self.mode {
            Mode::Enforce => &self.name,
            Mode::Shadow { replaces } => replaces.as_ref().unwrap_or(&self.name),
            Mode::Canary(canary) | Mode::ShadowCanary(canary) => &canary.stable,
        }
    }
}
