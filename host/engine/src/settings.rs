//! What a driver chooses when it makes an engine.

/// How much runs at once.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Decisions in flight for each module.
    pub decisions: usize,
    /// Objects being decided or written for, for each module.
    pub plans: usize,
    /// The seed of the backoff's jitter.
    pub seed: u64,
    /// The key from which random values in Secrets are made.
    pub entropy: [u8; 32],
    /// Whether to slow a module that keeps rewriting one object. A simulation would rather name the loop.
    pub brake: bool,
}
