//! The outcome of a run that really took place.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ledger::limited;
use crate::records::{Earlier, Records, Stage};
use crate::{
    Cluster, Demand, MachineId, Outcome, Part, Placement, Reason, Resource, RunTimes, Scope, Shape, Sharing, State,
    TaskId, Timeline, Workload,
};

/// An attempt as it was recorded. Times are on the workload's clock.
#[derive(Clone, Debug)]
pub struct Stay {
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
}

impl Records {
    fn enter(&mut self, workload: &Workload, cluster: &Cluster, task: TaskId, stay: &Stay, origin: f64) -> usize {
        if let [(machine, _)] = stay.cores[..] {
            self.set_machine(task, machine);
        } else {
            let slice = Demand::new(&stay.shape, limited(cluster)).slice.get(Resource::Cores);
            let part = |&(machine, cores): &(_, f64)| Part { machine, slices: (cores / slice).round().max(1.0) as u32 };
            self.set_split(task, Placement::from_parts(stay.cores.iter().map(part).collect()));
        }
        let record = self.get_mut(task);
        (record.start, record.finish, record.time_shared) =
            (stay.start - origin, stay.finish - origin, stay.time_shared);
        self.last_end = Some(self.last_end.unwrap_or(0.0).max(stay.finish - origin));
        let sharing = if stay.time_shared { Sharing::Time } else { Sharing::Space };
        for &(machine, _) in stay.cores.iter().filter(|&&(machine, _)| cluster.spec(machine).switchable) {
            self.switches.entry(machine).or_default().push((stay.start - origin, sharing));
        }
        if stay.shape == *workload.shape(task) {
            return workload.shape_index(task);
        }
        workload.shapes().len() + self.lowered.intern((stay.shape, Scope::ANYWHERE)) as usize
    }
}

impl Outcome {
    /// The outcome in which each task had these `stays`, at most 255, and finished unless it has a reason.
    pub fn recorded(
        workload: Arc<Workload>,
        cluster: Arc<Cluster>,
        stays: impl Fn(TaskId) -> Vec<Stay>,
        reasons: BTreeMap<TaskId, Reason>,
    ) -> Self {
        let timeline = Timeline::new(&workload, 1.0);
        let mut records = Records::new(workload.count(), workload.edge_count() > 0);
        let mut sizes: Vec<u32> = workload.ids().map(|task| workload.shape_index(task) as u32).collect();
        for task in workload.ids() {
            let mut stays = stays(task).into_iter().peekable();
            while let Some(stay) = stays.next() {
                let size = records.enter(&workload, &cluster, task, &stay, timeline.absolute(0.0));
                sizes[task.index()] = size as u32;
                if stays.peek().is_some() {
                    let record = *records.get(task);
                    let earlier = Earlier { record, placed: record.start, size, reason: stay.failure };
                    records.earlier.entry(task).or_default().push(earlier);
                    records.get_mut(task).attempt += 1;
                }
            }
            records.get_mut(task).stage = Stage::Over(reasons.get(&task).map_or(State::Finished, Reason::state));
            for child in workload.children(task).iter().map(|edge| edge.task.index()) {
                records.released[child] = records.released[child].max(records.get(task).finish);
            }
        }
        for switches in records.switches.values_mut() {
            switches.sort_by(|a, b| a.0.total_cmp(&b.0));
            switches.dedup_by_key(|&mut (_, sharing)| sharing);
        }
        if !records.lowered.values.is_empty() {
            records.size_of = sizes;
        }
        records.reasons = reasons;
        let run_times = RunTimes::new(&workload, &cluster);
        Self { workload, cluster, timeline, run_times, records, assumed_estimates: 0 }
    }

    /// The tasks and the machines, to be shared.
    pub fn input(&self) -> (Arc<Workload>, Arc<Cluster>) {
        (Arc::clone(&self.workload), Arc::clone(&self.cluster))
    }
}
