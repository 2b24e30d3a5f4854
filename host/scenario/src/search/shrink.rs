//! Makes a list of faults that breaks a scenario as short and as easy to read as it can be.

use crate::fault::{Injection, Moment};
use crate::memory::play;
use crate::script::Script;

/// Without one fault, the moments of the later ones come sooner, by up to this many moves.
const MAX_SHIFT: usize = 11;

/// Drops the faults that the failure does not need, and moves the rest to where all is quiet if it can.
/// A fault there reads as a step, survives a change to the module, and can be injected on a real cluster.
pub(super) fn shrink(script: &Script, mut faults: Vec<Injection>, seed: u64) -> Vec<Injection> {
    let failure_under = |faults: &[Injection]| {
        let violation = play(script, faults, seed).result.err();
        violation.map(|violation| violation.title)
    };
    let failure = failure_under(&faults);

    let mut index = 0;
    while index < faults.len() {
        let shorter = (0..=MAX_SHIFT)
            .map(|shift| without(&faults, index, shift))
            .find(|shorter| failure_under(shorter) == failure);
        match shorter {
            Some(shorter) => faults = shorter,
            None => index += 1,
        }
    }

    for index in 0..faults.len() {
        for step in 0..=script.scenario.steps.len() {
            let mut moved = faults.clone();
            moved[index].moment = Moment::AfterStep(step);
            if failure_under(&moved) == failure {
                faults = moved;
                break;
            }
        }
    }
    faults
}

/// `faults` without the one at `index`, and with those after it `shift` moves sooner.
fn without(faults: &[Injection], index: usize, shift: usize) -> Vec<Injection> {
    let mut rest = faults.to_vec();
    rest.remove(index);
    for later in &mut rest[index..] {
        if let Moment::AfterMove(count) = &mut later.moment {
            *count = count.saturating_sub(shift);
        }
    }
    rest
}
