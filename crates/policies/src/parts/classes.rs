//! K-means over a window of recent tasks.
//!
//! It is written by hand because a point may lack features (a task that has not run has no delay or energy yet), and
//! because the fit must go on from the last one, a step at a time, with the same bits on any number of threads.

use std::collections::VecDeque;

use loadloom_core::{Stream, seeded};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

/// The elbow is looked for up to this many classes.
const MOST_CLASSES: usize = 8;
const MOST_STEPS: usize = 30;

/// A fit from scratch is due when the points have grown by a quarter, or by this many.
const REFIT_EVERY: usize = 20_000;

/// Features, of which those that are unknown or not wanted are NaN.
pub(crate) type Point<const N: usize> = [f64; N];

fn distance<const N: usize>(a: &Point<N>, b: &Point<N>) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).filter(|square| !square.is_nan()).sum()
}

fn nearest<const N: usize>(centroids: &[Point<N>], point: &Point<N>) -> (usize, f64) {
    let each = centroids.iter().map(|centroid| distance(centroid, point)).enumerate();
    each.reduce(|best, other| if other.1 < best.1 { other } else { best }).unwrap_or((0, 0.0))
}

/// The mean of each feature, over the points that have it.
fn mean<const N: usize>(points: impl Iterator<Item = Point<N>>) -> Point<N> {
    let mut sums = [(0.0, 0.0); N];
    for point in points {
        for (sum, value) in sums.iter_mut().zip(point).filter(|(_, value)| !value.is_nan()) {
            *sum = (sum.0 + value, sum.1 + 1.0);
        }
    }
    sums.map(|(sum, count)| sum / count)
}

/// Moves each centroid to the mean of its points. Returns the score before that: the sum of squared distances.
fn step<const N: usize>(centroids: &mut [Point<N>], points: &[Point<N>]) -> f64 {
    let found: Vec<(usize, f64)> = points.iter().map(|point| nearest(centroids, point)).collect();
    for (class, centroid) in
        centroids.iter_mut().enumerate().filter(|(class, _)| found.iter().any(|own| own.0 == *class))
    {
        *centroid = mean(points.iter().zip(&found).filter(|(_, own)| own.0 == class).map(|(point, _)| *point));
    }
    found.iter().map(|&(_, square)| square).sum()
}

/// K-means++ and then Lloyd's steps. There are fewer than `k` centroids if there are fewer different points.
fn fit<const N: usize>(points: &[Point<N>], k: usize, rng: &mut ChaCha8Rng) -> (Vec<Point<N>>, f64) {
    let mut centroids = vec![points[rng.random_range(0..points.len() as u32) as usize]];
    while centroids.len() < k {
        let weights: Vec<f64> = points.iter().map(|point| nearest(&centroids, point).1).collect();
        let mut lot = rng.random::<f64>() * weights.iter().sum::<f64>();
        let drawn = weights.iter().position(|&weight| {
            lot -= weight;
            weight > 1e-18 && lot <= 0.0
        });
        let Some(drawn) = drawn else { break };
        centroids.push(points[drawn]);
    }
    let mut score = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let before = std::mem::replace(&mut score, step(&mut centroids, points));
        if score >= before * 0.999 {
            break;
        }
    }
    (centroids, score)
}

/// The fit whose score lies furthest below the straight line from that of one class to that of the most.
fn elbow<const N: usize>(points: &[Point<N>], rng: &mut ChaCha8Rng) -> Vec<Point<N>> {
    let mut fits: Vec<_> = (1..=MOST_CLASSES).map(|k| fit(points, k, rng)).collect();
    let (first, last) = (fits[0].1, fits[MOST_CLASSES - 1].1);
    let gain = |at: usize| first + (last - first) * at as f64 / (MOST_CLASSES - 1) as f64 - fits[at].1;
    let best = (0..MOST_CLASSES).reduce(|best, at| if gain(at) > gain(best) { at } else { best }).unwrap_or(0);
    fits.swap_remove(best).0
}

/// Classes learned from the last `window` points.
pub(crate) struct Classes<const N: usize> {
    /// How many classes; at the elbow if none.
    k: Option<usize>,
    window: usize,
    rng: ChaCha8Rng,
    points: VecDeque<Point<N>>,
    added: usize,
    refit_at: usize,
    /// Features are measured from their mean, in standard deviations, and so are the centroids.
    centre: Point<N>,
    scale: Point<N>,
    centroids: Vec<Point<N>>,
}

