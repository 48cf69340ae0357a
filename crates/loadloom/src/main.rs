//! The `loadloom` command.
//!
//! It keeps the system's allocator. One that asks for huge pages doubles the time of a short run in a virtual machine
//! that hands free memory back to its host.

fn main() -> std::process::ExitCode {
    loadloom::cli::main(std::env::args_os()).into()
}
