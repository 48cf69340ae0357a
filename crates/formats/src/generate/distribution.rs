//! Random sizes.

use loadloom_core::did_you_mean;
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};

use super::arguments::{Arguments, split};
use super::tidy;
use crate::Problem;
use crate::error::quoted;
use crate::values::Decimal;

const NAMES: [&str; 5] = ["uniform", "normal", "exponential", "lognormal", "choice"];

/// How often a value is redrawn before its bounds are declared out of reach.
const MAX_DRAWS: usize = 10_000;

#[derive(Clone, Debug)]
enum Law {
    Choice(Vec<f64>),
    /// Between the bounds.
    Uniform,
    Normal {
        mean: f64,
        sd: f64,
    },
    Exponential {
        mean: f64,
    },
    LogNormal {
        median: f64,
        sigma: f64,
    },
}

/// A law for values that are not negative. A value outside the bounds is drawn again.
#[derive(Clone, Debug)]
pub(super) struct Distribution {
    law: Law,
    min: f64,
    max: f64,
    /// Values are multiples of this.
    step: Option<f64>,
}

impl Distribution {
    pub(super) fn constant(value: f64) -> Self {
        Self::choice(vec![value])
    }

    fn choice(values: Vec<f64>) -> Self {
        Self { law: Law::Choice(values), min: 0.0, max: f64::INFINITY, step: None }
    }

    /// Reads a value or a law. `read` reads one value, with its unit.
    pub(super) fn parse(text: &str, read: &dyn Fn(&str) -> Result<f64, Problem>) -> Result<Self, Problem> {
        let (name, rest) = split(text);
        let keys: &[&str] = match name {
            _ if !name.starts_with(char::is_alphabetic) => return read(text).map(Self::constant),
            "choice" => {
                return rest.split(',').map(|value| read(value.trim())).collect::<Result<_, _>>().map(Self::choice);
            }
            "uniform" => &["min", "max", "step"],
            "normal" => &["mean", "sd", "min", "max", "step"],
            "exponential" => &["mean", "min", "max", "step"],
            "lognormal" => &["median", "sigma", "min", "max", "step"],
            _ => {
                return Err(Problem::new(
                    format!("there is no distribution {}", quoted(name)),
                    did_you_mean(name, NAMES),
                ));
            }
        };
        let given = Arguments::parse(name, rest, keys)?;
        let law = match name {
            "uniform" => given.required("min", read).and(given.required("max", read)).map(|_| Law::Uniform)?,
            "normal" => Law::Normal { mean: given.required("mean", read)?, sd: given.required("sd", read)? },
            "exponential" => Law::Exponential { mean: given.positive("mean", read)? },
            _ => {
                let sigma = given.required("sigma", |text| Decimal::Point.number(text))?;
                Law::LogNormal { median: given.positive("median", read)?, sigma }
            }
        };
        let (min, max) =
            (given.optional("min", read)?.unwrap_or(0.0), given.optional("max", read)?.unwrap_or(f64::INFINITY));
        if min > max {
            return Err(given.wrong("has `min` above `max`"));
        }
        Ok(Self { law, min, max, step: given.optional("step", read)?.filter(|&step| step > 0.0) })
    }

    /// A value within the bounds, and from `least` to `most`.
    pub(super) fn draw(&self, rng: &mut ChaCha8Rng, least: f64, most: f64) -> Result<f64, Problem> {
        let bounds = self.min.max(least)..=self.max.min(most);
        (0..MAX_DRAWS).map(|_| self.draw_once(rng)).find(|value| bounds.contains(value)).ok_or_else(|| {
            let cause = format!("{MAX_DRAWS} draws gave no value from {:e} to {:e}", bounds.start(), bounds.end());
            Problem::new(cause, "move the values into that range")
        })
    }

    fn draw_once(&self, rng: &mut ChaCha8Rng) -> f64 {
        let value = match self.law {
            Law::Choice(ref values) if values.len() == 1 => return values[0],
            Law::Choice(ref values) => return values[rng.random_range(0..values.len() as u32) as usize],
            // Half a step beyond each bound, so that the bounds are as likely as the values between them.
            Law::Uniform => {
                let step = self.step.unwrap_or(0.0);
                self.min - step / 2.0 + rng.random::<f64>() * (self.max - self.min + step)
            }
            Law::Normal { mean, sd } => mean + sd * rng.sample::<f64, _>(StandardNormal),
            Law::Exponential { mean } => mean * rng.sample::<f64, _>(Exp1),
            Law::LogNormal { median, sigma } => median * libm::exp(sigma * rng.sample::<f64, _>(StandardNormal)),
        };
        tidy(self.step.map_or(value, |step| (value / step).round() * step)) + 0.0
    }
}
