//! When generated tasks are submitted.

use loadloom_core::{MAX_SECONDS, did_you_mean};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rand_distr::Exp1;

use super::arguments::{Arguments, split};
use crate::Problem;
use crate::error::quoted;
use crate::values::Decimal;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Arrivals {
    /// All at time 0.
    #[default]
    Batch,
    /// The first at time 0, and each of the others this many seconds after the one before.
    Every(f64),
    /// Groups of tasks arrive as a Poisson process. Their sizes are geometric with mean `size`; `rate` counts tasks.
    Groups { rate: f64, size: f64 },
}

impl Arrivals {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let (name, rest) = split(text);
        let keys: &[&str] = match name {
            "batch" => return Arguments::parse(name, rest, &[]).map(|_| Self::Batch),
            "every" => {
                let given = Arguments::parse(name, rest, &["interval"])?;
                return given.required("interval", |text| Decimal::Point.duration(text)).map(Self::Every);
            }
            "poisson" => &["rate"],
            "bursty" => &["rate", "size"],
            _ => {
                let cure = did_you_mean(name, ["batch", "every", "poisson", "bursty"]);
                return Err(Problem::new(format!("there is no kind of arrival {}", quoted(name)), cure));
            }
        };
        let given = Arguments::parse(name, rest, keys)?;
        let size = given.optional("size", |text| Decimal::Point.number(text))?.unwrap_or(if name == "bursty" {
            10.0
        } else {
            1.0
        });
        if size < 1.0 {
            return Err(given.wrong("needs a `size` of at least 1"));
        }
        Ok(Self::Groups { rate: given.positive("rate", per_second)?, size })
    }

    /// The submit time of the task that follows one submitted at `last`, or of the first.
    pub(super) fn next(self, last: Option<f64>, rng: &mut ChaCha8Rng) -> Result<f64, Problem> {
        let time = match self {
            Self::Batch => 0.0,
            Self::Every(interval) => last.map_or(0.0, |last| last + interval),
            Self::Groups { rate, size } => {
                let new_group = last.is_none() || size == 1.0 || rng.random::<f64>() * size < 1.0;
                last.unwrap_or(0.0) + if new_group { rng.sample::<f64, _>(Exp1) * size / rate } else { 0.0 }
            }
        };
        if time <= MAX_SECONDS {
            Ok(time)
        } else {
            Err(Problem::new("submit times pass 1e18 s", "raise the arrival rate"))
        }
    }
}

/// Reads `2`, `5/min` or `100/2h`.
fn per_second(text: &str) -> Result<f64, Problem> {
    let (count, period) = text.split_once('/').unwrap_or((text, "1"));
    let one = if period.starts_with(char::is_alphabetic) { "1" } else { "" };
    let rate = Decimal::Point.number(count.trim())? / Decimal::Point.duration(&format!("{one}{period}"))?;
    if rate.is_finite() {
        Ok(rate)
    } else {
        Err(Problem::new(format!("{} is not a rate", quoted(text)), "write it like 2 or 5/min"))
    }
}
