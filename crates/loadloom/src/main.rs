//! The `loadloom` command.

fn main() -> std::process::ExitCode {
    loadloom::cli::main(std::env::args_os()).into()
}
