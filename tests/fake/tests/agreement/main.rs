//! Runs one table of plans through the SDK's fake cluster, and through the engine on the memory cluster.
//!
//! Where the two disagree the engine is right. What the fake leaves out on purpose is a table too, so
//! that its documentation is corrected when a difference goes away.

mod case;
mod convert;
mod module;
mod on_engine;
mod on_fake;
mod table;

use on_engine::OnEngine;
use on_fake::OnFake;

#[test]
fn the_fake_agrees_with_the_engine() {
    let mut problems = Vec::new();
    for case in table::agreements() {
        let engine = case.run_on::<OnEngine>();
        let fake = case.run_on::<OnFake>();
        if engine.last_effects() != case.expected {
            let effects = engine.last_effects();
            problems.push(format!("{}: the engine gives {effects:?}", case.name));
        }
        if let Some(difference) = fake.difference_from(&engine) {
            problems.push(format!("{}: {difference}", case.name));
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn what_the_fake_leaves_out_still_differs() {
    let mut problems = Vec::new();
    for case in table::differences() {
        let engine = case.run_on::<OnEngine>();
        let fake = case.run_on::<OnFake>();
        if engine.last_effects() != case.expected {
            let effects = engine.last_effects();
            problems.push(format!("{}: the engine gives {effects:?}", case.name));
        }
        if fake.difference_from(&engine).is_none() {
            problems.push(format!("{}: they agree now", case.name));
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}
