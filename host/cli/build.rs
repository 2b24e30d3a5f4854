//! `trimtab new` embeds these folders, which cargo would not otherwise watch.

fn main() {
    for folder in [
        "templates",
        "../../guests/conventions",
        "../../guests/sdk",
        "../../wit",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
