//! Typed parameters of policies.

use loadloom_core::did_you_mean;

/// The values that a parameter can take.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// One of these words.
    Choice(&'static [&'static str]),
}

impl Kind {
    /// True or false.
    pub(crate) const SWITCH: Self = Self::Choice(&["true", "false"]);

    /// The values in words, such as `true|false`.
    pub fn describe(&self) -> String {
        match self {
            Self::Choice(words) => words.join("|"),
        }
    }

    /// Checks a value. The error is the cure.
    pub(crate) fn check(&self, value: &str) -> Result<(), String> {
        match self {
            Self::Choice(words) if words.contains(&value) => Ok(()),
            Self::Choice(words) => Err(did_you_mean(value, words.iter().copied())),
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
    pub(crate) const fn defaulting_to(self, default: &'static str) -> Self {
        Self { default, ..self }
    }
}
