//! What a driver chooses when it makes an engine.

/// What stays fixed for the life of an engine.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The most decisions in flight for each module.
    pub decisions: usize,
    /// The most objects with a decision or a plan in flight, for each module.
    pub plans: usize,
    /// The seed of the backoff's jitter.
    pub seed: u64,
    /// The key from which random values in Secrets are made.
    pub entropy: [u8; 32],
    /// Whether to slow a module that keeps rewriting one object, or that writes in a namespace which is being
    /// deleted. A simulation would rather name the loop.
    pub brake: bool,
    /// Whether namespaces take turns, and retries wait apart. A simulation keeps the order of arrival.
    pub fair: bool,
}
