//! For the cost: the cheapest leases that meet the deadlines, or the fastest within the budget.
//!
//! A [search](search) drafts many plans in a quick [model](timetable) of boots, bills and links, and the best are
//! [rehearsed](rehearsal) in the simulator. A plan leaves room for tasks to run long, as far as finished ones have shown that
//! they do. When one uses up that room, all that has not started is planned anew.

mod anneal;
mod dues;
mod rehearsal;
mod search;
mod seeds;
mod timetable;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use loadloom_core::{Event, Internals, TaskId, Time, View};

use self::search::Goal;
use crate::leasing::Planner;
use crate::leasing::follow::{Follower, Script};
use crate::leasing::situation::{Situation, Trust};

/// Before any task has finished, one may take this part longer than its estimate. That counts as so many tasks.
const PRIOR: (f64, f64) = (0.5, 3.0);
/// Later it may take so many deviations longer.
const DEVIATIONS: f64 = 2.4;
/// The steps of search that each task brings, the most that one plan takes, and the fewest that it may.
const STEPS: (u64, u64, u64) = (2_000_000, 200_000_000, 1_000_000);

/// How the finished tasks' run times stood to their estimates.
#[derive(Default)]
struct Record {
    /// Whether any estimate is not known to be exact.
    has_doubts: bool,
    count: f64,
    sum: f64,
    squares: f64,
}

impl Record {
    fn trust(&self) -> Trust {
        if !self.has_doubts || self.count > 0.0 && self.squares < 1e-18 {
            return Trust::FULL;
        }
        let (count, prior) = (self.count + PRIOR.1, PRIOR.0 / DEVIATIONS);
        let (mean, squares) = (self.sum / count, (self.squares + PRIOR.1 * prior * prior) / count);
        let bias = 1.0 + mean + PRIOR.1 / count * prior * prior;
        Trust { bias: bias.max(0.1), spread: (DEVIATIONS * (squares - mean * mean).max(0.0).sqrt() / bias).min(2.0) }
    }
}

#[derive(Default)]
pub(super) struct Cheapest {
    record: Record,
    /// That with which the present plan was made.
    trusted: Option<Trust>,
    /// By job.
    budgets: BTreeMap<usize, Option<f64>>,
    first_submit: Option<f64>,
    steps: u64,
    /// The time at which each task, if it has not ended, puts a deadline at risk.
    alarms: BinaryHeap<Reverse<(Time, TaskId)>>,
}

impl Planner for Cheapest {
    const SENT_AHEAD: usize = timetable::SENT_AHEAD;

    fn observe(&mut self, event: Event, view: &View<'_>) -> bool {
        match event {
            Event::Submitted(task) => {
                self.budgets.insert(Internals::of(view).job_position(task), view.task(task).budget());
                self.first_submit.get_or_insert(view.now());
                // Tasks that keep coming cannot each have a long search.
                self.steps += if self.first_submit == Some(view.now()) { STEPS.0 } else { STEPS.0 / 100 };
                self.record.has_doubts |= !Internals::of(view).has_exact_estimate(task);
                false
            }
            Event::Ended(task) => {
                let task = view.task(task);
                let Some(work) = task.work().filter(|_| task.estimate() > 0.0) else { return false };
                let error = (work / task.estimate() - 1.0).min(10.0);
                let Record { count, sum, squares, .. } = self.record;
                self.record =
                    Record { count: count + 1.0, sum: sum + error, squares: squares + error * error, ..self.record };
                let (now, then) = (self.record.trust(), self.trusted.unwrap_or(Trust::FULL));
                (now.spread - then.spread).abs() > 0.25 * then.spread.max(0.1)
                    || (now.bias / then.bias - 1.0).abs() > 0.1
            }
            _ => false,
        }
    }

    fn alarm(&mut self, view: &View<'_>) -> Option<f64> {
        while self.alarms.peek().is_some_and(|&Reverse((_, task))| view.task(task).state().is_some()) {
            self.alarms.pop();
        }
        self.alarms.peek().map(|Reverse((time, _))| time.seconds())
    }

    fn plan(&mut self, follower: Option<&Follower>, view: &View<'_>) -> Option<Script> {
        self.alarms.clear();
        let has_deadlines = view.tasks().any(|task| task.deadline().is_some());
        let budget = self.budgets.values().copied().sum::<Option<f64>>().filter(|_| !has_deadlines);
        // Tasks that keep coming, with nothing to keep to, would all wait for one machine.
        if !has_deadlines && budget.is_none() && view.tasks().any(|task| Some(task.submit()) > self.first_submit) {
            return None;
        }
        let trust = *self.trusted.insert(self.record.trust());
        let situation = Situation::of(view, trust, follower)?;
        let goal = budget.map_or(Goal::Deadlines, |budget| Goal::Budget(budget - Internals::of(view).spent()));
        let steps = (if follower.is_some() { self.steps.min(STEPS.1) / 32 } else { self.steps / 2 })
            .min(STEPS.1)
            .max(STEPS.2.min(situation.nodes.len() as u64 * STEPS.0 / 100));
        self.steps = self.steps.saturating_sub(steps);
        let best = search::best(&situation, goal, follower, steps, Internals::of(view).moves_data())?;
        self.alarms.extend(best.alarms(&situation).map(|(time, task)| Reverse((Time::new(time), task))));
        Some(best.script(&situation))
    }
}
