//! Axes: their unit, range and ticks.

use loadloom_study::{Metric, Unit};
use serde::Serialize;

use crate::units;

/// Units of time with their seconds, and their round multiples: for a wide range, and for a narrow one.
const DURATIONS: [(&str, f64, [&[f64]; 2]); 5] = [
    ("ms", 1e-3, [&[1.0, 10.0, 100.0], &[1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0]]),
    ("s", 1.0, [&[1.0, 10.0], &[1.0, 2.0, 5.0, 10.0, 30.0]]),
    ("min", 60.0, [&[1.0, 10.0], &[1.0, 2.0, 5.0, 10.0, 30.0]]),
    ("h", 3600.0, [&[1.0, 6.0], &[1.0, 2.0, 3.0, 6.0, 12.0]]),
    ("d", 86_400.0, [&[1.0, 10.0, 100.0, 1000.0], &[1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0]]),
];

/// What a direction of a chart measures.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Axis {
    label: String,
    unit: Unit,
    log: bool,
    downwards: bool,
    range: Option<[f64; 2]>,
    names: Option<Vec<(f64, String)>>,
}

impl Axis {
    /// An axis of values in `unit`. It takes in zero, unless the values are all far from it.
    pub(crate) fn new(label: impl Into<String>, unit: Unit) -> Self {
        Self { label: label.into(), unit, log: false, downwards: false, range: None, names: None }
    }

    /// An axis of plain numbers.
    pub(crate) fn number(label: impl Into<String>) -> Self {
        Self::new(label, Unit::Ratio)
    }

    /// An axis of a metric's values.
    pub(crate) fn metric(metric: &Metric) -> Self {
        Self::new(metric.label, metric.unit)
    }

    /// An axis with these names at 0, 1, 2 and so on.
    pub(crate) fn names(label: impl Into<String>, names: impl IntoIterator<Item = String>) -> Self {
        let axis = Self::names_at(label, (0..).map(f64::from).zip(names));
        let last = axis.names.as_ref().map_or(0, Vec::len).max(1) as f64 - 1.0;
        axis.range(-0.5, last + 0.5)
    }

    /// An axis with names at these rising positions. Without any, it only spreads points out.
    pub(crate) fn names_at(label: impl Into<String>, names: impl IntoIterator<Item = (f64, String)>) -> Self {
        Self { names: Some(names.into_iter().collect()), ..Self::number(label) }
    }

    /// Makes it logarithmic.
    pub(crate) fn log(self) -> Self {
        Self { log: true, ..self }
    }

    /// Makes it logarithmic if the values are all positive and span more than a factor of 20.
    pub(crate) fn log_if_wide(self, values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = extent(values.into_iter());
        Self { log: low > 0.0 && high > 20.0 * low, ..self }
    }

    /// Puts the low end at the top.
    pub(crate) fn downwards(self) -> Self {
        Self { downwards: true, ..self }
    }

    /// Fixes the ends.
    pub(crate) fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, if high > low { high } else { low + 1.0 }]), ..self }
    }

    /// Settles the unit, the range and the ticks for showing `values`.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        let usable = values.filter(|&value| !self.log || value > 0.0);
        let [low, high] = self.range.unwrap_or_else(|| self.padded(extent(usable)));
        let (size, unit) = match (self.unit, high) {
            (Unit::Seconds, _) if self.log => (1.0, "s"),
            (Unit::Seconds, ..1.0) => (1e-3, "ms"),
            (Unit::Seconds, ..600.0) => (1.0, "s"),
            (Unit::Seconds, ..18_000.0) => (60.0, "min"),
            (Unit::Seconds, ..345_600.0) => (3600.0, "h"),
            (Unit::Seconds, _) => (86_400.0, "days"),
            (Unit::Fraction, _) => (0.01, "%"),
            (Unit::Joules, _) => crate::units::energy_unit(high),
            _ => (1.0, ""),
        };
        let range = [low / size, high / size];
        let ticks = match (&self.names, self.log) {
            (Some(names), _) => names.clone(),
            (None, true) => self.log_ticks(low, high).into_iter().map(|(at, text)| (at / size, text)).collect(),
            (None, false) => linear_ticks(range),
        };
        let label = match (self.log, unit) {
            (true, _) => format!("{} (log scale)", self.label),
            (false, "") => self.label.clone(),
            (false, unit) => format!("{} ({unit})", self.label),
        };
        let (label, named) = (crate::capitalised(&label), self.names.is_some());
        let (quantity, is_time) = (crate::capitalised(&self.label), self.unit == Unit::Seconds);
        Scale { label, quantity, is_time, unit, size, log: self.log, named, downwards: self.downwards, range, ticks }
    }

    fn padded(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        if low > high || [low, high] == [0.0; 2] {
            return if self.log { [1.0, 10.0] } else { [0.0, 1.0] };
        }
        if self.log {
            let margin = (high / low).powf(0.06).max(1.2);
            return [low / margin, high * margin];
        }
        let low = if low > 0.0 && low < 0.5 * high { 0.0 } else { low };
        let margin =
            0.06 * [high - low, high.abs(), 1.0].into_iter().find(|&size| size > 1e-9 * high.abs()).unwrap_or(1.0);
        [if low == 0.0 { 0.0 } else { low - margin }, high + margin]
    }

    /// The sparsest round values of which enough lie in the range.
    fn log_ticks(&self, low: f64, high: f64) -> Vec<(f64, String)> {
        let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
        let times = |factors: &[f64]| -> Vec<_> {
            let ticks = decades.clone().flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)));
            ticks.map(|at| (at, self.round(at))).collect()
        };
        let durations = |density: usize| -> Vec<_> {
            let units = DURATIONS.iter().filter(|_| self.unit == Unit::Seconds);
            let ticks = units.flat_map(|&(name, size, counts)| counts[density].iter().map(move |n| (n, name, size)));
            ticks.map(|(n, name, size)| (n * size, format!("{n} {name}"))).collect()
        };
        let densest = times(&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0]);
        let mut choices = [durations(0), durations(1), times(&[1.0]), times(&[1.0, 2.0, 5.0]), densest];
        choices.iter_mut().for_each(|ticks| ticks.retain(|(at, _)| (low..=high).contains(at)));
        choices.iter().find(|ticks| ticks.len() >= 4).unwrap_or(&choices[4]).clone()
    }

    /// A round value, without the zeros after its point.
    fn round(&self, value: f64) -> String {
        let text = units::value(self.unit, value);
        let (number, unit) = text.split_at(text.find([' ', '%', 'e']).unwrap_or(text.len()));
        let number = if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
        format!("{number}{unit}")
    }
}