impl<const N: usize> Classes<N> {
    pub(crate) fn new(k: Option<usize>, window: usize, seed: u64) -> Self {
        let (rng, points) = (seeded(seed, Stream::Policy), VecDeque::new());
        Self { k, window, rng, points, added: 0, refit_at: 1, centre: [0.0; N], scale: [1.0; N], centroids: Vec::new() }
    }

    pub(crate) fn add(&mut self, point: Point<N>) {
        if self.points.len() == self.window {
            self.points.pop_front();
        }
        self.points.push_back(point);
        self.added += 1;
    }

    /// Drops all points. The next training starts from scratch.
    pub(crate) fn forget(&mut self) {
        self.points.clear();
        (self.added, self.refit_at) = (0, 1);
    }

    /// Whether enough is new for a fit from scratch.
    pub(crate) fn is_outdated(&self) -> bool {
        self.added >= self.refit_at
    }

    fn normalised(&self, point: &Point<N>) -> Point<N> {
        std::array::from_fn(|i| (point[i] - self.centre[i]) / self.scale[i])
    }

    /// Fits from scratch if that is due, and otherwise moves the classes a step towards the present points.
    pub(crate) fn train(&mut self) {
        let afresh = self.is_outdated();
        if afresh {
            self.refit_at = self.added + (self.added / 4).clamp(1, REFIT_EVERY);
            self.centre = mean(self.points.iter().copied());
            let squares = self.points.iter().map(|point| std::array::from_fn(|i| (point[i] - self.centre[i]).powi(2)));
            let variances: Point<N> = mean(squares);
            self.scale = std::array::from_fn(|i| {
                Some(variances[i].sqrt()).filter(|&sd| sd > 1e-9 * self.centre[i].abs()).unwrap_or(1.0)
            });
        }
        let points: Vec<_> = self.points.iter().map(|point| self.normalised(point)).collect();
        match self.k {
            _ if !afresh => drop(step(&mut self.centroids, &points)),
            Some(k) => self.centroids = fit(&points, k, &mut self.rng).0,
            None => self.centroids = elbow(&points, &mut self.rng),
        }
    }

    /// The class with the nearest centroid; 0 before any training.
    pub(crate) fn of(&self, point: &Point<N>) -> usize {
        nearest(&self.centroids, &self.normalised(point)).0
    }

    /// The centroids, in the features' own units.
    pub(crate) fn centroids(&self) -> impl ExactSizeIterator<Item = Point<N>> {
        self.centroids.iter().map(|centroid| std::array::from_fn(|i| centroid[i] * self.scale[i] + self.centre[i]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trained(k: Option<usize>, points: impl IntoIterator<Item = [f64; 2]>) -> Classes<2> {
        let mut classes = Classes::new(k, 100, 1);
        points.into_iter().for_each(|point| classes.add(point));
        classes.train();
        classes
    }

    #[test]
    fn the_elbow_finds_three_groups_whatever_the_units() {
        let groups = [[1.0, 1000.0], [8.0, 1000.0], [4.0, 9000.0]];
        let classes = trained(None, (0..90).map(|i| groups[i % 3].map(|value| value * (1.0 + (i % 7) as f64 / 100.0))));
        let mut found = groups.map(|point| classes.of(&point));
        assert_eq!(classes.of(&[8.0, f64::NAN]), found[1]);
        found.sort_unstable();
        assert_eq!((classes.centroids().len(), found), (3, [0, 1, 2]));
    }

    #[test]
    fn there_are_never_more_classes_than_different_points() {
        assert_eq!(trained(None, [[0.1, 2.0]; 50]).centroids().len(), 1);
        assert_eq!(trained(Some(5), [[1.0, 2.0], [3.0, 2.0]]).centroids().len(), 2);
        assert_eq!(trained(Some(5), []).of(&[1.0, 1.0]), 0);
    }

    #[test]
    fn only_the_window_is_kept() {
        let classes = trained(Some(1), (0..1000).map(|i| [f64::from(i), 0.0]));
        assert_eq!(
            (classes.points.len(), classes.centroids().next().map(|centroid| centroid[0].round())),
            (100, Some(950.0))
        );
    }
}
