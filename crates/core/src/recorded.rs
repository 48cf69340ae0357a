//! The outcome of a run that really took place.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::history::{EarlierSegment, History};
use crate::lowered::Lowered;
use crate::tasks::{Stage, Tasks};
use crate::{
    Cluster, Demand, MachineId, Outcome, Part, Placement, Progress, Reason, Resource, RunTimes, Scope, Shape, Sharing,
    State, TaskId, Timeline, Workload,
};

/// An attempt as it was recorded. Times are on the workload's clock.
#[derive(Clone, Debug)]
pub struct RecordedSegment {
    /// Its machines, each with the cores that it held there. Never empty.
    pub cores: Vec<(MachineId, f64)>,
    /// When it started.
    pub start: f64,
    /// When it ended.
    pub finish: f64,
    /// Whether its machines were time-shared.
    pub time_shared: bool,
    /// What it held.
    pub shape: Shape,
    /// Why it did not finish, if another attempt follows it.
    pub failure: Reason,
    /// The part of the task's work with which that attempt begins.
    pub progress: f64,
}

impl Outcome {
    /// The outcome in which each task had these `segments`, and finished unless it has a reason.
    pub fn recorded(
        workload: Arc<Workload>,
        cluster: Arc<Cluster>,
        segments: impl Fn(TaskId) -> Vec<RecordedSegment>,
        reasons: BTreeMap<TaskId, Reason>,
    ) -> Self {
        let cluster = Cluster::for_workload(&cluster, &workload);
        let mut outcome = Self {
            timeline: Timeline::new(&workload, 1.0),
            run_times: RunTimes::new(&workload, &cluster),
            tasks: Tasks::new(&workload, &cluster),
            lowered: Lowered::default(),
            history: History::default(),
            assumed_estimates: 0,
            workload: Arc::clone(&workload),
            cluster,
        };
        for task in workload.ids() {
            let mut segments = segments(task).into_iter().peekable();
            while let Some(segment) = segments.next() {
                outcome.enter(task, &segment);
                if segments.peek().is_some() {
                    let (state, lowered) = (*outcome.tasks.get(task), outcome.lowered.get(task));
                    let (failure, after) =
                        (segment.failure.into(), Progress { part: segment.progress, ..Progress::default() });
                    let earlier = EarlierSegment { state, placed: state.start, lowered, failure, after };
                    outcome.history.earlier.entry(task).or_default().push(earlier);
                    outcome.tasks.get_mut(task).retried = true;
                }
            }
            let tasks = &mut outcome.tasks;
            tasks.set_stage(task, Stage::Over(reasons.get(&task).map_or(State::Finished, Reason::state)));
            for child in workload.children(task).iter().map(|edge| edge.task.index()) {
                tasks.released[child] = tasks.released[child].max(tasks.get(task).finish);
            }
        }
        for switches in outcome.history.switches.values_mut() {
            switches.sort_by(|a, b| a.0.total_cmp(&b.0));
            switches.dedup_by_key(|&mut (_, sharing)| sharing);
        }
        outcome.history.failures = reasons.into_iter().map(|(task, reason)| (task, reason.into())).collect();
        outcome
    }

    /// Makes `segment` the task's last so far.
    fn enter(&mut self, task: TaskId, segment: &RecordedSegment) {
        if let [(machine, _)] = segment.cores[..] {
            self.tasks.set_machine(task, machine);
        } else {
            let slice = Demand::new(&segment.shape, self.cluster.limited()).slice.get(Resource::Cores);
            let part = |&(machine, cores): &(_, f64)| Part { machine, slices: (cores / slice).round().max(1.0) as u32 };
            self.tasks.set_split(task, Placement::from_parts(segment.cores.iter().map(part).collect()));
        }
        let [start, finish] = [segment.start, segment.finish].map(|time| time - self.timeline.absolute(0.0));
        let state = self.tasks.get_mut(task);
        (state.start, state.finish, state.time_shared) = (start, finish, segment.time_shared);
        self.history.last_end = Some(self.history.last_end.unwrap_or(0.0).max(finish));
        let sharing = if segment.time_shared { Sharing::Time } else { Sharing::Space };
        for &(machine, _) in segment.cores.iter().filter(|&&(machine, _)| self.cluster.spec(machine).switchable) {
            self.history.switches.entry(machine).or_default().push((start, sharing));
        }
        let is_lowered = segment.shape != *self.workload.shape(task);
        let position = is_lowered.then(|| self.lowered.intern(segment.shape, Scope::ANYWHERE));
        self.lowered.set(task, position);
        self.lowered.is_on |= is_lowered;
    }
}
