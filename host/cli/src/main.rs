//! The `trimtab` command.

use include_dir::{Dir, include_dir};

static PYTHON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/sdk-python");
static TYPESCRIPT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guests/sdk-typescript");

/// The host spends much of its time making and dropping JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    trimtab::main(trimtab::Sdks {
        python: &PYTHON,
        typescript: &TYPESCRIPT,
    })
}
