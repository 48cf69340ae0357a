//! How long a task takes alone on a machine: its work over the speed, unless it states a time for the machine's type.

use crate::text::as_column;
use crate::{Cluster, MachineId, Placement, TaskId, Workload};

/// The true run times of one workload on one cluster.
#[derive(Clone, Debug)]
pub struct RunTimes {
    /// By machine: its position among the workload's types. Empty if no task states a time per type.
    type_of: Vec<Option<u32>>,
    /// One machine of each combination of type and description.
    samples: Vec<MachineId>,
}

/// The name of the row with a `count` that would make a machine of this name.
fn row_of(name: &str) -> Option<&str> {
    name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(row, _)| row)
}

impl RunTimes {
    /// A machine's type is its own name, or else the name of the row with a `count` that made it.
    pub fn new(workload: &Workload, cluster: &Cluster) -> Self {
        let types = workload.machine_types();
        if types.count() == 0 {
            return Self { type_of: Vec::new(), samples: Vec::new() };
        }
        let type_of = |machine| {
            let name = cluster.name(machine);
            [Some(name), row_of(name)]
                .into_iter()
                .flatten()
                .find_map(|name| types.find(name).or_else(|| types.find(&as_column(name))))
        };
        let type_of: Vec<_> = cluster.ids().map(type_of).collect();
        let mut samples: Vec<MachineId> = cluster.ids().collect();
        samples.sort_by_key(|&machine| (type_of[machine.index()], cluster.spec_index(machine)));
        samples.dedup_by_key(|machine| (type_of[machine.index()], cluster.spec_index(*machine)));
        Self { type_of, samples }
    }

    /// Whether any task states a time per type.
    #[inline]
    pub(crate) fn are_typed(&self) -> bool {
        !self.type_of.is_empty()
    }

    /// The position of the machine's type among the workload's.
    pub(crate) fn type_of(&self, machine: MachineId) -> Option<u32> {
        *self.type_of.get(machine.index())?
    }

    /// The types that no machine has.
    pub fn unmatched<'a>(&self, workload: &'a Workload) -> Vec<&'a str> {
        let used: Vec<_> = self.samples.iter().map(|machine| self.type_of[machine.index()]).collect();
        workload
            .machine_types()
            .iter()
            .zip(0..)
            .filter(|&(_, at)| !used.contains(&Some(at)))
            .map(|(name, _)| name)
            .collect()
    }

    /// The names of the machines that have no type, as they would stand in a column's name, without a row's number.
    pub fn untyped<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = String> + 'a {
        let untyped = cluster.ids().zip(&self.type_of).filter(|(_, kind)| kind.is_none());
        untyped.map(|(machine, _)| as_column(row_of(cluster.name(machine)).unwrap_or(cluster.name(machine))))
    }

    /// The task's time on the machine, where that does not follow from the speed: it is endless or a service, or states one for
    /// the machine's type.
    #[inline(always)]
    pub fn stated(&self, workload: &Workload, task: TaskId, machine: MachineId) -> Option<f64> {
        if workload.is_endless(task) || workload.is_service(task) {
            return Some(workload.work(task));
        }
        workload.run_time(task, (*self.type_of.get(machine.index())?)?)
    }

    /// Whether the task's time on every machine follows from the speed.
    #[inline]
    pub(crate) fn follows_speed(&self, workload: &Workload, task: TaskId) -> bool {
        !(self.are_typed() || workload.is_endless(task) || workload.is_service(task))
    }

    /// The task's seconds alone on a machine.
    #[inline(always)]
    pub fn on(&self, workload: &Workload, cluster: &Cluster, task: TaskId, machine: MachineId) -> f64 {
        self.stated(workload, task, machine).unwrap_or_else(|| workload.work(task) / cluster.spec(machine).speed)
    }

    /// The task's seconds alone on the slowest machine of a placement.
    #[inline(always)]
    pub fn across(&self, workload: &Workload, cluster: &Cluster, task: TaskId, placement: &Placement) -> f64 {
        match placement.single() {
            Some(machine) => self.on(workload, cluster, task, machine),
            None if self.follows_speed(workload, task) => workload.work(task) / cluster.pace(placement),
            None => placement.machines().map(|machine| self.on(workload, cluster, task, machine)).fold(0.0, f64::max),
        }
    }

    /// If the task's times do not follow from speeds: the shortest on any machine, and the least work that it amounts to.
    #[inline(always)]
    pub fn least(&self, workload: &Workload, cluster: &Cluster, task: TaskId) -> Option<(f64, f64)> {
        if workload.is_endless(task) || workload.is_service(task) {
            return Some((workload.work(task), 0.0));
        }
        let each = self
            .samples
            .iter()
            .map(|&machine| (self.on(workload, cluster, task, machine), cluster.spec(machine).speed));
        each.map(|(seconds, speed)| (seconds, seconds * speed)).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))
    }
}
