//! The detectors: whether a host is overloaded.

use super::load::{FITTED, HostLoad, Samples, WINDOW};

/// A host with too few samples is overloaded above this utilisation.
const FALLBACK: f64 = 0.7;
/// How many samples a spread needs.
const SPREAD_FROM: usize = 12;

/// Each built-in one has its safety parameter.
pub(super) enum Detector<'a> {
    /// No VM is ever migrated.
    None,
    Threshold(f64),
    InterquartileRange(f64),
    MedianDeviation(f64),
    Regression(f64),
    RobustRegression(f64),
    Own(Box<dyn FnMut(&HostLoad<'_>) -> bool + 'a>),
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// The quartiles are at the ranks (m + 1) / 4 and 3 (m + 1) / 4 of m values, rounded half up.
fn interquartile_range(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let quartile = |nth: usize| values[(nth * (values.len() + 1) + 2) / 4 - 1];
    quartile(3) - quartile(1)
}

fn median_deviation(values: &mut [f64]) -> f64 {
    let middle = median(values);
    values.iter_mut().for_each(|value| *value = (*value - middle).abs());
    median(values)
}

/// The intercept and the slope of the weighted least-squares line through values at 0, 1, 2 and so on.
fn line(values: &[f64], weights: &[f64; FITTED]) -> Option<(f64, f64)> {
    let sum = |of: &dyn Fn(f64, f64) -> f64| (0..FITTED).map(|at| weights[at] * of(at as f64, values[at])).sum::<f64>();
    let all = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (sum(&|x, _| x) / all, sum(&|_, y| y) / all);
    let slope = sum(&|x, y| (x - mean_x) * (y - mean_y))
        / Some(sum(&|x, _| (x - mean_x) * (x - mean_x))).filter(|&it| it > 1e-9)?;
    Some((mean_y - slope * mean_x, slope))
}

/// Cleveland's robust local regression, one step ahead: later values weigh more, by the tricube, and the line is then
/// fitted again with less weight on those far from it, by the bisquare.
fn robust_forecast(values: &[f64]) -> f64 {
    let cube = |x: f64| x * x * x;
    let mut weights = std::array::from_fn(|at| cube(1.0 - cube((FITTED - 1 - at) as f64 / FITTED as f64)));
    let first = line(values, &weights).unwrap_or_default();
    let misses: [f64; FITTED] = std::array::from_fn(|at| (values[at] - first.0 - first.1 * at as f64).abs());
    let scale = 6.0 * median(&mut misses.clone());
    for (weight, miss) in weights.iter_mut().zip(misses).filter(|_| scale > 1e-9) {
        let nearness = (1.0 - miss * miss / (scale * scale)).max(0.0);
        *weight *= nearness * nearness;
    }
    let (intercept, slope) = line(values, &weights).unwrap_or(first);
    intercept + slope * FITTED as f64
}

impl Detector<'_> {
    /// The one of this word, with the paper's safety parameter unless another is given.
    pub(super) fn named(word: &str, safety: Option<f64>) -> Self {
        match word {
            "thr" => Self::Threshold(safety.unwrap_or(0.8)),
            "iqr" => Self::InterquartileRange(safety.unwrap_or(1.5)),
            "mad" => Self::MedianDeviation(safety.unwrap_or(2.5)),
            "lr" => Self::Regression(safety.unwrap_or(1.2)),
            "lrr" => Self::RobustRegression(safety.unwrap_or(1.2)),
            _ => Self::None,
        }
    }

    pub(super) fn flags(&mut self, host: &HostLoad<'_>) -> bool {
        let (used, capacity, all) = (host.utilisation(), host.capacity(), &host.all);
        let [own, added] = [Some(&all.hosts[host.at]), host.added.map(|vm| &all.vms[vm])];
        let samples = || own.into_iter().chain(added);
        let count = samples().map(|samples| samples.count).max().unwrap_or(0);
        let spread = |of: fn(&mut [f64]) -> f64| of(&mut host.samples().values[WINDOW - count..]) / capacity;
        match *self {
            Self::None => false,
            Self::Own(ref mut flags) => flags(host),
            Self::Threshold(limit) => used > limit,
            Self::InterquartileRange(safety) if count >= SPREAD_FROM => {
                used > 1.0 - safety * spread(interquartile_range)
            }
            Self::MedianDeviation(safety) if count >= SPREAD_FROM => used > 1.0 - safety * spread(median_deviation),
            Self::Regression(safety) if count >= FITTED => {
                safety * samples().map(|it| it.forecast).sum::<f64>() >= capacity
            }
            Self::RobustRegression(safety) if count >= FITTED => {
                safety * robust_forecast(&host.samples().values[WINDOW - FITTED..]) >= capacity
            }
            _ => used > FALLBACK,
        }
    }

    /// A VM with a larger demand, or a larger forecast, would surely have a host with these samples flagged.
    pub(super) fn headroom(&self, host: &Samples, capacity: f64) -> [f64; 2] {
        match *self {
            Self::Threshold(limit) => [limit * capacity - host.demand(), f64::INFINITY],
            Self::Regression(safety) if host.count >= FITTED => [f64::INFINITY, capacity / safety - host.forecast],
            _ => [f64::INFINITY; 2],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreads_are_those_of_the_benchmark() {
        // Of 12 values, the ranks 3.25 and 9.75 round to 3 and 10. Of 13, 3.5 and 10.5 round to 4 and 11.
        let squares = |count: u32| Vec::from_iter((1..=count).rev().map(|n| f64::from(n * n)));
        assert_eq!([12, 13].map(|count| interquartile_range(&mut squares(count))), [100.0 - 9.0, 121.0 - 16.0]);
        // The median of 1, 4, 9, 16 and 25 is 9, from which they are 8, 5, 0, 7 and 16 away.
        assert_eq!(median_deviation(&mut squares(5)), 7.0);
    }

    #[test]
    fn only_the_robust_forecast_ignores_an_outlier() {
        let (mut values, mut samples) = (Vec::from_iter((0..10).map(f64::from)), Samples::default());
        values[7] += 55.0;
        values.iter().for_each(|&value| samples.push(value));
        // The line goes on to 10. The eighth of ten values has the weight 1/10 + 2.5 × 5.5 / 82.5 = 4/15.
        assert!((samples.forecast - (10.0 + 55.0 * 4.0 / 15.0)).abs() < 1e-9);
        assert!((robust_forecast(&values) - 10.0).abs() < 1e-9, "{}", robust_forecast(&values));
    }
}
