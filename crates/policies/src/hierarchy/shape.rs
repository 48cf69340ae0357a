//! How many sub-schedulers there are in each layer, and the patterns that connect them.
//!
//! A pattern gives each server's sub-scheduler, as in the paper. With more layers, it goes on with the parent of each of
//! those, and so on upwards. It is valid if every sub-scheduler has a child, so each part is a surjection.

use std::ops::Range;

use rand_chacha::ChaCha8Rng;

use crate::search::{Genes, below};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    /// The number of servers, and then of the sub-schedulers in each layer upwards. It never rises.
    pub(super) widths: Vec<usize>,
}

/// The genes of one layer, which name parents below `parents`.
pub(super) struct Part {
    pub(super) genes: Range<usize>,
    pub(super) parents: usize,
}

impl Shape {
    /// `groups` in the top layer and twice as many in each layer below, if there are servers enough.
    pub(super) fn new(servers: usize, groups: usize, layers: usize) -> Option<Self> {
        let widths: Vec<_> = std::iter::once(servers).chain((0..layers).rev().map(|layer| groups << layer)).collect();
        (widths[1] <= servers).then_some(Self { widths })
    }

    /// Reads a pattern such as `2-0-1-0-1`, or `0-1-2-2/0-1-1` with two layers. The error is the cure.
    pub(super) fn parse(text: &str) -> Result<(Self, Genes), String> {
        let (mut widths, mut genes) = (Vec::new(), Vec::new());
        for layer in text.split('/') {
            let parents = layer.split(['-', ' ']).filter(|word| !word.is_empty()).map(str::parse::<u32>);
            let parents = parents.collect::<Result<Vec<_>, _>>().ok().filter(|parents| !parents.is_empty());
            let mut parents = parents.ok_or("write each server's sub-scheduler, from 0, as in `2-0-1-0-1`")?;
            match widths.last() {
                None => widths.push(parents.len()),
                Some(&count) if count == parents.len() => {}
                Some(count) => return Err(format!("after the `/`, give a parent for each of {count} sub-schedulers")),
            }
            genes.extend(&parents);
            parents.sort_unstable();
            parents.dedup();
            if let Some((unused, _)) = (0..).zip(&parents).find(|&(expected, &parent)| expected != parent) {
                return Err(format!("connect something to sub-scheduler {unused}"));
            }
            widths.push(parents.len());
        }
        Ok((Self { widths }, genes))
    }

    pub(super) fn servers(&self) -> usize {
        self.widths[0]
    }

    pub(super) fn layers(&self) -> usize {
        self.widths.len() - 1
    }

    /// The sub-schedulers in the top layer.
    pub(super) fn groups(&self) -> usize {
        self.widths[self.layers()]
    }

    pub(super) fn gene_count(&self) -> usize {
        self.widths[..self.layers()].iter().sum()
    }

    /// From the servers upwards.
    pub(super) fn parts(&self) -> impl DoubleEndedIterator<Item = Part> {
        (0..self.layers()).map(|layer| {
            let first = self.widths[..layer].iter().sum();
            Part { genes: first..first + self.widths[layer], parents: self.widths[layer + 1] }
        })
    }

    pub(super) fn part_of(&self, gene: usize) -> Part {
        self.parts().find(|part| gene < part.genes.end).unwrap_or_else(|| unreachable!("gene {gene} is in the pattern"))
    }

    /// How many valid patterns there are: exact below 2⁵³, and infinite past 10³⁰⁸.
    pub(super) fn pattern_count(&self) -> f64 {
        self.parts().map(|part| surjections(part.genes.len(), part.parents)).product()
    }

    pub(super) fn is_valid(&self, genes: &[u32]) -> bool {
        self.parts().all(|part| {
            let (mut seen, mut unseen) = (vec![false; part.parents], part.parents);
            genes[part.genes].iter().any(|&parent| {
                unseen -= usize::from(!std::mem::replace(&mut seen[parent as usize], true));
                unseen == 0
            })
        })
    }

    /// As in the paper: each sub-scheduler gets one child at random, and the other children go anywhere.
    pub(super) fn random(&self, rng: &mut ChaCha8Rng) -> Genes {
        const UNSET: u32 = u32::MAX;
        let mut genes = vec![UNSET; self.gene_count()];
        for part in self.parts() {
            let genes = &mut genes[part.genes];
            for parent in 0..part.parents as u32 {
                let mut child = below(genes.len(), rng);
                while genes[child] != UNSET {
                    child = below(genes.len(), rng);
                }
                genes[child] = parent;
            }
            genes.iter_mut().filter(|gene| **gene == UNSET).for_each(|gene| *gene = below(part.parents, rng) as u32);
        }
        genes
    }
}

fn surjections(children: usize, parents: usize) -> f64 {
    // There are at least 2ⁿ − 2, which from here on is too large for a float.
    if children > 1024 {
        return if parents == 1 { 1.0 } else { f64::INFINITY };
    }
    let mut onto = vec![0.0; parents + 1];
    onto[0] = 1.0;
    for _ in 0..children {
        (1..=parents).rev().for_each(|count| onto[count] = count as f64 * (onto[count] + onto[count - 1]));
        onto[0] = 0.0;
    }
    onto[parents]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::genetic::crossover;

    #[test]
    fn the_papers_crossovers_give_an_invalid_child_and_a_valid_one() {
        let (shape, first, second) = (Shape::new(5, 3, 1).unwrap(), [0, 0, 1, 1, 2], [2, 2, 0, 0, 1]);
        let (figure_3, figure_4) = (crossover(&first, &second, 0..=1), crossover(&first, &second, 1..=2));
        assert_eq!((&figure_3[..], shape.is_valid(&figure_3)), (&[0, 0, 0, 0, 1][..], false));
        assert_eq!((&figure_4[..], shape.is_valid(&figure_4)), (&[2, 0, 1, 0, 1][..], true));
    }

    #[test]
    fn patterns_are_counted_as_surjections() {
        let count = |servers, groups, layers| Shape::new(servers, groups, layers).unwrap().pattern_count();
        // Two layers: 240 ways from 5 servers onto 4, times 2⁴ − 2 from those onto 2.
        assert_eq!([count(5, 3, 1), count(9, 4, 1), count(5, 2, 2)], [150.0, 186_480.0, 240.0 * 14.0]);
    }

    #[test]
    fn random_patterns_are_valid() {
        let mut rng = loadloom_core::seeded(1, loadloom_core::Stream::Policy);
        for shape in [(4, 4, 1), (9, 4, 1), (8, 2, 3)].map(|(n, groups, layers)| Shape::new(n, groups, layers).unwrap())
        {
            assert!((0..200).all(|_| shape.is_valid(&shape.random(&mut rng))), "{shape:?}");
        }
    }
}
