//! The `trimtab` command.

fn main() -> std::process::ExitCode {
    trimtab::main()
}
