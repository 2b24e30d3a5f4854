//! Builds the tests' own modules from `tests/guests/`.

#[path = "../../host/bundled/guests.rs"]
mod guests;

fn main() {
    guests::embed(&["unruly"], "tests/guests");
}
