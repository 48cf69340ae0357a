//! The command line. It is public only so that other front ends can start it, and is no part of the library's API.

mod collect;
mod compare;
mod convert;
mod demo;
mod explain;
mod forecast;
mod generate;
mod groups;
mod history;
mod inspect;
mod options;
mod outputs;
mod pods;
mod policies;
mod reading;
mod replay;
mod reporting;
mod reproduce;
mod run;
mod simulate;
mod size;
mod slurm;
mod standing;
mod status;
mod sweep;
mod tune;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{Error, ErrorKind, console, real};

/// Which scheduling policy serves this workload on these machines best?
#[derive(Parser)]
#[command(name = "loadloom", version, arg_required_else_help = true, max_term_width = 110)]
#[command(after_help = "\
Examples:
  loadloom demo
  loadloom compare KTH-SP2-1996-2.1-cln.swf.gz
  loadloom simulate tasks.csv --cluster machines.csv --policy sjf:backfill=easy --schedule out.csv

Exit codes: 0 success, 1 a run that failed, 2 bad input or usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Compare(compare::Args),
    Simulate(simulate::Args),
    Sweep(sweep::Args),
    Size(size::Args),
    Reproduce(reproduce::Args),
    Explain(explain::Args),
    Collect(collect::Args),
    Tune(tune::Args),
    Forecast(forecast::Args),
    Run(run::Args),
    Status(status::Args),
    History(history::Args),
    SchedulePods(pods::Args),
    Inspect(inspect::Args),
    Convert(convert::Args),
    Policies(policies::Args),
    Generate(generate::Args),
    /// Print a completion script for a shell
    #[command(after_help = "\
Examples:
  loadloom completions bash > ~/.local/share/bash-completion/completions/loadloom
  loadloom completions fish > ~/.config/fish/completions/loadloom.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command with these arguments, of which the first is its name, and returns the exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    if arguments.get(1).is_some_and(|first| first == real::KEEPER) {
        return u8::from(loadloom_live::keep().is_err());
    }
    let mut command = Cli::command();
    let matches = command.try_get_matches_from_mut(&arguments);
    let result = match matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches))) {
        Ok((Cli { command: Command::Run(args) }, _)) if args.detaches() => real::detach(&arguments[2..], &args.state),
        Ok((cli, matches)) => outputs::check_distinct(&command, &matches).and_then(|()| run(cli.command)).map(|()| 0),
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    result.unwrap_or_else(|error| {
        console::error(&error);
        if error.kind() == ErrorKind::Input { 2 } else { 1 }
    })
}

fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Demo(args) => demo::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Sweep(args) => sweep::run(&args),
        Command::Size(args) => size::run(&args),
        Command::Reproduce(args) => reproduce::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Collect(args) => collect::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Forecast(args) => forecast::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Status(args) => status::run(&args),
        Command::History(args) => history::run(&args),
        Command::SchedulePods(args) => pods::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Convert(args) => convert::run(&args),
        Command::Policies(args) => policies::run(&args),
        Command::Generate(args) => generate::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "loadloom", &mut script);
            console::print(String::from_utf8_lossy(&script))
        }
    }
}
