//! What bounds a run.

use std::cell::OnceCell;

use loadloom_core::{Outcome, Resource, State, TaskId};

use loadloom_study::{Limit, Run, SCHEMA, lower_bound};
use serde_json::{Value, json};

use super::chain::ChainStory;
use super::{NAMED, names_in_line};
use crate::resources;
use crate::units::{above_bound, above_energy_bound, counted, duration, energy, percent};

/// Which resource or chain bounds a run, which chain set its makespan, and which tasks waited longest.
pub struct RunStory<'a> {
    run: &'a Run,
    /// It takes a pass over all tasks, which a chart of the run does not need.
    limit: OnceCell<Limit>,
    pub(crate) chain: ChainStory<'a>,
    pub(crate) longest_waits: Vec<(TaskId, f64)>,
}

/// The finished tasks with the longest waits, longest first; ties in file order.
fn longest_waits(outcome: &Outcome) -> Vec<(TaskId, f64)> {
    let mut longest: Vec<(TaskId, f64)> = Vec::new();
    let finished = outcome.workload().ids().filter(|&task| outcome.state(task) == State::Finished);
    let waits = finished.filter_map(|task| Some((task, outcome.wait(task, &outcome.last_segment(task)?))));
    for (task, wait) in waits.filter(|&(_, wait)| wait > 0.0) {
        longest.insert(longest.partition_point(|&(_, other)| other >= wait), (task, wait));
        longest.truncate(NAMED);
    }
    longest
}

impl<'a> RunStory<'a> {
    /// Explains a run.
    pub fn of(run: &'a Run) -> Self {
        Self {
            run,
            chain: ChainStory::of(&run.outcome),
            limit: OnceCell::new(),
            longest_waits: longest_waits(&run.outcome),
        }
    }

    fn limit(&self) -> &Limit {
        self.limit.get_or_init(|| lower_bound(&self.run.outcome).1)
    }

    /// The makespan against its bound, and what gives the bound.
    pub(crate) fn bound(&self) -> String {
        let metrics = &self.run.metrics;
        let (Some(makespan), Some(bound), 1..) =
            (metrics.makespan, metrics.makespan_lower_bound, metrics.tasks.finished)
        else {
            return "No task finished, so nothing bounds the run.".to_owned();
        };
        let (makespan, least) = (duration(makespan), duration(bound));
        let opening = match above_bound(metrics) {
            Some(excess) if excess > 0.0 => {
                format!("The makespan is {makespan}, {} above the lower bound of {least}.", percent(excess))
            }
            _ => format!("The makespan is {makespan}, and no schedule can be shorter."),
        };
        let limit = match self.limit() {
            Limit::Chain(tasks) => self.least_chain(tasks, bound),
            Limit::Capacity { resource, from } => self.capacity(*resource, *from, bound),
        };
        format!("{opening} {limit}")
    }

    /// The energy against its bound, and what the hosts did, if there are any.
    pub(crate) fn hosts(&self) -> Option<String> {
        let metrics = &self.run.metrics;
        let (unmet, overloaded) = (percent(metrics.slatah?), percent(metrics.overloaded_share?));
        let spent = metrics.energy_joules.zip(above_energy_bound(metrics)).map(|(joules, excess)| {
            format!("The energy is {}, {} above its lower bound. ", energy(joules), percent(excess))
        });
        Some(format!(
            "{}With {}, {overloaded} of the hosts were overloaded at a round, and they left some demand unmet for {unmet} of their time on.",
            spent.unwrap_or_default(),
            counted(metrics.migrations, "migration")
        ))
    }

    fn capacity(&self, resource: Resource, from: f64, bound: f64) -> String {
        let (name, late) = (resources::name(&self.run.outcome, resource), from - self.run.outcome.timeline().start());
        let work = match late > 0.0 {
            true => format!("the work that cannot start in the first {}", duration(late)),
            false => "the work".to_owned(),
        };
        format!("The bound is set by {name}: {work} needs all of the cluster's {name} for {}.", duration(bound - late))
    }

    fn least_chain(&self, tasks: &[TaskId], bound: f64) -> String {
        let outcome = &self.run.outcome;

        let late = tasks.first().map_or(0.0, |&first| outcome.submit(first) - outcome.timeline().start());
        let is_told = tasks.len() > 1 && self.chain.tasks() == tasks;
        let what = if is_told { "that same chain".to_owned() } else { names_in_line(outcome, tasks) };
        let arrives = if late > 0.0 { format!("arrives after {} and ", duration(late)) } else { String::new() };
        format!(
            "The bound is set by {what}, which {arrives}takes {} on the fastest machines that can run it. More \
             machines of these kinds would not lower that bound.",
            duration(bound - late)
        )
    }

    /// The explanation as lines of text.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(
            self.chain.lines().into_iter().chain([self.bound()]).chain(self.hosts()).chain([String::new()]),
        );
        let heading = "The longest waits, which `--task ID` explains:";
        lines.push(
            if self.longest_waits.is_empty() { "No task that finished had to wait." } else { heading }.to_owned(),
        );
        lines.extend(
            self.longest_waits.iter().map(|&(task, wait)| {
                format!("  `{}` waited {}", self.run.outcome.workload().name(task), duration(wait))
            }),
        );
        lines
    }

    /// The object that `explain --json` prints.
    pub fn json(&self) -> Value {
        let Run { outcome, metrics, .. } = self.run;
        let name = |task: TaskId| outcome.workload().name(task);
        let bound = match self.limit() {
            Limit::Chain(tasks) if tasks.is_empty() => Value::Null,
            Limit::Chain(tasks) => {
                json!({ "kind": "chain", "tasks": tasks.iter().map(|&t| name(t)).collect::<Vec<_>>() })
            }
            Limit::Capacity { resource, from } => json!({
                "kind": "resource", "resource": resources::key(&self.run.outcome, *resource), "from": outcome.timeline().absolute(*from),
            }),
        };
        let waits = self.longest_waits.iter().map(|&(task, wait)| json!({ "id": name(task), "wait": wait }));
        json!({
            "schema": SCHEMA, "policy": metrics.policy, "seed": metrics.seed, "makespan": metrics.makespan,
            "makespan_lower_bound": metrics.makespan_lower_bound, "bound": bound, "chain": self.chain.json(),
            "energy_joules": metrics.energy_joules, "energy_lower_bound": metrics.energy_lower_bound,
        "migrations": metrics.migrations, "overloaded_share": metrics.overloaded_share,
        "longest_waits": waits.collect::<Vec<_>>(),
        })
    }
}
