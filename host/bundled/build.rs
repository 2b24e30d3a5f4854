//! Builds the bundled modules from `guests/`.

mod guests;

fn main() {
    let modules = [
        "cluster-version",
        "deployed-flag",
        "endpoint-health",
        "generation-gate",
        "rules",
        "version-annotation",
        "workload",
    ];
    guests::embed(&modules, &[]);
}
