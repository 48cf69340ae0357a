//! The search on the earlier half: one knob at a time, round after round, until none gains.

use std::collections::BTreeMap;

use loadloom_core::TaskId;
use loadloom_sim::{Progress, UNWATCHED};
use rayon::prelude::*;

use super::knobs::{Knob, Setting, apply};
use super::test::{Guards, LEAST_GAIN, Sample};
use crate::{Metric, Scenario};

/// The most runs of the earlier half.
pub(super) const MOST_RUNS: usize = 240;

/// A knob is turned only for this part of the objective, so that the change stays small.
const LEAST_STEP: f64 = 0.02;

/// The search is made for each of these bounds on the strain. The tighter ones leave room for the later half to differ.
const STRAINS: [f64; 3] = [1.0, 0.88, 0.76];

/// While searching, a strain that is too great by a tenth counts as an objective that is greater by this many tenths.
const PENALTY: f64 = 5.0;

/// The position of each knob's value.
type Choice = Vec<usize>;

pub(super) struct Search<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) tasks: &'a [TaskId],
    pub(super) objective: &'a Metric,
    pub(super) guards: Guards,
    pub(super) current: &'a Sample,
    pub(super) knobs: &'a [Knob],
    pub(super) progress: Progress<'a>,
    /// For each choice: its objective over the present one, and its strain.
    pub(super) tried: BTreeMap<Choice, (f64, f64)>,
}

impl Search<'_> {
    fn settings(&self, choice: &Choice) -> Vec<Setting> {
        self.knobs.iter().zip(choice).flat_map(|(knob, &at)| knob[at].clone()).collect()
    }

    fn run(&self, choice: &Choice) -> Option<(f64, f64)> {
        let (scenario, spec) = apply(&self.settings(choice), self.scenario)?;
        let run = scenario.run(spec.build(scenario.options.seed).as_mut(), UNWATCHED).ok()?;
        let sample = Sample::of(&run, self.tasks, self.objective);
        let _ = (self.progress)(1);
        Some((sample.total() / self.current.total(), sample.strain(self.current, self.guards)))
    }

    fn score(&self, choice: &Choice, bound: f64) -> f64 {
        let penalised = |&(ratio, strain): &(f64, f64)| ratio * (1.0 + PENALTY * (strain - bound).max(0.0));
        self.tried.get(choice).map_or(f64::INFINITY, penalised)
    }

    fn descend(&mut self, bound: f64, most_runs: usize) {
        let start = self.tried.keys().min_by(|a, b| self.score(a, bound).total_cmp(&self.score(b, bound)));
        let (Some(mut best), mut unchanged) = (start.cloned(), 0) else { return };
        for knob in (0..self.knobs.len()).cycle() {
            if unchanged == self.knobs.len() || self.tried.len() >= most_runs {
                return;
            }
            let turned = |at| [&best[..knob], &[at], &best[knob + 1..]].concat();
            let near = Vec::from_iter((0..self.knobs[knob].len()).map(turned));
            let new = Vec::from_iter(near.iter().filter(|choice| !self.tried.contains_key(*choice)));
            let results = new.par_iter().with_max_len(1).map(|&choice| Some((choice.clone(), self.run(choice)?)));
            let results: Vec<_> = results.flatten().collect();
            self.tried.extend(results);
            // To leave a knob alone is worth a step.
            let cost =
                |choice: &Choice| self.score(choice, bound) * if choice[knob] == 0 { 1.0 - LEAST_STEP } else { 1.0 };
            let next =
                near.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).filter(|next| cost(next) < cost(&best));
            unchanged = if next.is_some() { 1 } else { unchanged + 1 };
            best = next.unwrap_or(best);
        }
    }

    /// Settings that gain enough within the guards: first the best, and then ever safer ones.
    pub(super) fn finalists(&mut self) -> Vec<Vec<Setting>> {
        self.tried.insert(vec![0; self.knobs.len()], (1.0, self.current.strain(self.current, self.guards)));
        for (nth, bound) in STRAINS.into_iter().enumerate() {
            self.descend(bound, MOST_RUNS * (nth + 1) / STRAINS.len());
        }
        let changes = |choice: &Choice| choice.iter().filter(|&&at| at > 0).count() as f64;
        let good = self.tried.iter().filter(|(_, (ratio, strain))| *ratio <= 1.0 - LEAST_GAIN && *strain <= 1.0);
        let mut good = Vec::from_iter(
            good.map(|(choice, &(ratio, strain))| (ratio * (1.0 + LEAST_STEP * changes(choice)), strain, choice)),
        );
        good.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut least = f64::INFINITY;
        good.retain(|&(_, strain, _)| {
            let is_safer = strain < least;
            least = least.min(strain);
            is_safer
        });
        good.into_iter().map(|(.., choice)| self.settings(choice)).collect()
    }
}
