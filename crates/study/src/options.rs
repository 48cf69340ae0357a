//! Sets the options of a replay from what users write.

use loadloom_core::did_you_mean;
use loadloom_formats::Problem;
use loadloom_formats::values::Decimal;
use loadloom_sim::Options;
use loadloom_sim::options::{Declaration, Kind, OPTIONS, Value};

/// The meaning of one of a few words.
pub(crate) fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> Result<T, Problem> {
    let cure = || did_you_mean(text, words.iter().map(|(word, _)| *word));
    let found = words.iter().find(|(word, _)| *word == text).map(|&(_, value)| value);
    found.ok_or_else(|| Problem::new(format!("`{text}` is not a choice"), cure()))
}

pub(crate) fn switch(text: &str) -> Result<bool, Problem> {
    word(text, &[("true", true), ("false", false)])
}

/// The option that has this key.
pub fn named(key: &str) -> Result<&'static Declaration, Problem> {
    let cure = || did_you_mean(key, OPTIONS.iter().map(|option| option.key));
    OPTIONS
        .iter()
        .find(|option| option.key == key)
        .ok_or_else(|| Problem::new(format!("there is no option `{key}`"), cure()))
}

/// Whether `text` names a file, which only the caller can read, for an option of this kind.
pub fn is_file(kind: Kind, text: &str) -> bool {
    matches!(kind, Kind::Events | Kind::Use) || matches!(kind, Kind::Series { .. }) && text.parse::<f64>().is_err()
}

/// Reads a value that is no file.
pub fn parse(kind: Kind, text: &str) -> Result<Value, Problem> {
    match kind {
        Kind::Switch => switch(text).map(Value::Switch),
        Kind::Duration { .. } if text == "never" => Ok(Value::Absent),
        Kind::Duration { .. } => Decimal::Point.duration(text).map(Value::Number),
        Kind::Choice { words, .. } => word(text, &Vec::from_iter(words.iter().map(|&it| (it, it)))).map(Value::Word),
        Kind::Factor { .. } | Kind::Money | Kind::Count { .. } | Kind::Series { .. } | Kind::Events | Kind::Use => {
            Decimal::Point.signed(text).map(Value::Number)
        }
    }
}

/// Checks a value, and gives it to the option.
pub fn set(options: &mut Options, option: &Declaration, value: Value) -> Result<(), Problem> {
    option.kind.check(option.noun, &value).map_err(|(cause, cure)| Problem::new(cause, cure))?;
    if (option.set)(options, value) {
        return Ok(());
    }
    let cure = match option.kind {
        Kind::Switch => "give true or false".to_owned(),
        Kind::Duration { .. } => "give a duration, like 90s or 2h".to_owned(),
        Kind::Choice { words, .. } => format!("choose from {}", words.join(", ")),
        Kind::Events | Kind::Use => "name a file".to_owned(),
        Kind::Factor { .. } | Kind::Money | Kind::Count { .. } | Kind::Series { .. } => "give a number".to_owned(),
    };
    Err(Problem::new(format!("this is no value for the {}", option.noun), cure))
}
