//! Means with their 95% confidence intervals, and tests on ranks.

mod ranks;

use std::cell::Cell;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

pub use ranks::{Test, friedman, holm, wilcoxon};

/// The mean of independent values, with Student's 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// How many values there were.
    pub n: usize,
    /// Their mean.
    pub mean: f64,
    /// The interval's lower end. One value gives no interval.
    pub low: Option<f64>,
    /// The interval's upper end.
    pub high: Option<f64>,
}

impl Estimate {
    /// The estimate from `values`, if there are any.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        // Welford's method, under which equal values have exactly their value as the mean, and no spread.
        let (mut n, mut mean, mut squares) = (0, 0.0, 0.0);
        for value in values {
            n += 1;
            let step = value - mean;
            mean += step / n as f64;
            squares += step * (value - mean);
        }
        let half = (n > 1).then(|| t_975(n - 1) * (squares / (n - 1) as f64 / n as f64).sqrt());
        (n > 0).then(|| Self { n, mean, low: half.map(|half| mean - half), high: half.map(|half| mean + half) })
    }

    /// Half the interval's width.
    pub fn half_width(&self) -> Option<f64> {
        self.high.map(|high| high - self.mean)
    }

    /// Whether there is an interval, and `value` lies in it.
    pub fn covers(&self, value: f64) -> bool {
        self.low.zip(self.high).is_some_and(|(low, high)| (low..=high).contains(&value))
    }
}

/// The 97.5th percentile of Student's t. It takes a search, and a study asks for the same one again and again.
fn t_975(freedom: usize) -> f64 {
    thread_local!(static LAST: Cell<(usize, f64)> = const { Cell::new((0, 0.0)) });
    if freedom > 1000 {
        // The search loses digits out here, where Fisher's expansion around the normal's percentile is good to 1e-8.
        let (z, n) = (1.959_963_984_540_054_f64, freedom as f64);
        return z + (z.powi(3) + z) / (4.0 * n) + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * n * n);
    }
    if LAST.get().0 != freedom {
        let law = StudentsT::new(0.0, 1.0, freedom as f64);
        let law = law.unwrap_or_else(|error| unreachable!("there is at least one degree of freedom: {error}"));
        LAST.set((freedom, law.inverse_cdf(0.975)));
    }
    LAST.get().1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_closed_forms_and_tables() {
        // With one degree of freedom t is Cauchy; with two it is a·sqrt(2 / (1 − a²)), for a = 0.95.
        let (one, two) = ((std::f64::consts::PI * 0.475).tan(), 0.95 * (2.0 / (1.0 - 0.95 * 0.95_f64)).sqrt());
        let table = [
            (1, one),
            (2, two),
            (9, 2.262157),
            (29, 2.045230),
            (1000, 1.962339),
            (1001, 1.962337),
            (999_999, 1.959966),
        ];
        for (freedom, expected) in table {
            assert!((t_975(freedom) - expected).abs() < 1e-6, "{freedom}: {}", t_975(freedom));
        }
    }

    #[test]
    fn quantiles_fall_as_values_are_added() {
        assert!((1..2000).all(|freedom| t_975(freedom) > t_975(freedom + 1)));
    }

    #[test]
    fn an_interval_is_t_times_the_standard_error() {
        // The mean is 4 and the deviation 2, so the half width is 4.302653 × 2 / √3 = 4.968275.
        let estimate = Estimate::of([2.0, 4.0, 6.0]).unwrap();
        assert_eq!(estimate.mean, 4.0);
        assert!((estimate.half_width().unwrap() - 4.968275).abs() < 1e-6);
        assert!(estimate.covers(8.9) && !estimate.covers(9.0));
    }

    #[test]
    fn one_value_has_no_interval_and_equal_values_no_width() {
        assert_eq!(Estimate::of([]), None);
        assert_eq!(Estimate::of([0.1]), Some(Estimate { n: 1, mean: 0.1, low: None, high: None }));
        assert_eq!(Estimate::of([0.1; 7]), Some(Estimate { n: 7, mean: 0.1, low: Some(0.1), high: Some(0.1) }));
    }
}
