//! What a mix of machines has to achieve.

use std::str::FromStr;

use loadloom_formats::Problem;
use loadloom_formats::values::Decimal;

use crate::{Metric, Run, Unit};

const CURE: &str = "write it like `95% wait under 10min`, `mean wait under 30s` or `makespan<8h`";

/// The words between a measure and its limit, and whether they make the limit a floor. Longer ones come first.
const RELATIONS: [(&str, bool); 11] = [
    ("<=", false),
    ("<", false),
    (" under ", false),
    (" below ", false),
    (" within ", false),
    (" at most ", false),
    (">=", true),
    (">", true),
    (" over ", true),
    (" above ", true),
    (" at least ", true),
];

/// A figure of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measure {
    Metric(&'static Metric),
    /// The wait, or the response, that this percentage of the tasks does not pass.
    Percentile {
        percent: f64,
        response: bool,
    },
}

/// A limit on a figure. A value at the limit meets it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Goal {
    pub(super) measure: Measure,
    /// The limit.
    pub limit: f64,
    /// Whether the figure must be at least the limit, and not at most.
    pub floor: bool,
}

/// The units of energy, in lower case. One that ends another comes after it.
const JOULES: [(&str, f64); 7] =
    [("kwh", 3.6e6), ("mwh", 3.6e9), ("wh", 3.6e3), ("kj", 1e3), ("mj", 1e6), ("gj", 1e9), ("j", 1.0)];

/// Reads a value of a metric: a duration, an energy, a number or a percentage.
pub(crate) fn quantity(unit: Unit, text: &str) -> Result<f64, Problem> {
    match (unit, text.strip_suffix('%')) {
        (Unit::Seconds, _) => Decimal::Point.duration(text),
        (Unit::Joules, _) => {
            let lower = text.to_ascii_lowercase();
            let scaled = JOULES.iter().find_map(|&(unit, joules)| Some((lower.strip_suffix(unit)?, joules)));
            let (number, joules) = scaled.unwrap_or((text, 1.0));
            Ok(Decimal::Point.number(number.trim())? * joules)
        }
        (Unit::Fraction, Some(percent)) => Ok(Decimal::Point.number(percent.trim())? / 100.0),
        (Unit::Fraction, None) if Decimal::Point.number(text)? > 1.0 => {
            Err(Problem::new(format!("`{text}` is more than the whole"), format!("write `{text}%`")))
        }
        _ => Decimal::Point.number(text),
    }
}

/// How many of `tasks` make up `percent` of them, by nearest rank.
pub(super) fn rank(percent: f64, tasks: usize) -> usize {
    // The slack keeps a product that is whole but for rounding from going up by one.
    ((percent * tasks as f64 / 100.0 - 1e-7).ceil() as usize).clamp(1, tasks.max(1))
}

impl Measure {
    fn parse(text: &str) -> Result<Self, Problem> {
        let words: Vec<&str> = text.split([' ', '_', '-']).filter(|word| !["", "of", "tasks"].contains(word)).collect();
        let percent = match words[..] {
            ["max" | "longest" | "all", _] => Some(100.0),
            ["median", _] => Some(50.0),
            [first, _] => first.strip_suffix('%').or(first.strip_prefix('p')).and_then(|number| number.parse().ok()),
            _ => None,
        };
        match (percent, words.last().copied()) {
            (Some(percent), Some(what @ ("wait" | "response"))) if percent > 0.0 && percent <= 100.0 => {
                Ok(Self::Percentile { percent, response: what == "response" })
            }
            _ => Metric::named(&words.join("_"))
                .map(Self::Metric)
                .map_err(|cure| Problem::new(format!("there is no metric `{text}`"), cure)),
        }
    }
}

impl FromStr for Goal {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let split = RELATIONS.into_iter().find_map(|(word, floor)| Some((text.split_once(word)?, floor)));
        let ((measure, limit), floor) = split.ok_or_else(|| Problem::new(format!("`{text}` is not a goal"), CURE))?;
        let goal = Self { measure: Measure::parse(measure.trim())?, limit: 0.0, floor };
        if floor != goal.metric().is_some_and(|metric| metric.maximise) {
            return Err(Problem::new(format!("`{text}` asks for a worse {}", goal.label()), "turn it round"));
        }
        Ok(Self { limit: quantity(goal.unit(), limit.trim())?, ..goal })
    }
}

impl Goal {
    pub(super) fn mean_wait(limit: f64) -> Self {
        Self { measure: Measure::Metric(&Metric::MEAN_WAIT), limit, floor: false }
    }

    /// The figure's name in a sentence.
    pub fn label(&self) -> String {
        match self.measure {
            Measure::Metric(metric) => metric.label.to_owned(),
            Measure::Percentile { percent, response } => {
                let what = if response { "response" } else { "wait" };
                if percent == 100.0 { format!("longest {what}") } else { format!("{percent}% {what}") }
            }
        }
    }

    /// The metric that the figure is, unless it is a percentile.
    pub fn metric(&self) -> Option<&'static Metric> {
        if let Measure::Metric(metric) = self.measure { Some(metric) } else { None }
    }

    /// The figure's unit.
    pub fn unit(&self) -> Unit {
        self.metric().map_or(Unit::Seconds, |metric| metric.unit)
    }

    pub(super) fn is_met_by(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| if self.floor { value >= self.limit } else { value <= self.limit })
    }

    /// The figure, in a run in which every task finished.
    pub(super) fn measure(&self, run: &Run) -> Option<f64> {
        let (percent, response) = match self.measure {
            Measure::Metric(metric) => return (metric.of)(&run.metrics),
            Measure::Percentile { percent, response } => (percent, response),
        };
        let mut times: Vec<f64> = run.timings().map(|(wait, whole)| if response { whole } else { wait }).collect();
        let at = rank(percent, times.len()) - 1;
        (at < times.len()).then(|| *times.select_nth_unstable_by(at, f64::total_cmp).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn goals_are_read_in_words_and_in_symbols() {
        let read = |text: &str| text.parse::<Goal>().map(|goal| (goal.label(), goal.limit)).unwrap();
        for text in ["95% wait under 10 minutes", "95% of tasks wait under 10min", "p95_wait<=600"] {
            assert_eq!(read(text), ("95% wait".to_owned(), 600.0));
        }
        assert_eq!(read("max_wait < 2h"), ("longest wait".to_owned(), 7200.0));
        assert_eq!(read("mean response below 30s"), ("mean response".to_owned(), 30.0));
        assert_eq!(read("utilisation at least 50%"), ("utilisation".to_owned(), 0.5));
        assert_eq!(["5kWh", "18 MJ", "18000000"].map(|limit| read(&format!("energy_joules<{limit}")).1), [18e6; 3]);
    }

    #[test]
    fn senseless_goals_are_refused() {
        for text in ["", "fast", "wait over 5s", "0% wait<1", "101% wait<1", "wait<", "deadline_miss_rate<5"] {
            assert!(text.parse::<Goal>().is_err(), "{text}");
        }
    }
}
