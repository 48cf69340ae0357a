//! Trade-offs between objectives, of all of which less is better.

/// By the number of objectives, the most points of a front whose hypervolume is computed. Each takes seconds at most.
const MOST_POINTS: [usize; 7] = [0, usize::MAX, usize::MAX, 10_000, 2000, 500, 200];

/// Whether `a` is at least as good as `b` in every objective.
#[inline]
pub(crate) fn is_as_good(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| a <= b)
}

fn lexical(a: &[f64], b: &[f64]) -> std::cmp::Ordering {
    a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)
}

/// The positions of `points`, front by front: those that no other dominates, then those that only these do, and so on.
/// It stops at `depth` fronts. Each is in order of the first objective. No value may be NaN.
pub fn fronts(points: &[impl AsRef<[f64]>], depth: usize) -> Vec<Vec<usize>> {
    let point = |at: usize| points[at].as_ref();
    let mut order: Vec<usize> = (0..points.len()).collect();
    order.sort_by(|&a, &b| lexical(point(a), point(b)));
    let mut fronts: Vec<Vec<usize>> = Vec::new();
    for at in order {
        // In this order only an earlier point can dominate; with two objectives, the last of a front if any.
        let rivals = if point(at).len() <= 2 { 1 } else { usize::MAX };
        let dominates = |&other: &usize| is_as_good(point(other), point(at)) && point(other) != point(at);
        match fronts.iter().position(|front| !front.iter().rev().take(rivals).any(dominates)) {
            Some(rank) => fronts[rank].push(at),
            None if fronts.len() < depth => fronts.push(vec![at]),
            None => {}
        }
    }
    fronts
}

/// The least and the greatest value of each of `count` objectives.
pub fn ranges<'a>(points: impl IntoIterator<Item = &'a [f64]>, count: usize) -> Vec<(f64, f64)> {
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); count];
    for (range, &value) in points.into_iter().flat_map(|point| point.iter().enumerate()) {
        ranges[range] = (ranges[range].0.min(value), ranges[range].1.max(value));
    }
    ranges
}

/// The point with each objective scaled from 0 at its least value to 1 at its greatest.
pub fn normalised(point: &[f64], ranges: &[(f64, f64)]) -> Vec<f64> {
    let scaled =
        |(value, &(low, high)): (&f64, &(f64, f64))| if high > low { (value - low) / (high - low) } else { 0.0 };
    point.iter().zip(ranges).map(scaled).collect()
}

/// The candidates so far of which no other is as good in every objective.
#[derive(Clone, Debug, Default)]
pub struct Front {
    /// In order of their points.
    members: Vec<(Vec<f64>, Vec<u32>)>,
}

impl Front {
    /// Takes a candidate in, unless an earlier one is as good.
    pub fn offer(&mut self, point: &[f64], candidate: impl FnOnce() -> Vec<u32>) {
        let at = self.members.partition_point(|(other, _)| lexical(other, point).is_le());
        if !self.members[..at].iter().rev().any(|(other, _)| is_as_good(other, point)) {
            self.members.retain(|(other, _)| !is_as_good(point, other));
            self.members.insert(at, (point.to_vec(), candidate()));
        }
    }

    /// The points with their candidates, in order of the first objective.
    pub fn members(&self) -> &[(Vec<f64>, Vec<u32>)] {
        &self.members
    }

    /// The member that is nearest to the best of every objective, where each is scaled to its range in the front.
    pub fn compromise(&self) -> Option<&(Vec<f64>, Vec<u32>)> {
        let ranges = ranges(self.members.iter().map(|(point, _)| &point[..]), self.members.first()?.0.len());
        let distance = |point: &[f64]| normalised(point, &ranges).iter().map(|value| value * value).sum::<f64>();
        self.members.iter().min_by(|a, b| distance(&a.0).total_cmp(&distance(&b.0)))
    }
}

