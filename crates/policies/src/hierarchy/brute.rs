//! Brute force: every valid pattern, once.

use super::shape::Shape;
use super::wiring::Wiring;
use crate::search::{Found, Genes, Problem, map_all};

/// The patterns are divided by their first genes into at least this many pieces, for the threads to share.
const PIECES: usize = 64;

/// Calls `visit`, in order, with each way to extend `genes` to `length` that some valid pattern begins with.
fn extend(shape: &Shape, genes: &mut Genes, length: usize, visit: &mut impl FnMut(&[u32])) {
    if genes.len() == length {
        return visit(genes);
    }
    let part = shape.part_of(genes.len());
    // A bit for each parent that has a child. More than 64 parents would make far too many patterns.
    let used = genes[part.genes.start..].iter().fold(0u64, |used, parent| used | 1 << parent);
    let is_tight = part.parents - used.count_ones() as usize == part.genes.end - genes.len();
    for parent in (0..part.parents as u32).filter(|parent| !is_tight || used & 1 << parent == 0) {
        genes.push(parent);
        extend(shape, genes, length, visit);
        genes.pop();
    }
}

pub(super) fn run(wiring: &Wiring<'_>) -> Found {
    let (shape, length) = (wiring.shape, wiring.shape.gene_count());
    // One group has one pattern, however many servers there are, and recursion would run out of stack.
    let mut starts = vec![vec![0; if shape.widths[1] == 1 { length } else { 0 }]];
    while starts.len() < PIECES && starts[0].len() < length {
        for mut start in std::mem::take(&mut starts) {
            let longer = start.len() + 1;
            extend(shape, &mut start, longer, &mut |genes| starts.push(genes.to_vec()));
        }
    }
    let effort = wiring.effort().saturating_mul(shape.pattern_count() as usize / starts.len());
    let pieces = map_all(starts, effort, |mut start| {
        let mut found = Found::default();
        extend(shape, &mut start, length, &mut |genes| found.offer(genes, wiring.cost(genes)));
        found
    });
    pieces.into_iter().fold(Found::default(), Found::then)
}
