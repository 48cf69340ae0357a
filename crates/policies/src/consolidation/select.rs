//! The selectors: which VM leaves an overloaded host.

use rand_chacha::ChaCha8Rng;

use super::load::{VmLoad, WINDOW};
use crate::search::below;

/// Keeps the correlations invertible where some histories follow from others.
const RIDGE: f64 = 1e-9;

type Own<'a> = Box<dyn FnMut(&[VmLoad<'_>]) -> usize + 'a>;

pub(super) enum Selector<'a> {
    LeastMemory,
    LowestUse,
    Random(Box<ChaCha8Rng>),
    MostCorrelated,
    Own(Own<'a>),
}

/// Ties go to the first.
fn least(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at)
}

/// For each history, the R² of its regression on the others. One that is constant has 0.
fn explained(histories: &[&[f64]]) -> Vec<f64> {
    let standardised = |history: &&[f64]| {
        let mean = history.iter().sum::<f64>() / history.len() as f64;
        let length = history.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>().sqrt();
        Vec::from_iter(history.iter().map(|value| if length > 1e-9 { (value - mean) / length } else { 0.0 }))
    };
    let (units, count) = (Vec::from_iter(histories.iter().map(standardised)), histories.len());
    let correlation = |i: usize, j: usize| {
        if i == j { 1.0 + RIDGE } else { units[i].iter().zip(&units[j]).map(|(a, b)| a * b).sum() }
    };
    let mut matrix = Vec::from_iter((0..count).map(|i| Vec::from_iter((0..count).map(|j| correlation(i, j)))));
    // Gauss-Jordan, in place. The diagonal of the inverse is 1 / (1 − R²).
    for at in 0..count {
        let pivot = std::mem::replace(&mut matrix[at][at], 1.0);
        matrix[at].iter_mut().for_each(|value| *value /= pivot);
        let lead = matrix[at].clone();
        for (_, row) in matrix.iter_mut().enumerate().filter(|&(other, _)| other != at) {
            let factor = std::mem::take(&mut row[at]);
            row.iter_mut().zip(&lead).for_each(|(value, lead)| *value -= factor * lead);
        }
    }
    (0..count).map(|at| 1.0 - 1.0 / matrix[at][at]).collect()
}

impl Selector<'_> {
    /// A position in `vms`, which are in order of arrival and not empty.
    pub(super) fn select(&mut self, vms: &[VmLoad<'_>]) -> usize {
        let samples = vms.iter().map(|vm| vm.history().len()).min().unwrap_or(0).min(WINDOW);
        match self {
            Self::Own(select) => select(vms),
            Self::Random(rng) => below(vms.len(), rng),
            Self::LowestUse => least(vms.iter().map(|vm| vm.demand() / vm.capacity())),
            Self::MostCorrelated if samples > vms.len() => {
                let histories = Vec::from_iter(vms.iter().map(|vm| &vm.history()[vm.history().len() - samples..]));
                // Two histories explain each other equally, but for rounding.
                least(explained(&histories).into_iter().map(|share| -(share * 1e6).round()))
            }
            Self::LeastMemory | Self::MostCorrelated => least(vms.iter().map(VmLoad::memory)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_history_is_explained_as_far_as_the_others_span_it() {
        // The first two are at right angles, and the third is their sum plus as much again of neither.
        let (a, b, c) = ([1.0, 1.0, -1.0, -1.0], [1.0, -1.0, 1.0, -1.0], [3.0, -1.0, -1.0, -1.0]);
        let shares = explained(&[&a, &b, &c, &[5.0; 4]]);
        let expected = [0.5, 0.5, 2.0 / 3.0, 0.0];
        assert!(shares.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-6), "{shares:?}");
    }
}
