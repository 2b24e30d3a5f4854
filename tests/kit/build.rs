//! Builds the tests' own module, and the examples that are not bundled.

#[path = "../../host/bundled/guests.rs"]
mod guests;

/// The examples whose source is `examples/NAME/module.rs`.
const EXAMPLES: [&str; 4] = ["expose", "rotating-password", "secret-copier", "website"];

/// The examples whose source is `examples/naive/NAME.rs`.
const NAIVE_EXAMPLES: [&str; 10] = [
    "never-prunes",
    "far-child",
    "wide-prune",
    "gives-up",
    "takes-over",
    "by-name",
    "newest-generation",
    "stale-rollout",
    "job-hash",
    "desired-hash",
];

fn main() {
    // `example` in the kit takes every module after the first for an example.
    let mut modules = vec!["unruly".to_owned()];
    // The folders also hold what the tests put there, so only the sources are watched.
    let mut sources = vec![
        "tests/guests".to_owned(),
        "examples/naive/app.rs".to_owned(),
    ];
    for name in EXAMPLES {
        modules.push(format!("examples/{name}"));
        sources.push(format!("examples/{name}/module.rs"));
    }
    for name in NAIVE_EXAMPLES {
        modules.push(format!("examples/{name}"));
        sources.push(format!("examples/naive/{name}.rs"));
    }
    let modules: Vec<&str> = modules.iter().map(String::as_str).collect();
    let sources: Vec<&str> = sources.iter().map(String::as_str).collect();
    guests::embed(&modules, &sources);
}
