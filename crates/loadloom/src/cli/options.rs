//! A flag for each option of a replay.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use loadloom_report::units::duration;
use loadloom_sim::Options;
use loadloom_sim::options::{Declaration, Kind, OPTIONS, Value};
use loadloom_study::options;

use crate::{Error, Simulation};

/// The key and the text of each option that was given.
pub(super) struct OptionFlags(Vec<(&'static str, String)>);

/// The flag of an option, without its dashes.
pub(super) fn long(key: &str) -> String {
    key.replace('_', "-")
}

fn flag(option: &'static Declaration) -> Arg {
    let default = match ((option.get)(&Options::default()), option.kind) {
        (Value::Number(seconds), Kind::Duration { .. }) if seconds > 0.0 => {
            format!(" [default: {}]", duration(seconds))
        }
        (Value::Number(number), _) => format!(" [default: {number}]"),
        _ => String::new(),
    };
    let flag =
        Arg::new(option.key).long(long(option.key)).help(option.help.to_owned() + &default).help_heading(option.group);
    // A wrong value is refused before the workload is read, which may take long.
    let check = move |text: &str| match options::is_file(option.kind, text) {
        true => Ok(text.to_owned()),
        false => options::parse(option.kind, text)
            .and_then(|value| options::set(&mut Options::default(), option, value))
            .map(|()| text.to_owned()),
    };
    let valued = |name| flag.clone().value_name(name).value_parser(check).allow_negative_numbers(true);
    match option.kind {
        Kind::Switch => flag.action(ArgAction::SetTrue),
        Kind::Factor { name, .. } => valued(name),
        Kind::Duration { .. } => valued("DURATION"),
        Kind::Money => valued("MONEY"),
        Kind::Count { .. } => valued("N"),
        Kind::Choice { name, words } => valued(name).value_parser(PossibleValuesParser::new(words)),
        Kind::Series { name } => valued(name).value_hint(ValueHint::FilePath),
        Kind::Events | Kind::Use => valued("FILE").value_hint(ValueHint::FilePath),
    }
}

impl clap::Args for OptionFlags {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for OptionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |option: &Declaration| Some((option.key, matches.get_raw(option.key)?.next()?.display().to_string()));
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl OptionFlags {
    pub(super) fn apply(&self, simulation: Simulation) -> Result<Simulation, Error> {
        self.0.iter().try_fold(simulation, |simulation, (key, text)| simulation.option(key, text.as_str()))
    }
}
