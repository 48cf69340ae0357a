//! How long a task takes alone on a machine: its work over the speed, unless it states a time for the machine's type.

use crate::{Cluster, MachineId, Placement, TaskId, Workload};

/// The true run times of one workload on one cluster.
#[derive(Clone, Debug)]
pub struct RunTimes {
    /// By machine: its position among the workload's types. Empty if no task states a time per type.
    type_of: Vec<Option<u32>>,
    /// One machine of each combination of type and description.
    samples: Vec<MachineId>,
}

/// Column names are in lower case, with `_` between words.
fn as_column(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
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
            let row = name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(row, _)| row);
            [Some(name), row]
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

    /// The time that the task states for the machine's type.
    #[inline]
    pub fn stated(&self, workload: &Workload, task: TaskId, machine: MachineId) -> Option<f64> {
        workload.run_time(task, (*self.type_of.get(machine.index())?)?)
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
            None => placement.machines().map(|machine| self.on(workload, cluster, task, machine)).fold(0.0, f64::max),
        }
    }

    /// If times are typed: the task's shortest time on any machine, and the least work that it amounts to on any.
    #[inline]
    pub fn least(&self, workload: &Workload, cluster: &Cluster, task: TaskId) -> Option<(f64, f64)> {
        let each = self
            .samples
            .iter()
            .map(|&machine| (self.on(workload, cluster, task, machine), cluster.spec(machine).speed));
        each.map(|(seconds, speed)| (seconds, seconds * speed)).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))
    }
}
