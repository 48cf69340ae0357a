//! The arguments in `name:1,2` and `name:key=1,key=2`.

use loadloom_core::did_you_mean;

use crate::Problem;
use crate::error::quoted;

/// Splits `name:arguments`.
pub(super) fn split(text: &str) -> (&str, &str) {
    text.split_once(':').map_or((text.trim(), ""), |(name, arguments)| (name.trim(), arguments))
}

pub(super) struct Arguments<'a> {
    name: &'a str,
    keys: &'a [&'a str],
    values: Vec<Option<&'a str>>,
}

impl<'a> Arguments<'a> {
    /// Values without a key take the `keys` in order.
    pub(super) fn parse(name: &'a str, text: &'a str, keys: &'a [&'a str]) -> Result<Self, Problem> {
        let mut arguments = Self { name, keys, values: vec![None; keys.len()] };
        for (position, argument) in text.split(',').map(str::trim).filter(|argument| !argument.is_empty()).enumerate() {
            let (at, value) = match argument.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
                None => (position, argument),
                Some((key, value)) => {
                    let cure = || did_you_mean(key, keys.iter().copied());
                    let unknown = || Problem::new(format!("`{name}` has no parameter {}", quoted(key)), cure());
                    (keys.iter().position(|&own| own == key).ok_or_else(unknown)?, value)
                }
            };
            if arguments.values.get_mut(at).is_none_or(|slot| slot.replace(value).is_some()) {
                return Err(arguments.wrong(&format!("has one value too many, {}", quoted(argument))));
            }
        }
        Ok(arguments)
    }

    pub(super) fn optional(
        &self,
        key: &str,
        read: impl Fn(&str) -> Result<f64, Problem>,
    ) -> Result<Option<f64>, Problem> {
        self.keys.iter().position(|&own| own == key).and_then(|at| self.values[at]).map(read).transpose()
    }

    pub(super) fn required(&self, key: &str, read: impl Fn(&str) -> Result<f64, Problem>) -> Result<f64, Problem> {
        self.optional(key, read)?.ok_or_else(|| self.wrong(&format!("needs `{key}`")))
    }

    pub(super) fn positive(&self, key: &str, read: impl Fn(&str) -> Result<f64, Problem>) -> Result<f64, Problem> {
        Some(self.required(key, read)?)
            .filter(|&value| value > 0.0)
            .ok_or_else(|| self.wrong(&format!("needs `{key}` above zero")))
    }

    pub(super) fn wrong(&self, fault: &str) -> Problem {
        let cure = format!("write `{}:{}`, with values in that order or as key=value", self.name, self.keys.join(","));
        Problem::new(format!("`{}` {fault}", self.name), cure)
    }
}
