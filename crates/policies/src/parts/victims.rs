//! The running tasks in the order in which they would be preempted, and the fewest of them that make room for another.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::index::{Key, Rank};
use loadloom_core::{Amounts, Internals, MachineId, Prefer, Span, TaskId, View};

/// A page that grows past this is cut in two.
const PAGE: usize = 64;

/// Cores, memory, I/O and GPUs. The sums wrap, so that what was added can always be taken off.
type Sum = [u64; 4];

fn add(a: Sum, b: Sum) -> Sum {
    std::array::from_fn(|at| a[at].wrapping_add(b[at]))
}

#[derive(Default)]
struct Page {
    tasks: Vec<Key>,
    frees: Sum,
}

/// Tasks in order, in pages that know what preempting all of theirs would free. The greatest is preempted first.
#[derive(Default)]
pub(crate) struct Running {
    pages: Vec<Page>,
    /// By page: a key that none of its tasks is above, and all of the next page's are.
    bounds: Vec<Key>,
    /// By page: what it and all later ones would free.
    from_here: OnceCell<Vec<Sum>>,
    known: HashMap<TaskId, (Rank, Sum), FixedState>,
}

impl Running {
    /// Adds a task, or moves it to a new place.
    pub(crate) fn set(&mut self, task: TaskId, rank: Rank, view: &View<'_>) {
        self.remove(task);
        let (key, frees) = ((rank, task), view.preemption().frees(&Internals::of(view).demand(task).total).0);
        self.known.insert(task, (rank, frees));
        self.from_here.take();
        if self.pages.is_empty() {
            self.pages.push(Page::default());
            self.bounds.push(key);
        }
        let at = self.bounds.partition_point(|&bound| bound < key).min(self.pages.len() - 1);
        let page = &mut self.pages[at];
        page.tasks.insert(page.tasks.partition_point(|&other| other < key), key);
        (page.frees, self.bounds[at]) = (add(page.frees, frees), self.bounds[at].max(key));
        if page.tasks.len() > PAGE {
            let tasks = page.tasks.split_off(PAGE / 2);
            let frees = tasks.iter().map(|(_, task)| self.known[task].1).fold([0; 4], add);
            page.frees = add(page.frees, frees.map(u64::wrapping_neg));
            self.bounds.insert(at, page.tasks[PAGE / 2 - 1]);
            self.pages.insert(at + 1, Page { tasks, frees });
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.known.len()
    }

    pub(crate) fn remove(&mut self, task: TaskId) {
        let Some((rank, frees)) = self.known.remove(&task) else { return };
        self.from_here.take();
        let at = self.bounds.partition_point(|&bound| bound < (rank, task));
        let page = &mut self.pages[at];
        page.tasks.remove(page.tasks.partition_point(|&other| other < (rank, task)));
        page.frees = add(page.frees, frees.map(u64::wrapping_neg));
        if page.tasks.is_empty() {
            self.pages.remove(at);
            self.bounds.remove(at);
        }
    }

    /// At least what preempting all tasks above `bar` would free, with any amount of named resources.
    pub(crate) fn most_freed_above(&self, bar: &Key) -> Amounts {
        let at = self.bounds.partition_point(|bound| bound <= bar);
        let Some(page) = self.pages.get(at) else { return Amounts::ZERO };
        let from_here = self.from_here.get_or_init(|| {
            let mut sums = vec![[0; 4]; self.pages.len() + 1];
            (0..self.pages.len()).rev().for_each(|at| sums[at] = add(sums[at + 1], self.pages[at].frees));
            sums
        });
        let sum = from_here[at + usize::from(page.tasks.last().is_some_and(|last| last <= bar))];
        let mut freed = if sum == [0; 4] { Amounts::ZERO } else { Amounts::EVERYTHING };
        freed.0 = sum.map(|ticks| ticks.min(Amounts::UNLIMITED));
        freed
    }

    /// The tasks, from the one to be preempted first.
    pub(crate) fn worst_first(&self) -> impl Iterator<Item = Key> {
        self.pages.iter().rev().flat_map(|page| page.tasks.iter().rev().copied())
    }
}

/// Counts the slices of a task that fit as other tasks are taken to leave.
struct Tally<'a> {
    view: &'a View<'a>,
    task: TaskId,
    /// By machine: what has been freed.
    freed: HashMap<MachineId, Amounts, FixedState>,
    slices: u64,
}

impl Tally<'_> {
    /// For a suspended task, its share of a machine counts as one slice.
    fn slices_on(&self, machine: MachineId, freed: &Amounts) -> u64 {
        let internals = Internals::of(self.view);
        let (room, need) =
            (internals.bookable(machine).less(&internals.held(machine).less(freed)), internals.need(self.task));
        match self.view.task(self.task).suspended_on().map(|own| need.share_on(&own, machine)) {
            Some(share) => u64::from(share != Amounts::ZERO && room.covers(&share)),
            None if internals.allows(need.scope, machine) => room.quotient(&need.slice).min(need.per_machine().into()),
            None => 0,
        }
    }

    /// Takes `other` to leave, or to stay after all.
    fn count(&mut self, other: TaskId, leaves: bool) {
        let Some(placement) = self.view.task(other).placement() else { return };
        for (machine, share) in Internals::of(self.view).demand(other).shares(&placement) {
            let (share, before) =
                (self.view.preemption().frees(&share), self.freed.get(&machine).copied().unwrap_or_default());
            let after = if leaves { before.zip(&share, |a, b| a + b) } else { before.less(&share) };
            self.slices = self.slices + self.slices_on(machine, &after) - self.slices_on(machine, &before);
            self.freed.insert(machine, after);
        }
    }
}

/// The first of `candidates` that together make room for `task`, without those that it turns out not to need.
pub(crate) fn making_room(
    task: TaskId,
    candidates: impl Iterator<Item = TaskId>,
    view: &View<'_>,
) -> Option<Vec<TaskId>> {
    let mut candidates = candidates.filter(|&other| view.task(other).can_be_preempted()).peekable();
    candidates.peek()?;
    let (internals, mut tally) = (Internals::of(view), Tally { view, task, freed: HashMap::default(), slices: 0 });
    let (demand, mut machines) = (internals.demand(task), Vec::new());
    let own = view.task(task).suspended_on();
    machines.extend(own.iter().flat_map(|own| own.machines()));
    let wanted = if own.is_some() { machines.len() as u64 } else { demand.slices.into() };
    if own.is_none() && demand.span != Span::One {
        internals.rooms(Prefer::Fastest).scan_in(demand.scope, &demand.slice, |machine| {
            machines.push(machine);
            ControlFlow::<()>::Continue(())
        });
    }
    tally.slices = machines.into_iter().map(|machine| tally.slices_on(machine, &Amounts::ZERO)).sum();
    let mut victims = Vec::new();
    while tally.slices < wanted {
        victims.push(candidates.next()?);
        tally.count(victims[victims.len() - 1], true);
    }
    victims.reverse();
    victims.retain(|&victim| {
        tally.count(victim, false);
        let is_needed = tally.slices < wanted;
        if is_needed {
            tally.count(victim, true);
        }
        is_needed
    });
    Some(victims)
}
