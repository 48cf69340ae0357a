//! The kinds of value that options take, and the types of the fields that hold them.

use std::sync::Arc;

use loadloom_core::{MAX_SECONDS, MachineChange, MissingEstimates, Preemption, Series};

use crate::{Autoscaler, Governor};

/// The largest factor.
const MAX_FACTOR: f64 = 1e6;

/// The values that an option takes. A `name` stands for the value in `--help`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum Kind {
    /// On or off.
    Switch,
    /// A number from `least` to a million, with an example of what one means.
    Factor { name: &'static str, least: f64, example: &'static str },
    /// At least so many seconds.
    Duration { least: f64 },
    /// An amount of money.
    Money,
    /// A whole number in this range.
    Count { least: u32, most: u32 },
    /// One of a few words.
    Choice { name: &'static str, words: &'static [&'static str] },
    /// A number, or a file of numbers over time.
    Series { name: &'static str },
    /// A file of changes to machines.
    Events,
    /// A file of use over time. It becomes a part of the workload, so the option keeps no value.
    Use,
}

/// The value of an option.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// None, for an option that can be without one.
    Absent,
    /// On or off.
    Switch(bool),
    /// A factor, seconds or a count; or a series that never changes.
    Number(f64),
    /// One of the words of a choice.
    Word(&'static str),
    /// Numbers over time.
    Series(Arc<Series>),
    /// Changes to machines, in order of time.
    Events(Arc<[MachineChange]>),
}

impl Kind {
    /// Checks the range of a value of the option that `noun` names. The error is the cause and the cure.
    pub fn check(self, noun: &str, value: &Value) -> Result<(), (String, String)> {
        let &Value::Number(number) = value else { return Ok(()) };
        let (unit, cure) = match self {
            Self::Factor { least, example, .. } if !(least..=MAX_FACTOR).contains(&number) => {
                ("", format!("give a factor from {least} to {MAX_FACTOR:e}; {example}"))
            }
            Self::Duration { least } if !(least..=MAX_SECONDS).contains(&number) => {
                (" s", format!("give a duration of at least {least} s, like 90s or 2h"))
            }
            Self::Count { least, most } if !(least.into()..=most.into()).contains(&number) || number.fract() != 0.0 => {
                ("", format!("give a whole number from {least} to {most}"))
            }
            Self::Series { .. } | Self::Money if !(0.0..=MAX_SECONDS).contains(&number) => {
                ("", "give 0 or more".to_owned())
            }
            _ => return Ok(()),
        };
        Err((format!("the {noun} cannot be {number}{unit}"), cure))
    }
}

/// A type that an option's field can have.
pub(super) trait Field: Sized {
    fn to_value(&self) -> Value;

    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! fields {
    ($($type:ty: |$own:ident| $to:expr, $($pattern:pat => $from:expr),+;)*) => {$(
        impl Field for $type {
            fn to_value(&self) -> Value {
                let $own = self;
                $to
            }

            fn from_value(value: Value) -> Option<Self> {
                match value {
                    $($pattern => Some($from),)+
                    _ => None,
                }
            }
        }
    )*};
}

fields! {
    bool: |on| Value::Switch(*on), Value::Switch(on) => on;
    f64: |number| Value::Number(*number), Value::Number(number) => number;
    u32: |count| Value::Number((*count).into()), Value::Number(count) => count as u32;
    Arc<[MachineChange]>: |events| Value::Events(Arc::clone(events)), Value::Events(events) => events;
    Arc<Series>: |series| Value::Series(Arc::clone(series)),
        Value::Series(series) => series, Value::Number(number) => Arc::new(Series::constant(number));
    MissingEstimates: |source| Value::Word(if *source == Self::Exact { "exact" } else { "learned" }),
        Value::Word("exact") => Self::Exact, Value::Word("learned") => Self::Learned;
    Governor: |governor| Value::Word(governor.as_str()),
        Value::Word(word) => Self::ALL[Self::WORDS.iter().position(|&own| own == word)?];
    Autoscaler: |autoscaler| Value::Word(autoscaler.as_str()),
        Value::Word(word) => Self::ALL[Self::WORDS.iter().position(|&own| own == word)?];
    Preemption: |mode| Value::Word(mode.as_str()), Value::Word(word) => Self::named(word)?;
}

impl Field for () {
    fn to_value(&self) -> Value {
        Value::Absent
    }

    fn from_value(_: Value) -> Option<Self> {
        None
    }
}

impl<T: Field> Field for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Absent, T::to_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Absent { Some(None) } else { T::from_value(value).map(Some) }
    }
}