/// The volume between `points` and the `reference`. Points that are not better than that in every objective add
/// nothing. The error is the limit that the front is past.
pub fn hypervolume(points: &[Vec<f64>], reference: &[f64]) -> Result<f64, String> {
    let count = reference.len();
    let most = MOST_POINTS.get(count).filter(|&&most| most > 0);
    let most = *most.ok_or_else(|| format!("a hypervolume takes 1 to {} objectives", MOST_POINTS.len() - 1))?;
    let inside = points.iter().filter(|point| point.iter().zip(reference).all(|(value, limit)| value < limit));
    let front = undominated(inside.cloned().collect());
    if front.len() > most {
        return Err(format!("a hypervolume of {count} objectives takes a front of at most {most} points"));
    }
    Ok(volume(front, reference))
}

fn undominated(mut points: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let first = fronts(&points, 1).pop().unwrap_or_default();
    let mut front: Vec<_> = first.into_iter().map(|at| std::mem::take(&mut points[at])).collect();
    front.dedup();
    front
}

/// Slices along the first objective, in whose order the points of `front` are (While, Bradstreet and Barone, 2012).
fn volume(front: Vec<Vec<f64>>, reference: &[f64]) -> f64 {
    let Some((limit, others)) = reference.split_first() else { return f64::from(!front.is_empty()) };
    let own = |(at, point): (usize, &Vec<f64>)| {
        let (rest, first_rival) = (&point[1..], if others.len() == 1 { at.saturating_sub(1) } else { 0 });
        let overlap = |earlier: &Vec<f64>| earlier[1..].iter().zip(rest).map(|(a, b)| a.max(*b)).collect();
        let whole: f64 = others.iter().zip(rest).map(|(limit, value)| limit - value).product();
        (limit - point[0]) * (whole - volume(undominated(front[first_rival..at].iter().map(overlap).collect()), others))
    };
    front.iter().enumerate().map(own).fold(0.0, |sum, part| sum + part)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Sets of points on a grid of 5 in each direction, in which ties are common.
    fn sets() -> impl Iterator<Item = Vec<Vec<f64>>> {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        (0..300).map(move |case| {
            let point = |_| (0..=case % 4).map(|_| rng.random_range(0..5).into()).collect();
            (0..=case % 23).map(point).collect()
        })
    }

    #[test]
    fn the_hypervolume_is_the_number_of_cells_that_a_point_dominates() {
        for points in sets() {
            let count = points[0].len() as u32;
            let corner = |cell: u32| Vec::from_iter((0..count).map(|axis| f64::from(cell / 4u32.pow(axis) % 4)));
            let cells = (0..4u32.pow(count)).filter(|&cell| points.iter().any(|it| is_as_good(it, &corner(cell))));
            assert_eq!(hypervolume(&points, &vec![4.0; count as usize]), Ok(cells.count() as f64), "{points:?}");
        }
    }

    #[test]
    fn each_front_is_what_no_point_of_the_rest_dominates() {
        for points in sets() {
            let (mut rest, all) = (Vec::from_iter(0..points.len()), fronts(&points, usize::MAX));
            for mut front in all.clone() {
                let dominates = |a: usize, b: usize| is_as_good(&points[a], &points[b]) && points[a] != points[b];
                let (best, others) = rest.iter().partition(|&&b| !rest.iter().any(|&a| dominates(a, b)));
                front.sort_unstable();
                assert_eq!(front, best);
                rest = others;
            }
            let mut kept = Front::default();
            points.iter().for_each(|point| kept.offer(point, Vec::new));
            assert!(rest.is_empty());
            assert_eq!(Vec::from_iter(kept.members.into_iter().map(|(point, _)| point)), undominated(points));
        }
    }

    #[test]
    fn the_compromise_does_not_depend_on_units() {
        let mut front = Front::default();
        [[1.0, 9e6], [2.0, 3e6], [9.0, 1e6]].iter().for_each(|point| front.offer(point, Vec::new));
        assert_eq!(front.compromise().unwrap().0, [2.0, 3e6]);
    }
}
