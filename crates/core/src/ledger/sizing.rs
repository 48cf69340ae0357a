//! Right-sizing: lowers requests to what finished tasks of the same kind used.

use std::collections::BTreeMap;

use super::Ledger;
use crate::{Amounts, Demand, MachineId, Reason, Resource, Shape, Span, TaskId, Workload};

/// A request is the largest use seen, times this.
const HEADROOM: f64 = 1.1;

/// Too little memory kills a task, and a few finished ones say little about the next. So after `n` of them, memory gets
/// another `1 / n` of the largest use, and this many MiB over `√n`.
const EARLY_MIB: f64 = 64.0;

/// No request is lowered below this: a hundredth of a core, and 1 MiB.
const LEAST: [(Resource, f64); 2] = [(Resource::Cores, 0.01), (Resource::Memory, 1.0)];

/// Tasks without a kind are in a class by the powers of two of their requests for cores and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Kind(usize),
    Class([Option<u32>; 2]),
}

impl Group {
    /// The task's group, and what its use is measured against there: nothing in a kind, and its request in a class.
    fn of(workload: &Workload, task: TaskId) -> (Self, [f64; 2]) {
        Self::by(workload.kinds().symbol(task), &workload.shape(task).request)
    }

    fn by(kind: Option<usize>, request: &Amounts) -> (Self, [f64; 2]) {
        let request = LEAST.map(|(resource, _)| request[resource]);
        match kind {
            Some(kind) => (Self::Kind(kind), [1.0; 2]),
            None => (Self::Class(request.map(u64::checked_ilog2)), request.map(|ticks| ticks.max(1) as f64)),
        }
    }
}

#[derive(Debug)]
pub(super) struct Sizer {
    limited: [bool; 4],
    /// The cores and the MiB of which a lowered request is a multiple.
    pub(super) steps: [f64; 2],
    /// The largest use of cores and of memory in each group, and how many of its tasks have finished.
    peaks: BTreeMap<Group, ([f64; 2], f64)>,
}

impl Sizer {
    pub(super) fn new(limited: [bool; 4], workload: &Workload) -> Self {
        let mut sizer = Self { limited, steps: LEAST.map(|(_, least)| least), peaks: BTreeMap::new() };
        for past in workload.precedents() {
            let kind = workload.kinds().symbols().find(&past.kind).map(|kind| kind as usize);
            if kind.is_some() || past.kind.is_empty() {
                sizer.learn(Group::by(kind, &past.request), &past.used);
            }
        }
        sizer
    }

    fn learn(&mut self, (group, scale): (Group, [f64; 2]), used: &Amounts) {
        let (peaks, count) = self.peaks.entry(group).or_default();
        *peaks = std::array::from_fn(|i| peaks[i].max(used[LEAST[i].0] as f64 / scale[i]));
        *count += 1.0;
    }

    fn advice(&self, workload: &Workload, task: TaskId) -> Amounts {
        let ((group, scale), shape) = (Group::of(workload, task), workload.shape(task));
        let mut request = shape.request;
        let Some(&([cores, memory], count)) = self.peaks.get(&group) else { return request };
        let early = Amounts::ticks(Resource::Memory, EARLY_MIB / count.sqrt()) as f64;
        let wanted = [cores * scale[0] * HEADROOM, memory * scale[1] * (HEADROOM + 1.0 / count) + early];
        // Fewer cores would change how a spanning task is cut.
        for at in usize::from(shape.span != Span::One)..LEAST.len() {
            let (resource, ticks) = (LEAST[at].0, wanted[at]);
            let step = Amounts::ticks(resource, self.steps[at]);
            request[resource] =
                ((ticks / step as f64).ceil() as u64).max(1).saturating_mul(step).min(request[resource]);
        }
        request
    }
}

impl Ledger<'_> {
    #[inline(never)]
    pub(super) fn learn_size(&mut self, finished: TaskId) {
        let (group, used) = (Group::of(self.workload, finished), self.true_use(finished));
        self.sizer.iter_mut().for_each(|sizer| sizer.learn(group, &used));
    }

    /// Sets the task's request by what has been learned so far; on a `machine`, only if it can start there with that.
    ///
    /// After outgrowing its memory it gets at least twice as much, and after a second time all that it asked for. After
    /// running out of time on fewer cores, it gets them all.
    #[inline]
    pub(super) fn resize(&mut self, task: TaskId, machine: Option<MachineId>) {
        if self.sizer.is_some() {
            self.take_advice(task, machine);
        }
    }

    #[inline(never)]
    fn take_advice(&mut self, task: TaskId, machine: Option<MachineId>) {
        let Some(sizer) = &self.sizer else { return };
        let (workload, own) = (self.workload, self.workload.shape(task));
        let mut shape = Shape { request: sizer.advice(workload, task), ..*own };
        let before = || self.records.earlier.get(&task).into_iter().flatten();
        if before().any(|earlier| earlier.reason == Reason::Squeezed) {
            shape.request[Resource::Cores] = own.request[Resource::Cores];
        }
        for (times, earlier) in before().filter(|earlier| earlier.reason == Reason::Outgrown).enumerate() {
            let floor = if times == 0 {
                2 * self.records.shape(workload, earlier.size).request[Resource::Memory]
            } else {
                u64::MAX
            };
            shape.request[Resource::Memory] =
                shape.request[Resource::Memory].max(floor).min(own.request[Resource::Memory]);
        }
        let demand = Demand::new(&shape, sizer.limited).within(self.demand(task).scope);
        if machine.is_some_and(|machine| !self.machines.can_start(machine, &demand.total)) {
            return;
        }
        let size = if shape == *own {
            workload.shape_index(task)
        } else {
            workload.shapes().len() + self.records.lowered.intern((shape, demand.scope)) as usize
        };
        self.demands.extend((size == self.demands.len()).then_some((demand, None)));
        self.records.size_of[task.index()] = size as u32;
    }
}
