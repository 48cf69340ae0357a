//! Numbers in readable units.

use loadloom_study::{Metric, Metrics, Unit};

/// A whole number with its thousands marked.
pub fn count(value: usize) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count of things, such as "1 task" or "2,000 tasks".
pub fn counted(value: usize, thing: &str) -> String {
    format!("{} {thing}{}", count(value), if value == 1 { "" } else { "s" })
}

/// A number to three significant digits, or whole if it is larger.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-4..1e15).contains(&size) => format!("{value:.2e}"),
        size if size >= 99.95 => format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size.round() as usize)),
        size => format!("{value:.*}", (2.0 - (size * 1.0005).log10().floor()) as usize),
    }
}

/// An amount that is often whole, such as of cores.
pub fn amount(value: f64) -> String {
    if value.fract() == 0.0 && (0.0..1e15).contains(&value) { count(value as usize) } else { number(value) }
}

/// Seconds in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    let (size, unit) = time_unit(seconds);
    format!("{} {unit}", number(seconds / size))
}

/// Gives the date of a time on a workload's clock, if that has dates.
pub type Dates<'a> = &'a dyn Fn(f64) -> Option<String>;

/// A time as a date, or else exact to a millisecond so that it can be found in the schedule.
pub fn moment(date: Dates<'_>, seconds: f64) -> String {
    date(seconds)
        .unwrap_or_else(|| format!("{} s", format!("{seconds:.3}").trim_end_matches('0').trim_end_matches('.')))
}

/// The unit that suits `seconds`: its length in seconds, and its symbol.
pub(crate) fn time_unit(seconds: f64) -> (f64, &'static str) {
    match seconds.abs() {
        0.0 => (1.0, "s"),
        ..1.0 => (1e-3, "ms"),
        ..120.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        ..172_800.0 => (3600.0, "h"),
        _ => (86_400.0, "d"),
    }
}

/// Joules as watt-hours, with the prefix that suits them.
pub fn energy(joules: f64) -> String {
    let (size, unit) = energy_unit(joules);
    format!("{} {unit}", number(joules / size))
}

/// The unit that suits so many joules: its size, and its name.
pub(crate) fn energy_unit(joules: f64) -> (f64, &'static str) {
    match joules.abs() {
        ..3.6e6 => (3.6e3, "Wh"),
        ..3.6e9 => (3.6e6, "kWh"),
        _ => (3.6e9, "MWh"),
    }
}

/// A fraction as a percentage.
pub fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        0.0 => "0%".to_owned(),
        ..0.05 if fraction > 0.0 => "<0.1%".to_owned(),
        percent if percent.abs() >= 99.95 => format!("{}%", number(percent)),
        percent => format!("{percent:.1}%"),
    }
}

/// A value in `unit`.
pub fn value(unit: Unit, value: f64) -> String {
    match unit {
        Unit::Seconds => duration(value),
        Unit::Ratio => number(value),
        Unit::Fraction => percent(value),
        Unit::Joules => energy(value),
    }
}

/// The one unit of all values in a column: that which suits their median, but milliseconds only if all are below a second.
#[derive(Clone, Copy)]
pub(crate) struct ColumnUnit {
    unit: Unit,
    size: f64,
    symbol: &'static str,
    /// So many give the median four digits.
    decimals: usize,
}

impl ColumnUnit {
    pub(crate) fn of(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().filter(|&value| value > 0.0).collect();
        values.sort_by(f64::total_cmp);
        let median = values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(1.0);
        let (size, symbol) = match unit {
            Unit::Seconds => time_unit(median.max(values.last().map_or(0.0, |largest| largest.min(1.0)))),
            Unit::Joules => energy_unit(median),
            Unit::Fraction => (0.01, "%"),
            Unit::Ratio => (1.0, ""),
        };
        Self { unit, size, symbol, decimals: (3.0 - (median / size).log10().floor()).clamp(0.0, 15.0) as usize }
    }

