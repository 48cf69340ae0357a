//! Holds every policy to the [rules of pods](crate::pods), without its having to know them.
//!
//! Nodes have no queues, and a policy's choice for a pod is a wish. If that machine does not take the pod now, or the pod
//! prefers others, it goes to the next one that suits it (`steering`). If there is none, it is held until there is
//! (`holding`). The pods of a gang are held until enough of them can go together.

mod holding;
mod steering;

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
pub use steering::Suiting;

use self::holding::Held;
use super::{Ledger, Rules};
use crate::pods::{CPU, Gang, MEMORY, Occupancy, PodRules};
use crate::{Amounts, Cluster, Demand, MachineId, Members, Preemption, Seating, TaskId, Workload};

/// Ticks added to the cores of each machine where tasks are pods, far below the thousandth of a core in which those
/// count. Every task takes at least one, and a pod that asks for no CPU must still fit a node that has none left.
pub(super) const SPARE_TICKS: u64 = 10_000;

#[derive(Clone, Debug)]
pub(crate) struct Pods {
    occupancy: Occupancy,
    /// A pod counts on its machine from when it is sent there, and while it is suspended.
    seats: HashMap<TaskId, MachineId>,
    /// By machine: the requests of those.
    seated: Vec<Amounts>,
    held: Held,
    /// How many pods of each gang have succeeded.
    succeeded: HashMap<String, u32>,
    /// The pods that were recorded on a node, and are not there yet. The others wait for them.
    recorded_to_come: HashSet<TaskId>,
    /// The machines that suit the pods of one class and demand, until anything changes.
    last_suiting: RefCell<Option<(usize, Demand, Members)>>,
}

impl Pods {
    /// `None` if no task is a pod, or will be.
    pub(super) fn new(workload: &Workload, cluster: &Arc<Cluster>, rules: &Rules) -> Option<Box<Self>> {
        // A lowered or suspended pod holds less than it states.
        let holds_less = rules.right_size.is_some() || rules.interruptions.preemption == Preemption::Suspend;
        let left_out: &[&str] = if holds_less { &[CPU, MEMORY] } else { &[] };
        (workload.has_pods() || rules.grows).then(|| {
            Box::new(Self {
                occupancy: Occupancy::new(cluster, left_out, !rules.packs_replicas),
                seats: HashMap::default(),
                seated: vec![Amounts::ZERO; cluster.count()],
                held: Held::default(),
                succeeded: HashMap::default(),
                recorded_to_come: workload.ids().filter(|&task| workload.is_recorded(task)).collect(),
                last_suiting: RefCell::default(),
            })
        })
    }

    fn change(&mut self, pod: &Arc<PodRules>, machine: MachineId, arrives: bool) {
        if arrives {
            self.occupancy.add(pod, machine)
        } else {
            self.occupancy.remove(pod, machine)
        }
        self.held.note(Some(pod), (!arrives).then_some(machine));
        self.last_suiting.take();
    }

    fn missing_of(&self, gang: &Gang) -> usize {
        let succeeded = self.succeeded.get(&gang.name).copied().unwrap_or(0);
        gang.least.saturating_sub(self.occupancy.placed_of(&gang.name) + succeeded) as usize
    }
}

impl Ledger {
    /// The pods on the machines, if tasks are pods.
    pub fn occupancy(&self) -> Option<&Occupancy> {
        self.pods.as_ref().map(|pods| &pods.occupancy)
    }

    /// The same, to try something out on. It must be left as it was.
    pub fn occupancy_mut(&mut self) -> Option<&mut Occupancy> {
        self.pods.as_mut().map(|pods| &mut pods.occupancy)
    }

    /// How many more pods of the gang have to get a node together.
    pub fn missing_of(&self, gang: &Gang) -> usize {
        self.pods.as_ref().map_or(0, |pods| pods.missing_of(gang))
    }

    /// Counts a task that is being sent to a machine, if it is a pod.
    #[inline(never)]
    pub(super) fn seat(&mut self, task: TaskId, machine: MachineId) {
        let (Some(pods), Some(pod)) = (&mut self.pods, self.workload.pod(task)) else { return };
        pods.seats.insert(task, machine);
        pods.seated[machine.index()] = pods.seated[machine.index()].zip(&pod.request, u64::saturating_add);
        pods.change(pod, machine, true);
        self.history.seatings.push(Seating { time: self.now, task, machine, arrives: true });
        self.pending.is_unsettled = true;
    }

    /// Undoes that, unless the task is suspended.
    #[inline(never)]
    pub(super) fn unseat(&mut self, task: TaskId) {
        let is_suspended = self.is_suspended(task);
        let (Some(pods), Some(pod)) = (self.pods.as_mut().filter(|_| !is_suspended), self.workload.pod(task)) else {
            return;
        };
        let Some(machine) = pods.seats.remove(&task) else { return };
        pods.seated[machine.index()] = pods.seated[machine.index()].less(&pod.request);
        pods.change(pod, machine, false);
        self.history.seatings.push(Seating { time: self.now, task, machine, arrives: false });
        self.pending.is_unsettled = true;
    }

    pub(super) fn change_foreign_pod(&mut self, pod: &Arc<PodRules>, machine: MachineId, arrives: bool) {
        self.pods.iter_mut().for_each(|pods| pods.change(pod, machine, arrives));
    }

    /// The machine has come up, gone down, or can be rented again.
    pub(super) fn note_for_pods(&mut self, machine: MachineId) {
        if let Some(pods) = &mut self.pods {
            pods.held.note(None, Some(machine));
            pods.last_suiting.take();
        }
    }

    /// A task is about to finish. If it is endless, that is the end of the replay.
    #[inline(never)]
    pub(super) fn finish_pod(&mut self, task: TaskId) {
        if self.workload.is_endless(task) {
            self.drop_held_pods();
        }
        let gang = self.workload.pod(task).and_then(|pod| pod.gang.as_ref()).filter(|_| !self.rules.grows);
        if let (Some(pods), Some(gang)) = (&mut self.pods, gang) {
            *pods.succeeded.entry(gang.name.clone()).or_default() += 1;
        }
    }

    pub(super) fn set_succeeded(&mut self, gang: String, count: u32) {
        if let Some(pods) = &mut self.pods {
            pods.succeeded.insert(gang, count);
            pods.held.look_at_all();
        }
    }
}
