//! What became of every task in a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::history::{EarlierSegment, Failure, History};
use crate::lowered::Lowered;
use crate::tasks::{Stage, TaskState, Tasks};
use crate::{
    Amounts, Cluster, HostId, Lease, MachineId, Placement, PowerState, Reason, Residence, RunTimes, Shape, Sharing,
    State, TaskId, Timeline, Workload,
};

/// A stretch of time for which a task held one placement. Each attempt is one segment, and so is each run between preemptions. Times are on the run's clock.
#[derive(Clone, Debug)]
pub struct Segment<'a> {
    /// The task.
    pub task: TaskId,
    /// Where it ran.
    pub placement: &'a Placement,
    /// When it could first have started.
    pub ready: f64,
    /// From when it held its request: before its start, if it had to wait there for its data or a boot.
    pub placed: f64,
    /// When it started.
    pub start: f64,
    /// When it ended.
    pub finish: f64,
    /// Whether any of its machines was time-shared.
    pub time_shared: bool,
    /// Its request, which right-sizing may have lowered.
    pub shape: &'a Shape,
    /// Why it did not finish.
    pub failure: Option<&'a Reason>,
    /// The part of the task's work that it did, from 0 to 1. Not known of a real run that failed.
    pub work_done: Option<f64>,
    /// The part that it contributed to the finished task, which is what no later segment did again.
    pub work_kept: f64,
    lowered: Option<u32>,
}

impl Segment<'_> {
    /// Whether a policy ended it.
    pub fn is_preempted(&self) -> bool {
        matches!(self.failure, Some(Reason::Preempted | Reason::Abandoned(_)))
    }

    /// Whether it finished the task.
    pub fn is_finished(&self) -> bool {
        self.failure.is_none()
    }

    /// How much of the work that it did was kept, from 0 to 1.
    pub fn share_kept(&self) -> f64 {
        // What is kept is a difference of sums, and may be off in its last digits.
        let is_all = self.work_done.is_none_or(|done| done - self.work_kept < 1e-12);
        if self.work_kept == 0.0 {
            0.0
        } else {
            self.work_done.filter(|_| !is_all).map_or(1.0, |done| self.work_kept / done)
        }
    }

    /// The same segment, with its times counted from `origin`.
    #[must_use]
    pub fn since(self, origin: f64) -> Self {
        let [ready, placed, start, finish] =
            [self.ready, self.placed, self.start, self.finish].map(|time| time - origin);
        Self { ready, placed, start, finish, ..self }
    }
}

/// A part of a segment during which the task's use was constant.
#[derive(Clone, Copy, Debug)]
pub struct UseSpan {
    /// When it began.
    pub from: f64,
    /// When it ended.
    pub until: f64,
    /// The step of the task's use.
    pub step: usize,
    /// What the task used.
    pub used: Amounts,
}

/// A pod begins or ceases to count on a machine. It does from when it is sent there, and while it is suspended.
#[derive(Clone, Copy, Debug)]
pub struct Seating {
    /// When.
    pub time: f64,
    /// The pod.
    pub task: TaskId,
    /// The machine.
    pub machine: MachineId,
    /// Whether it begins to.
    pub arrives: bool,
}

/// A completed run, with its input.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) workload: Arc<Workload>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) timeline: Timeline,
    pub(crate) run_times: RunTimes,
    pub(crate) tasks: Tasks,
    pub(crate) lowered: Lowered,
    pub(crate) history: History,
    pub(crate) assumed_estimates: usize,
}

impl Outcome {
    /// The tasks.
    #[inline]
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The machines.
    #[inline]
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The tasks and the machines, to be shared.
    pub fn input(&self) -> (Arc<Workload>, Arc<Cluster>) {
        (Arc::clone(&self.workload), Arc::clone(&self.cluster))
    }

    /// The clock that the times here are on.
    #[inline]
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// How long tasks take on machines.
    #[inline]
    pub fn run_times(&self) -> &RunTimes {
        &self.run_times
    }

    /// How many tasks had no estimate, and were given their true work as one.
    pub fn assumed_estimates(&self) -> usize {
        self.assumed_estimates
    }

    /// When the last attempt ended, if there was any.
    pub fn last_end(&self) -> Option<f64> {
        self.history.last_end
    }

    /// When the task was submitted.
    #[inline]
    pub fn submit(&self, task: TaskId) -> f64 {
        self.timeline.submit(self.workload.submit(task))
    }

    /// How the task ended.
    #[inline]
    pub fn state(&self, task: TaskId) -> State {
        match self.tasks.stage(task) {
            Stage::Over(state) => state,
            stage => unreachable!("the ledger gives an outcome only when all tasks are over, not {stage:?}"),
        }
    }