    /// A value with the unit and, if it is more than zero, a margin, as in `12.0 ± 1.50 s`.
    pub(crate) fn show(self, known: f64, margin: Option<f64>) -> String {
        let has_symbol = matches!(self.unit, Unit::Seconds | Unit::Joules);
        let bare = |known: f64| if has_symbol { number(known / self.size) } else { value(self.unit, known) };
        let margin = margin.filter(|&margin| margin > 0.0).map(|margin| format!(" ± {}", bare(margin)));
        let symbol = has_symbol.then(|| format!(" {}", self.symbol));
        format!("{}{}{}", bare(known), margin.unwrap_or_default(), symbol.unwrap_or_default())
    }

    /// A value with the column's decimals, for under [`Self::heading`].
    pub(crate) fn aligned(self, value: f64) -> String {
        format!("{:.*}", self.decimals, value / self.size)
    }

    pub(crate) fn heading(self, name: &str) -> String {
        if self.symbol.is_empty() { name.to_owned() } else { format!("{name} ({})", self.symbol) }
    }
}

/// What a search that began from a greedy plan expected to have gained on it.
pub(crate) fn greedy_start(gain: f64) -> String {
    if gain > 0.0 { format!("greedy, bettered by {}", percent(gain)) } else { "greedy, not bettered".to_owned() }
}

/// A run's value of `metric`, or a dash.
pub fn metric(metric: &Metric, run: &Metrics) -> String {
    if *metric == Metric::MIGRATIONS {
        return count(run.migrations);
    }
    (metric.of)(run).map_or_else(|| "-".to_owned(), |known| value(metric.unit, known))
}

/// How far a run's makespan is above the lower bound, as a fraction of the bound.
pub(crate) fn above_bound(run: &Metrics) -> Option<f64> {
    excess(run.makespan, run.makespan_lower_bound)
}

/// The same for the energy.
pub(crate) fn above_energy_bound(run: &Metrics) -> Option<f64> {
    excess(run.energy_joules, run.energy_lower_bound)
}

fn excess(value: Option<f64>, bound: Option<f64>) -> Option<f64> {
    let excess = value? / bound.filter(|&bound| bound > 0.0)? - 1.0;
    Some(if excess < 1e-9 { 0.0 } else { excess })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.0, 0.012345, 1.0, 9.996, 91.628, 99.96, 7522.4, -1234.0, 2e20].map(number);
        assert_eq!(shown, ["0", "0.0123", "1.00", "10.0", "91.6", "100", "7,522", "-1,234", "2.00e20"]);
    }

    #[test]
    fn a_column_is_in_milliseconds_only_if_all_of_it_is() {
        let shown = |values: [f64; 3]| values.map(|value| ColumnUnit::of(Unit::Seconds, values).show(value, None));
        assert_eq!(shown([0.03, 0.05, 0.4]), ["30.0 ms", "50.0 ms", "400 ms"]);
        assert_eq!(shown([0.03, 0.05, 400.0]), ["0.0300 s", "0.0500 s", "400 s"]);
    }

    #[test]
    fn durations_take_the_unit_that_suits() {
        let shown = [0.0, 0.003, 45.0, 150.0, 7200.0, 390_083.0].map(duration);
        assert_eq!(shown, ["0 s", "3.00 ms", "45.0 s", "2.50 min", "2.00 h", "4.51 d"]);
    }

    #[test]
    fn a_column_has_the_unit_of_its_median() {
        let unit = ColumnUnit::of(Unit::Seconds, [0.0, 30.0, 150.0, 7200.0]);
        assert_eq!([30.0, 7200.0].map(|value| unit.show(value, Some(6.0))), ["0.500 ± 0.100 min", "120 ± 0.100 min"]);
        assert_eq!([unit.heading("best"), unit.aligned(30.0)], ["best (min)", "0.500"]);
    }

    #[test]
    fn a_small_share_is_not_shown_as_none() {
        assert_eq!([0.0, 1e-6, 0.256, 1.0].map(percent), ["0%", "<0.1%", "25.6%", "100%"]);
    }
}
