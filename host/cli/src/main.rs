//! The `trimtab` command.

/// The host spends much of its time making and dropping JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    trimtab::main()
}
