//! The `loadloom` command.

/// It asks for huge pages, which spare a run on 100,000 machines many of its address translations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    loadloom::cli::main(std::env::args_os()).into()
}
