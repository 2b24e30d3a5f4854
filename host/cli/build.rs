//! `trimtab new` embeds these folders, which cargo would not otherwise watch.

fn main() {
    for folder in [
        "templates",
        "../../guests/conventions",
        "../../guests/sdk",
        "../../guests/sdk-go",
        "../../guests/sdk-python",
        "../../guests/sdk-typescript",
        "../../wit",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