    /// The tasks that did not finish, in file order, each with the reason.
    pub fn unfinished(&self) -> impl Iterator<Item = (TaskId, &Reason)> {
        self.history.failures.iter().map(|(&task, failure)| (task, &failure.reason))
    }

    /// Why the task did not finish.
    pub fn reason(&self, task: TaskId) -> Option<&Reason> {
        self.history.failures.get(&task).map(|failure| &failure.reason)
    }

    /// When a task that has run last ended.
    #[inline]
    pub fn finish(&self, task: TaskId) -> f64 {
        self.tasks.get(task).finish
    }

    /// Where and when the task last ran, if it did.
    #[inline(always)]
    pub fn last_segment(&self, task: TaskId) -> Option<Segment<'_>> {
        let state = self.tasks.get(task);
        let failure = if state.stage == Stage::Over(State::Finished) { None } else { self.history.failures.get(&task) };
        let left = if state.retried { (1.0 - self.history.progress(task).part).max(0.0) } else { 1.0 };
        let kept = if failure.is_none() { left } else { 0.0 };
        self.segment(task, state, self.tasks.placed(task), self.lowered.get(task), failure, kept)
    }

    #[inline(always)]
    fn segment<'a>(
        &'a self,
        task: TaskId,
        state: &TaskState,
        placed: f64,
        lowered: Option<u32>,
        failure: Option<&'a Failure>,
        work_kept: f64,
    ) -> Option<Segment<'a>> {
        Some(Segment {
            task,
            placement: self.tasks.placement_of(state)?,
            ready: self.tasks.ready(task, self.submit(task)),
            placed,
            start: state.start,
            finish: state.finish,
            time_shared: state.time_shared,
            shape: self.lowered.shape(&self.workload, task, lowered),
            failure: failure.map(|failure| &failure.reason),
            work_done: failure.map_or(Some(work_kept), |failure| failure.work_done),
            work_kept,
            lowered,
        })
    }

    #[inline]
    fn earlier(&self, task: TaskId) -> &[EarlierSegment] {
        if self.tasks.get(task).retried { self.history.earlier(task) } else { &[] }
    }

    /// By earlier segment: what it added to the least progress with which any later one began.
    fn work_kept(&self, task: TaskId) -> Vec<f64> {
        let mut lasting = if self.state(task) == State::Finished { 1.0 } else { 0.0 };
        let mut kept: Vec<f64> = self.earlier(task).iter().map(|earlier| earlier.after.part).collect();
        for at in (0..kept.len()).rev() {
            lasting = kept[at].min(lasting);
            kept[at] = (lasting - at.checked_sub(1).map_or(0.0, |before| kept[before])).max(0.0);
        }
        kept
    }

    /// The task's segments, from first to last. Each but the first was ready when the one before ended.
    #[inline]
    pub fn segments(&self, task: TaskId) -> impl Iterator<Item = Segment<'_>> {
        let earlier = self.earlier(task).iter().zip(self.work_kept(task)).filter_map(move |(earlier, kept)| {
            self.segment(task, &earlier.state, earlier.placed, earlier.lowered, Some(&earlier.failure), kept)
        });
        earlier.chain(self.last_segment(task)).scan(None, |last_end: &mut Option<f64>, segment| {
            Some(Segment { ready: last_end.replace(segment.finish).unwrap_or(segment.ready), ..segment })
        })
    }

    /// The task's rows in a schedule: each attempt, or else one without, and why it did not finish.
    pub fn rows(&self, task: TaskId) -> impl Iterator<Item = (Option<Segment<'_>>, Option<&Reason>)> {
        let never_ran = self.last_segment(task).is_none().then(|| (None, self.reason(task)));
        self.segments(task)
            .map(|attempt| (attempt.failure, attempt))
            .map(|(failure, attempt)| (Some(attempt), failure))
            .chain(never_ran)
    }

    /// Every segment, in file order.
    pub fn all_segments(&self) -> impl Iterator<Item = Segment<'_>> {
        self.workload.ids().flat_map(|task| self.segments(task))
    }

    /// The tasks that have more than one segment, in file order.
    pub fn retried(&self) -> impl Iterator<Item = TaskId> {
        let with_earlier = self.history.earlier.iter().filter(|(_, earlier)| !earlier.is_empty());
        BTreeSet::from_iter(with_earlier.map(|(&task, _)| task)).into_iter()
    }

    /// The seconds that the task was ready and not running, over all its attempts. `last` is its [`Self::last_segment`].
    #[inline]
    pub fn wait(&self, task: TaskId, last: &Segment<'_>) -> f64 {
        let lost =
            self.earlier(task).iter().fold(0.0, |sum, earlier| sum + (earlier.state.finish - earlier.state.start));
        (last.start - last.ready - lost).max(0.0)
    }

    /// Whether requests were lowered in this run.
    #[inline]
    pub fn is_right_sized(&self) -> bool {
        self.lowered.is_on
    }

    /// What the task used during a segment, as a mean over its work.
    #[inline(always)]
    pub fn used(&self, segment: &Segment<'_>) -> Amounts {
        let (task, mean) = (segment.task, self.workload.used(segment.task));
        self.lowered.use_under(&self.workload, task, segment.lowered, mean).0
    }

    /// What the task used when, from the start of a segment to its end.
    #[inline]
    pub fn uses(&self, segment: &Segment<'_>) -> impl Iterator<Item = UseSpan> + use<'_> {
        let Segment { task, start, finish, lowered, .. } = *segment;
        let reached = self.history.steps.get(task.index()).map_or(&[][..], Vec::as_slice);
        let (before, later) = reached.split_at(reached.partition_point(|&(time, _)| time <= start));
        let later = &later[..later.partition_point(|&(time, _)| time < finish)];
        let first = (start, before.last().map_or(0, |&(_, step)| step));
        let ends = later.iter().map(|&(time, _)| time).chain([finish]);
        std::iter::once(first).chain(later.iter().copied()).zip(ends).map(move |((from, step), until)| {
            let own = self.workload.used_in(task, step as usize);
            UseSpan {
                from,
                until,
                step: step as usize,
                used: self.lowered.use_under(&self.workload, task, lowered, own).0,
            }
        })
    }

    /// The leases in order of their beginnings, up to the last end.
    pub fn leases(&self) -> impl Iterator<Item = Lease> {
        let end = self.last_end().unwrap_or(f64::NEG_INFINITY);
        self.history
            .leases
            .iter()
            .filter(move |lease| lease.from <= end)
            .map(move |lease| Lease { until: lease.until.min(end), ..*lease })
    }

    /// The comings and goings of pods, in order.
    pub fn seatings(&self) -> &[Seating] {
        &self.history.seatings
    }

    /// The number of the card of a machine of which the task had a part in its `nth` segment, if that is known.
    pub fn card(&self, task: TaskId, nth: usize, machine: MachineId) -> Option<usize> {
        self.history.cards.get(&(task, nth, machine)).copied()
    }

    /// When data was asked for and when it was there, for each task that had no place on its machine until then.
    pub fn inbound(&self) -> &[(TaskId, [f64; 2])] {
        &self.history.inbound
    }

    /// The price of all data that was sent between sites.
    pub fn data_cost(&self) -> f64 {
        self.history.data_cost
    }

    /// Each change of a host's power state, in order of time. All hosts begin on.
    pub fn host_power_changes(&self) -> &[(f64, HostId, PowerState)] {
        &self.history.host_power
    }

    /// Each change of where a VM is, in order of time. VMs begin where the cluster has them.
    pub fn residences(&self) -> &[(f64, MachineId, Residence)] {
        &self.history.residences
    }

    /// Each migration that began: when, of which VM, from where and to where.
    pub fn migrations(&self) -> impl Iterator<Item = (f64, MachineId, HostId, HostId)> {
        self.residences().iter().filter_map(|&(time, vm, place)| Some((time, vm, place.host?, place.target?)))
    }

    /// Each change of a [physical](Cluster::physical) machine's level, in order of time. All begin at level 0.
    pub fn level_changes(&self) -> &[(f64, MachineId, usize)] {
        &self.history.levels
    }

    /// Each change of a machine's power state, in order of time. All machines begin on.
    pub fn power_changes(&self) -> &[(f64, MachineId, PowerState)] {
        &self.history.power
    }

    /// Each time that a machine went down (false) or came up (true), in order of time. All machines begin up.
    pub fn presence_changes(&self) -> &[(f64, MachineId, bool)] {
        &self.history.presence
    }

    /// How a machine was shared at the end of the instant `time`.
    pub fn sharing(&self, machine: MachineId, time: f64) -> Sharing {
        let switches = self.history.switches.get(&machine).map_or(&[][..], Vec::as_slice);
        let last = switches[..switches.partition_point(|&(at, _)| at <= time)].last();
        last.map_or(self.cluster.spec(machine).sharing, |&(_, sharing)| sharing)
    }

    /// The seconds that the work which a segment contributed would take alone on its placement.
    #[inline]
    pub fn useful(&self, segment: &Segment<'_>) -> f64 {
        segment.work_kept * self.alone(segment.task, segment.placement)
    }

    /// Whether the task has more than one segment.
    #[inline]
    pub fn was_interrupted(&self, task: TaskId) -> bool {
        !self.earlier(task).is_empty()
    }

    /// The seconds that the task would take alone on `placement`.
    #[inline]
    pub fn alone(&self, task: TaskId, placement: &Placement) -> f64 {
        self.run_times.across(&self.workload, &self.cluster, task, placement)
    }
}
