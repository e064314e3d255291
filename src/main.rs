//! The `kvscope` command.

fn main() -> std::process::ExitCode {
    kvscope::main()
}
