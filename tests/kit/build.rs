//! Builds the tests' own module, and the examples that are not bundled.

#[path = "../../host/bundled/guests.rs"]
mod guests;

fn main() {
    let modules = [
        "unruly",
        "examples/rotating-password",
        "examples/secret-copier",
        "examples/by-name",
        "examples/newest-generation",
        "examples/stale-rollout",
        "examples/job-hash",
        "examples/desired-hash",
    ];
    // The folders also hold what the tests put there, so only the sources are watched.
    let naive = modules[3..]
        .iter()
        .chain(&["examples/app"])
        .map(|name| format!("{}.rs", name.replace('/', "/naive/")));
    let sources: Vec<_> = modules[1..3]
        .iter()
        .map(|name| format!("{name}/module.rs"))
        .chain(naive)
        .chain(["tests/guests".into()])
        .collect();
    guests::embed(
        &modules,
        &Vec::from_iter(sources.iter().map(String::as_str)),
    );
}