/// The least and the greatest of the finite values.
fn extent(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    values.filter(|value| value.is_finite()).fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}

/// At most eight multiples of 1, 2 or 5 times a power of ten.
fn linear_ticks([low, high]: [f64; 2]) -> Vec<(f64, String)> {
    let least = (high - low) / 7.0;
    let power = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|&step| step >= least);
    let step = step.unwrap_or(10.0 * power);
    let decimals = (-(step * 1.001).log10().floor()).max(0.0) as usize;
    let text =
        |at: f64| if decimals == 0 && at >= 0.0 { units::amount(at.round()) } else { format!("{at:.decimals$}") };
    let ticks = (0..8).map(|nth| ((low / step).ceil() + f64::from(nth)) * step);
    ticks.filter(|&at| at <= high + step * 1e-9).map(|at| (at, text(at))).collect()
}

/// An axis as it is drawn. Its numbers are in the unit shown.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Scale {
    pub(super) label: String,
    /// The label without the unit, for tips.
    quantity: String,
    is_time: bool,
    unit: &'static str,
    /// The unit shown, in base units.
    pub(super) size: f64,
    pub(super) log: bool,
    pub(super) named: bool,
    downwards: bool,
    pub(super) range: [f64; 2],
    pub(super) ticks: Vec<(f64, String)>,
}

impl Scale {
    /// How far along the axis a value lies, from 0 to 1; not finite if it cannot be shown.
    pub(super) fn along(&self, value: f64) -> f64 {
        let [low, high, value] = [self.range[0], self.range[1], value].map(|x| if self.log { x.log10() } else { x });
        let share = (value - low) / (high - low);
        if self.downwards { 1.0 - share } else { share }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(axis: &Axis, values: &[f64]) -> (String, String) {
        let scale = axis.fit(values.iter().copied());
        (scale.label, scale.ticks.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn an_axis_takes_the_unit_that_suits_its_values() {
        // 36,000 s are 10 h.
        let shown = ticks(&Axis::new("wait", Unit::Seconds), &[60.0, 36_000.0]);
        assert_eq!(shown, ("Wait (h)".into(), "0|2|4|6|8|10".into()));
        let shown = ticks(&Axis::new("use", Unit::Fraction), &[0.90, 0.91]);
        assert_eq!(shown, ("Use (%)".into(), "90.0|90.2|90.4|90.6|90.8|91.0".into()));
    }

    #[test]
    fn a_logarithmic_axis_of_time_has_round_durations() {
        let (_, shown) = ticks(&Axis::new("wait", Unit::Seconds).log(), &[0.0, 10.0, 90_000.0]);
        assert_eq!(shown, "10 s|1 min|10 min|1 h|6 h|1 d");
    }

    #[test]
    fn no_values_or_equal_ones_still_give_a_range() {
        for values in [&[][..], &[0.0], &[5.0, 5.0], &[f64::NAN, f64::INFINITY], &[-3.0]] {
            for axis in [Axis::number("n"), Axis::number("n").log()] {
                let [low, high] = axis.fit(values.iter().copied()).range;
                assert!(low.is_finite() && high.is_finite() && low < high, "{values:?}: {low} to {high}");
            }
        }
    }
}
