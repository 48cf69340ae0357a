//! Makes a policy of an optimiser.
//!
//! When a task without a plan is ready, the optimiser gets the problem of all known tasks that have none, in a fork of
//! the run. So it goes by estimates and sees no later arrival, like any other policy.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::{Decision, Event, Findings, MachineId, Policy, Series, TaskId, View};
use loadloom_policies::{SearchStats, dispatching};
use loadloom_sim::Options;

use super::{Goal, Model, OBJECTIVES, Problem};

/// What a plan for the tasks ahead may know of a replay. A price that changes counts with its mean.
fn foreseen(options: &Options) -> Options {
    let mean =
        |price: &Series| Series::constant(price.mean(price.steps()[0].0, price.steps()[price.steps().len() - 1].0));
    let electricity_price = options.electricity_price.as_deref().map(mean).map(Arc::new);
    Options { electricity_price, power_off_after: options.power_off_after, ..Options::default() }
}

/// The assignment to carry out: the best, or of a front the compromise.
fn chosen(problem: &Problem, stats: &mut SearchStats) -> Option<Vec<u32>> {
    let (record, tasks) = (problem.record(), problem.model.task_count());
    let names = Vec::from_iter(problem.goal.objectives.iter().map(|&at| OBJECTIVES[at].1));
    if let Some((point, genes)) = record.front.compromise() {
        stats.add_front((&record.found, &record.front), point, tasks, &names);
        return Some(genes.clone());
    }
    record.found.curve.first()?;
    stats.add(&record.found, tasks, names[0]);
    Some(record.found.genes.clone())
}

/// A policy that sends each task where the best assignment that `search` evaluated has it. `search` is given each
/// problem, or why there can be none.
pub fn optimising<F>(goal: Goal, options: &Options, mut search: F) -> impl Policy + use<F>
where
    F: FnMut(Result<&Arc<Problem>, &String>),
{
    let (options, stats) = (foreseen(options), Rc::new(RefCell::default()));
    let (mut plan, told) = (HashMap::<TaskId, MachineId>::new(), Rc::clone(&stats));
    let choose = move |task: TaskId, view: &View<'_>| {
        let planned = |task| plan.get(&task).copied().filter(|&machine| view.machine(machine).can_hold(task));
        if planned(task).is_none() {
            let posed = Model::ahead(view, options.clone(), planned)
                .and_then(|(model, tasks)| Ok((Arc::new(Problem::new(model, goal.clone())?), tasks)));
            search(posed.as_ref().map(|(problem, _)| problem));
            let (problem, tasks) = posed?;
            let machines = chosen(&problem, &mut stats.borrow_mut()).into_iter().flatten();
            plan.remove(&task);
            plan.extend(tasks.into_iter().zip(machines.map(|machine| MachineId::from_index(machine as usize))));
        }
        plan.remove(&task).ok_or_else(|| "the optimiser found no assignment that runs it".to_owned())
    };
    Optimising { policy: dispatching(choose), stats: told }
}

struct Optimising<P> {
    policy: P,
    stats: Rc<RefCell<SearchStats>>,
}

impl<P: Policy> Policy for Optimising<P> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.policy.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.policy.decide(view)
    }

    fn findings(&self) -> Findings {
        self.stats.borrow().findings()
    }
}
