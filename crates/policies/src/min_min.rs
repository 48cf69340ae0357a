//! Min-Min and Max-Min (Ibarra and Kim, 1977), over the tasks that become ready together.
//!
//! Each step finds every task's earliest end, and commits the task for which that is smallest, or largest. Among tasks
//! with equal requests that is always the shortest, or the longest, so only one of each such group is looked at.
//!
//! The method is quadratic in the number of groups. Past [`EXACT_GROUPS`] in one batch, we depart from it, and compare
//! only [`WINDOW`] groups at a time, taken in order of estimate.

use std::cell::RefCell;
use std::collections::VecDeque;

use foldhash::HashMap;
use loadloom_core::index::sortable;
use loadloom_core::{Decision, Event, Internals, MachineId, Policy, TaskId, View, steps};

use crate::Entry;
use crate::parts::dispatch::{WithSpanning, no_machine};
use crate::parts::forecast::Forecast;

const EXACT_GROUPS: usize = 2048;
const WINDOW: usize = 16;
/// How many are remembered.
const MOST_TRANSFER_TIMES: usize = 1 << 20;

pub(crate) const MIN_MIN: Entry = Entry {
    relevant: has_batches,
    ..Entry::new("min-min", "Of the tasks ready together, the one that can end soonest is placed first", |spec, _| {
        WithSpanning::boxed(spec, MinMin { sign: 1.0, ..MinMin::default() })
    })
};

pub(crate) const MAX_MIN: Entry = Entry {
    relevant: has_batches,
    ..Entry::new(
        "max-min",
        "Of the tasks ready together, the one whose best end is latest is placed first",
        |spec, _| WithSpanning::boxed(spec, MinMin { sign: -1.0, ..MinMin::default() }),
    )
};

/// The jobs of a log come one by one, and span machines.
fn has_batches(workload: &loadloom_core::Workload) -> bool {
    !workload.has_arrivals() || workload.shapes().iter().any(|shape| shape.span == loadloom_core::Span::One)
}

/// Tasks with equal requests.
struct Group {
    /// The next one is last.
    tasks: Vec<TaskId>,
    /// The next one's rank among the groups and its machine, until that machine gets another task.
    offer: Option<((u64, u64, TaskId), MachineId)>,
}

#[derive(Default)]
struct MinMin {
    /// 1 to take the smallest end first, and -1 the largest.
    sign: f64,
    forecast: Option<Forecast>,
    ready: Vec<TaskId>,
    compared: Vec<Group>,
    later: VecDeque<Group>,
    /// For the tasks of this batch. Each takes a look at all the task's parents, and is asked for again and again.
    transfer_times: RefCell<HashMap<(TaskId, MachineId), f64>>,
}

impl MinMin {
    fn form_groups(&mut self, view: &View<'_>) {
        let order = |&task: &TaskId| {
            let known = view.task(task);
            (sortable(-known.priority()), sortable(self.sign * known.estimate()), task)
        };
        let internals = Internals::of(view);
        // A task whose data must move, or that has its own time on each machine, is like no other.
        let unique =
            |task| internals.has_typed_times() || internals.moves_data() && !internals.parents(task).is_empty();
        let request = |&task: &TaskId| {
            (&internals.demand(task).total, internals.demand(task).scope, unique(task).then_some(task))
        };
        self.ready.sort_unstable_by(|a, b| request(a).cmp(&request(b)).then_with(|| order(b).cmp(&order(a))));
        let groups = self.ready.chunk_by(|a, b| request(a) == request(b));
        self.compared.extend(groups.map(|tasks| Group { tasks: tasks.to_vec(), offer: None }));
        if self.compared.len() > EXACT_GROUPS {
            self.compared.sort_by_cached_key(|group| group.tasks.last().map(order));
            self.later.extend(self.compared.drain(WINDOW..));
        }
        self.ready.clear();
    }

    fn take_from(&mut self, at: usize) -> Option<TaskId> {
        let group = &mut self.compared[at];
        let task = group.tasks.pop();
        if group.tasks.is_empty() {
            self.compared.swap_remove(at);
            self.compared.extend(self.later.pop_front());
        }
        task
    }
}

impl Policy for MinMin {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.forecast.get_or_insert_with(|| Forecast::new(view)).observe(event, view);
        if let Event::Ready(task) = event {
            self.ready.push(task);
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if !self.ready.is_empty() {
            self.form_groups(view);
        }
        if self.compared.is_empty() || self.transfer_times.get_mut().len() > MOST_TRANSFER_TIMES {
            self.transfer_times.take();
        }
        let forecast = self.forecast.as_mut()?;
        steps::count(self.compared.len());
        for at in 0..self.compared.len() {
            let group = &mut self.compared[at];
            let (None, Some(&task)) = (group.offer, group.tasks.last()) else { continue };
            let reach = |machine| match Internals::of(view).moves_data() {
                true => *self
                    .transfer_times
                    .borrow_mut()
                    .entry((task, machine))
                    .or_insert_with(|| view.task(task).transfer_time(machine)),
                false => view.task(task).transfer_time(machine),
            };
            let Some((end, machine)) = forecast.earliest_with(task, reach, view) else {
                return Some(Decision::Reject(self.take_from(at)?, no_machine()));
            };
            let rank = (sortable(-view.task(task).priority()), sortable(self.sign * end), task);
            group.offer = Some((rank, machine));
        }
        let offers = self.compared.iter().enumerate().filter_map(|(at, group)| Some((group.offer?, at)));
        let (((_, _, task), machine), at) = offers.min()?;
        forecast.commit(task, machine, view);
        for group in &mut self.compared {
            group.offer.take_if(|(_, offered)| *offered == machine);
        }
        Some(Decision::Enqueue(self.take_from(at)?, machine))
    }
}
