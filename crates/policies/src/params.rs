//! Typed parameters of policies.

use loadloom_core::{MAX_SECONDS, did_you_mean};

/// The values that a parameter can take.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A number within these bounds.
    #[expect(missing_docs, reason = "the names say it")]
    Number { least: f64, most: f64 },
    /// A whole number within these bounds.
    #[expect(missing_docs, reason = "the names say it")]
    Integer { least: u64, most: u64 },
    /// Seconds, or a number with `s`, `min`, `h` or `d`.
    Duration,
    /// Any text, which the policy checks.
    Text,
    /// Text of a form of its own.
    Checked {
        /// The form in words.
        what: &'static str,
        /// The error is the cure.
        check: fn(&str) -> Result<(), String>,
    },
}

impl Kind {
    /// True or false.
    pub(crate) const SWITCH: Self = Self::Choice(&["true", "false"]);

    /// The values in words, such as `true|false`.
    pub fn describe(&self) -> String {
        match self {
            Self::Choice(words) => words.join("|"),
            Self::Number { least, most } => format!("a number from {least} to {most}"),
            Self::Integer { least, most } => format!("a whole number from {least} to {most}"),
            Self::Duration => "a duration, like 90s, 10min or 2h".to_owned(),
            Self::Text => "text".to_owned(),
            Self::Checked { what, .. } => (*what).to_owned(),
        }
    }

    /// Checks a value. The error is the cure.
    pub(crate) fn check(&self, value: &str) -> Result<(), String> {
        match self {
            Self::Choice(words) if words.contains(&value) => Ok(()),
            Self::Choice(words) => Err(did_you_mean(value, words.iter().copied())),
            Self::Text => Ok(()),
            Self::Checked { check, .. } => check(value),
            _ => self.read(value).map(drop).ok_or_else(|| format!("write {}", self.describe())),
        }
    }

    /// The value of a number or a duration, if it is in range.
    pub(crate) fn read(&self, text: &str) -> Option<f64> {
        const UNITS: [(&str, f64); 6] =
            [("min", 60.0), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0), ("", 1.0)];
        match *self {
            Self::Number { least, most } => text.parse().ok().filter(|value| (least..=most).contains(value)),
            Self::Integer { least, most } => text
                .parse()
                .ok()
                .filter(|&value: &f64| value.fract() == 0.0 && (least as f64..=most as f64).contains(&value)),
            Self::Duration => {
                let seconds = UNITS
                    .iter()
                    .find_map(|(unit, size)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * size));
                seconds.filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds))
            }
            Self::Choice(_) | Self::Text | Self::Checked { .. } => None,
        }
    }
}

/// A parameter of a policy.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// The key in a policy spec.
    pub name: &'static str,
    /// What it can be.
    pub kind: Kind,
    /// What it is when left out.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
}

impl Param {
    /// Checks a value. The default is always allowed, also where it is a word such as `auto`.
    pub(crate) fn check(&self, value: &str) -> Result<(), String> {
        if value == self.default { Ok(()) } else { self.kind.check(value) }
    }

    pub(crate) const fn defaulting_to(self, default: &'static str) -> Self {
        Self { default, ..self }
    }
}
