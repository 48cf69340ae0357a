//! The tasks that are ready and have no place, counted by what they need.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use loadloom_core::{Demand, Event, Internals, MachineId, Policy, Resource, TaskId, View};

#[derive(Clone)]
struct Class {
    demand: Demand,
    count: u64,
    /// The sum of their estimates.
    work: f64,
    /// Oldest first, among some that have left.
    tasks: VecDeque<TaskId>,
}

/// Slices of tasks that need the same.
#[derive(Clone)]
pub(super) struct Wanted {
    pub(super) demand: Demand,
    pub(super) slices: u64,
    /// The most that one machine may take.
    pub(super) each: u64,
    /// The first of the tasks, and their mean estimate.
    pub(super) sample: TaskId,
    pub(super) estimate: f64,
    /// The positions of the types that the policy wishes for, the best first; and how full it lets a machine get.
    pub(super) types: Vec<usize>,
    pub(super) cap: f64,
}

impl Wanted {
    /// So many tasks like this one.
    pub(super) fn like(sample: TaskId, count: u64, view: &View<'_>) -> Self {
        let (demand, estimate) = (*Internals::of(view).demand(sample), view.task(sample).estimate());
        let [slices, each] = [demand.slices, demand.per_machine()].map(|own| count * u64::from(own));
        Self { demand, slices, each, sample, estimate, types: Vec::new(), cap: 1.0 }
    }
}

#[derive(Clone, Default)]
pub(super) struct Pending {
    /// Those that have become ready at this instant. Most start at once, and are never counted.
    fresh: Vec<TaskId>,
    positions: HashMap<Demand, usize>,
    classes: Vec<Class>,
    /// The classes that have tasks.
    active: BTreeSet<usize>,
    /// By task: its class and its estimate, while it is counted.
    counted: Vec<Option<(u32, f32)>>,
}

impl Pending {
    #[inline]
    pub(super) fn observe(&mut self, event: Event) {
        match event {
            Event::Ready(task) => {
                self.remove(task);
                self.fresh.push(task);
            }
            Event::Started(task) | Event::Dropped(task) | Event::Held(task) => self.remove(task),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, task: TaskId) {
        let Some((at, estimate)) = self.counted.get_mut(task.index()).and_then(Option::take) else { return };
        let class = &mut self.classes[at as usize];
        (class.count, class.work) = (class.count - 1, class.work - f64::from(estimate));
        if class.count == 0 {
            class.work = 0.0;
            class.tasks.clear();
            self.active.remove(&(at as usize));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    /// Counts the tasks that this instant has left without a place. Returns whether there are any.
    #[inline]
    pub(super) fn settle(&mut self, view: &View<'_>) -> bool {
        let (internals, mut any) = (Internals::of(view), false);
        // A suspended task waits for its own machines.
        for task in
            self.fresh.drain(..).filter(|&task| internals.is_ready(task) && view.task(task).suspended_on().is_none())
        {
            let demand = *internals.demand(task);
            let at = *self.positions.entry(demand).or_insert_with(|| {
                self.classes.push(Class { demand, count: 0, work: 0.0, tasks: VecDeque::new() });
                self.classes.len() - 1
            });
            self.counted.resize(self.counted.len().max(task.index() + 1), None);
            let (class, estimate) = (&mut self.classes[at], view.task(task).estimate() as f32);
            if self.counted[task.index()].replace((at as u32, estimate)).is_none() {
                (class.count, class.work) = (class.count + 1, class.work + f64::from(estimate));
                class.tasks.push_back(task);
                self.active.extend((class.count == 1).then_some(at));
                any = true;
            }
        }
        any
    }

    /// What they all need, the largest slices first.
    pub(super) fn wanted(&mut self, policy: &dyn Policy, view: &View<'_>) -> Vec<Wanted> {
        let wanted = |&at: &usize| {
            let class = &mut self.classes[at];
            let is_member = |task: &TaskId| self.counted[task.index()].is_some_and(|(own, _)| own as usize == at);
            while class.tasks.front().is_some_and(|task| !is_member(task)) {
                class.tasks.pop_front();
            }
            let mut wanted = Wanted::like(*class.tasks.front()?, class.count, view);
            wanted.estimate = class.work / class.count as f64;
            if let Some(wish) = policy.wish(wanted.sample, view).filter(|_| class.demand.slices == 1) {
                let position = |&machine: &MachineId| Internals::of(view).rented_type(machine);
                (wanted.types, wanted.cap) = (wish.types.iter().filter_map(position).collect(), wish.cap);
            }
            Some(wanted)
        };
        let mut all = Vec::from_iter(self.active.iter().filter_map(wanted));
        let size =
            |wanted: &Wanted| [Resource::Gpus, Resource::Cores, Resource::Memory].map(|it| wanted.demand.slice[it]);
        all.sort_by_key(|wanted| std::cmp::Reverse(size(wanted)));
        all
    }
}
