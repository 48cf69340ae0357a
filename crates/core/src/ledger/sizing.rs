//! Right-sizing: lowers requests to what finished tasks of the same kind used.

use std::collections::BTreeMap;

use super::Ledger;
use crate::{Amounts, MachineId, Reason, Resource, Shape, Span, TaskId, Workload};

/// A request is the largest use seen, times this.
const HEADROOM: f64 = 1.1;

/// A few finished tasks say little about the next. So after `n` of them, a request gets another `1 / n` of the largest
/// use. Too little memory kills a task, so memory also gets this many MiB over `√n`.
const EARLY_MIB: f64 = 64.0;

/// The resources whose requests are lowered.
const SIZED: [Resource; 2] = [Resource::Cores, Resource::Memory];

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
        let request = SIZED.map(|resource| request[resource]);
        match kind {
            Some(kind) => (Self::Kind(kind), [1.0; 2]),
            None => (Self::Class(request.map(u64::checked_ilog2)), request.map(|ticks| ticks.max(1) as f64)),
        }
    }
}

/// The cores and the MiB of which a lowered request is a multiple.
#[derive(Clone, Copy, Debug)]
pub struct RightSizing([f64; 2]);

impl RightSizing {
    /// For a simulation: a hundredth of a core, and 1 MiB.
    pub const SIMULATED: Self = Self([0.01, 1.0]);

    /// For a real run, where samples of less than 16 MiB mean little, and the engine may grant only `whole_cores`.
    pub fn real(whole_cores: bool) -> Self {
        Self([if whole_cores { 1.0 } else { Self::SIMULATED.0[0] }, 16.0])
    }
}

#[derive(Clone, Debug)]
pub(super) struct Sizer {
    steps: [f64; 2],
    /// The largest use of cores and of memory in each group, and how many of its tasks have finished.
    peaks: BTreeMap<Group, ([f64; 2], f64)>,
}

impl Sizer {
    pub(super) fn new(RightSizing(steps): RightSizing, workload: &Workload) -> Self {
        let mut sizer = Self { steps, peaks: BTreeMap::new() };
        for past in workload.past_tasks() {
            let kind = workload.kinds().symbols().find(&past.kind).map(|kind| kind as usize);
            if kind.is_some() || past.kind.is_empty() {
                sizer.learn(Group::by(kind, &past.request), &past.used);
            }
        }
        sizer
    }

    fn learn(&mut self, (group, scale): (Group, [f64; 2]), used: &Amounts) {
        let (peaks, count) = self.peaks.entry(group).or_default();
        *peaks = std::array::from_fn(|i| peaks[i].max(used[SIZED[i]] as f64 / scale[i]));
        *count += 1.0;
    }

    fn advice(&self, workload: &Workload, task: TaskId) -> Amounts {
        let ((group, scale), shape) = (Group::of(workload, task), workload.shape(task));
        let mut request = shape.request;
        let Some(&([cores, memory], count)) = self.peaks.get(&group) else { return request };
        let early = Amounts::ticks(Resource::Memory, EARLY_MIB / count.sqrt()) as f64;
        let margin = HEADROOM + 1.0 / count;
        let wanted = [cores * scale[0] * margin, memory * scale[1] * margin + early];
        // Fewer cores would change how a spanning task is cut.
        for at in usize::from(shape.span != Span::One)..SIZED.len() {
            let (resource, ticks) = (SIZED[at], wanted[at]);
            let step = Amounts::ticks(resource, self.steps[at]);
            request[resource] =
                ((ticks / step as f64).ceil() as u64).max(1).saturating_mul(step).min(request[resource]);
        }
        request
    }
}

impl Ledger {
    #[inline(never)]
    pub(super) fn learn_size(&mut self, finished: TaskId) {
        let (group, used) = (Group::of(&self.workload, finished), self.true_use(finished));
        self.requests.sizer.iter_mut().for_each(|sizer| sizer.learn(group, &used));
    }

    /// Sets the task's request by what has been learned so far; on a `machine`, only if it can start there with that.
    ///
    /// After outgrowing its memory it gets at least twice as much, and after a second time all that it asked for. After
    /// running out of time on fewer cores, it gets them all.
    #[inline]
    pub(super) fn resize(&mut self, task: TaskId, machine: Option<MachineId>) {
        if self.requests.sizer.is_some() {
            self.take_advice(task, machine);
        }
    }

    #[inline(never)]
    fn take_advice(&mut self, task: TaskId, machine: Option<MachineId>) {
        // A preempted task comes back as large as it was.
        let was_preempted = self.history.earlier(task).last().is_some_and(|it| it.failure.reason == Reason::Preempted);
        let Some(sizer) = self.requests.sizer.as_ref().filter(|_| !was_preempted) else { return };
        let own = self.workload.shape(task);
        let mut shape = Shape { request: sizer.advice(&self.workload, task), ..*own };
        let failed = |reason: Reason| self.history.earlier(task).iter().filter(move |it| it.failure.reason == reason);
        if failed(Reason::Squeezed).next().is_some() {
            shape.request[Resource::Cores] = own.request[Resource::Cores];
        }
        for (times, earlier) in failed(Reason::Outgrown).enumerate() {
            let given = self.requests.lowered.shape(&self.workload, task, earlier.lowered).request[Resource::Memory];
            let floor = if times == 0 { 2 * given } else { u64::MAX };
            shape.request[Resource::Memory] =
                shape.request[Resource::Memory].max(floor).min(own.request[Resource::Memory]);
        }
        let demand = self.requests.demand_of(&shape, self.demand(task).scope);
        if machine.is_none_or(|machine| self.machines.can_start(machine, &demand.total)) {
            self.requests.lower(task, (shape != *own).then_some((shape, demand)));
        }
    }
}
