//! Builds the bundled modules from `guests/`.

mod guests;

fn main() {
    guests::embed(&["deployed-flag", "generation-gate", "version-annotation"], "guests");
}
