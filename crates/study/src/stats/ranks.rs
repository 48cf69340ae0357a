//! Tests on ranks, which assume no distribution. Their p-values are those of SciPy's defaults.

use statrs::distribution::{ChiSquared, ContinuousCDF};

/// Wilcoxon's test is exact up to this many pairs; and up to the second number if any tie or do not differ.
const EXACT_PAIRS: (usize, usize) = (50, 13);

/// What a test gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    /// The number of pairs or blocks.
    pub n: usize,
    /// The smaller sum of ranks, or chi-squared.
    pub statistic: Option<f64>,
    /// Two-sided. The approximations have none if all values tie.
    pub p: Option<f64>,
}

/// The ranks from 1, equal values sharing their mean; and the sum of t³ − t over the groups of t equal values.
fn ranks(values: &[f64]) -> (Vec<f64>, f64) {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut below, mut ties) = (vec![0.0; values.len()], 0.0, 0.0);
    for group in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let size = group.len() as f64;
        group.iter().for_each(|&at| ranks[at] = below + (size + 1.0) / 2.0);
        (below, ties) = (below + size, ties + size * size * size - size);
    }
    (ranks, ties)
}

/// The chance that the ranks which get a plus add up to at most `sum`, if each sign is a toss of a coin.
fn exact_tail(ranks: &[f64], sum: f64) -> f64 {
    // By twice the sum, which is whole.
    let mut chances = vec![0.0; (2.0 * sum) as usize + 1];
    chances[0] = 1.0;
    for step in ranks.iter().map(|rank| (2.0 * rank) as usize) {
        for at in (0..chances.len()).rev() {
            chances[at] = (chances[at] + at.checked_sub(step).map_or(0.0, |from| chances[from])) / 2.0;
        }
    }
    chances.iter().sum()
}

/// Wilcoxon's signed-rank test of paired differences, which leaves zeros out; and whether the negative ones prevail.
pub fn wilcoxon(differences: &[f64]) -> (Test, bool) {
    let signed: Vec<f64> = differences.iter().copied().filter(|&difference| difference != 0.0).collect();
    let (ranks, ties) = ranks(&Vec::from_iter(signed.iter().map(|difference| difference.abs())));
    let (n, count) = (differences.len(), signed.len() as f64);
    let plus = ranks.iter().zip(&signed).filter(|&(_, &sign)| sign > 0.0).fold(0.0, |sum, (rank, _)| sum + rank);
    let mean = count * (count + 1.0) / 4.0;
    let statistic = plus.min(2.0 * mean - plus);
    let p = if n <= if ties == 0.0 && signed.len() == n { EXACT_PAIRS.0 } else { EXACT_PAIRS.1 } {
        Some((2.0 * exact_tail(&ranks, statistic)).min(1.0))
    } else {
        let variance = (count * (count + 1.0) * (2.0 * count + 1.0) - ties / 2.0) / 24.0;
        (variance > 0.0).then(|| libm::erfc((mean - statistic) / (2.0 * variance).sqrt()))
    };
    (Test { n, statistic: Some(statistic), p }, plus < mean)
}

/// Friedman's test of blocks that each have a value for every treatment; and each treatment's mean rank. It takes
/// three treatments and a block.
pub fn friedman(blocks: &[Vec<f64>]) -> Option<(Test, Vec<f64>)> {
    let treatments = blocks.first().map(Vec::len).filter(|&count| count >= 3)?;
    let (mut sums, mut all_ties) = (vec![0.0; treatments], 0.0);
    for (ranks, ties) in blocks.iter().map(|block| ranks(block)) {
        sums.iter_mut().zip(ranks).for_each(|(sum, rank)| *sum += rank);
        all_ties += ties;
    }
    let (n, k) = (blocks.len() as f64, treatments as f64);
    let squares: f64 = sums.iter().map(|sum| sum - n * (k + 1.0) / 2.0).map(|gap| gap * gap).sum();
    let scale = n * k * (k + 1.0) - all_ties / (k - 1.0);
    let statistic = (scale > 0.0).then(|| 12.0 * squares / scale);
    let p = statistic.zip(ChiSquared::new(k - 1.0).ok()).map(|(statistic, law)| law.sf(statistic));
    Some((Test { n: blocks.len(), statistic, p }, sums.into_iter().map(|sum| sum / n).collect()))
}

/// Holm's correction of a family of p-values. A test without one counts in the family.
pub fn holm(family: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut known: Vec<(usize, f64)> = family.iter().enumerate().filter_map(|(at, p)| Some((at, (*p)?))).collect();
    known.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut corrected, mut highest) = (vec![None; family.len()], 0.0_f64);
    for (smaller, (at, p)) in known.into_iter().enumerate() {
        highest = highest.max((family.len() - smaller) as f64 * p);
        corrected[at] = Some(highest.min(1.0));
    }
    corrected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilcoxon_counts_the_ways_to_sign_the_ranks() {
        // Of 32 ways, the pluses add up to at most 2 in three: none, 1, and 2.
        let (test, is_lower) = wilcoxon(&[-1.0, 2.0, -3.0, -4.0, -5.0]);
        assert_eq!((test, is_lower), (Test { n: 5, statistic: Some(2.0), p: Some(6.0 / 32.0) }, true));
        // The ranks are 1.5, 1.5 and 3, and three of eight ways give at most 1.5.
        assert_eq!(wilcoxon(&[0.0, 1.0, -1.0, 2.0]), (Test { n: 4, statistic: Some(1.5), p: Some(0.75) }, false));
        assert_eq!(wilcoxon(&[0.0; 14]).0.p, None);
    }

    #[test]
    fn friedman_allows_for_ties() {
        // The sums of ranks are 2.5, 3.5 and 6, so 12 × 6.5 / (24 − 6/2). With two degrees of freedom, p is exp(−x/2).
        let (test, ranks) = friedman(&[vec![1.0, 2.0, 3.0], vec![5.0, 5.0, 9.0]]).unwrap();
        assert_eq!((test.statistic, ranks), (Some(78.0 / 21.0), vec![1.25, 1.75, 3.0]));
        assert!((test.p.unwrap() - (-39.0_f64 / 21.0).exp()).abs() < 1e-14);
        assert_eq!(friedman(&[vec![1.0; 3]]).unwrap().0.p, None);
    }

    #[test]
    fn holm_steps_down_and_keeps_the_order() {
        let corrected = holm(&[Some(0.25), Some(0.0625), None, Some(0.078125)]);
        assert_eq!(corrected, [Some(0.5), Some(0.25), None, Some(0.25)]);
    }
}
