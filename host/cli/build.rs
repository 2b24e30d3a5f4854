//! `trimtab new` embeds these folders, and cargo would not otherwise notice a new file in one.
//!
//! The SDKs for Python and TypeScript need no such watch: a new file comes with an import in an embedded one.

fn main() {
    for folder in [
        "templates",
        "../../guests/conventions",
        "../../guests/sdk",
        "../../guests/sdk-go",
        "../../wit",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
