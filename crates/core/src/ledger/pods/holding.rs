//! The pods that no machine takes for now, and when they are ready again.
//!
//! Pods with equal rules wait as one group, and so do those of a gang. When a group could go on, one of its pods is ready
//! again, and takes its turn in the policy's queue. Once that has left the queue, the group is looked at anew.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::steering::Reach;
use crate::ledger::Ledger;
use crate::pods::PodRules;
use crate::tasks::Stage;
use crate::{Event, MachineId, Reason, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Gang(String),
    /// The address of their rules.
    Class(usize),
}

impl Key {
    fn of(pod: &Arc<PodRules>) -> Self {
        pod.gang.as_ref().map_or(Self::Class(Arc::as_ptr(pod).addr()), |gang| Self::Gang(gang.name.clone()))
    }
}

#[derive(Clone, Debug, Default)]
struct Group {
    /// Never empty.
    tasks: BTreeSet<TaskId>,
    /// The one that is ready again.
    released: Option<TaskId>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Held {
    /// Each is looked at by itself, so their order makes no difference.
    groups: HashMap<Key, Group>,
    count: usize,
    /// Since the groups were last looked at: the pods that came or went, and the machines that may have more room.
    moved: Vec<Arc<PodRules>>,
    freed: Vec<MachineId>,
    has_other_news: bool,
}

impl Held {
    pub(super) fn note(&mut self, moved: Option<&Arc<PodRules>>, freed: Option<MachineId>) {
        if self.count > 0 {
            self.moved.extend(moved.cloned());
            self.freed.extend(freed);
        }
    }

    pub(super) fn look_at_all(&mut self) {
        self.has_other_news = true;
    }
}

impl Group {
    /// The pods to try for the group.
    fn sample(&self, key: &Key) -> Vec<TaskId> {
        self.tasks.iter().copied().take(if matches!(key, Key::Gang(_)) { usize::MAX } else { 1 }).collect()
    }
}

impl Ledger {
    /// The held pods of the task's gang, if it is in one.
    pub(super) fn held_mates(&self, task: TaskId) -> Option<Vec<TaskId>> {
        let key = Key::of(self.workload.pod(task).filter(|pod| pod.gang.is_some())?);
        Some(self.pods.as_ref()?.held.groups.get(&key).map(|group| group.sample(&key)).unwrap_or_default())
    }

    pub(super) fn hold_pod(&mut self, task: TaskId) {
        let (Some(pods), Some(pod)) = (&mut self.pods, self.workload.pod(task)) else { return };
        pods.held.groups.entry(Key::of(pod)).or_default().tasks.insert(task);
        pods.held.count += 1;
        self.tasks.set_stage(task, Stage::Held);
        self.events.push_back(Event::Held(task));
        self.pending.is_unsettled = true;
    }

    /// The task is held no longer, if it was.
    pub(in crate::ledger) fn unhold_pod(&mut self, task: TaskId) {
        let (Some(pods), Some(pod)) = (&mut self.pods, self.workload.pod(task)) else { return };
        let key = Key::of(pod);
        if let Some(group) = pods.held.groups.get_mut(&key) {
            pods.held.count -= usize::from(group.tasks.remove(&task));
            if group.tasks.is_empty() {
                pods.held.groups.remove(&key);
            }
        }
        self.pending.is_unsettled = true;
    }

    /// A pod that was recorded on a node has been sent there for the first time, or never will be.
    pub(in crate::ledger) fn note_recorded(&mut self, task: TaskId) {
        if let Some(pods) = &mut self.pods
            && pods.recorded_to_come.remove(&task)
            && pods.recorded_to_come.is_empty()
        {
            pods.held.look_at_all();
        }
    }

    /// Has one pod announced of each group that can go on. Returns whether there is any.
    #[inline(never)]
    pub(in crate::ledger) fn release_pods(&mut self) -> bool {
        let Some(pods) = self.pods.as_ref().filter(|pods| pods.held.count > 0) else { return false };
        let Held { groups, moved, freed, has_other_news, .. } = &pods.held;
        let may_go = |key: &Key, task: TaskId| {
            let (Key::Class(_), Some(pod)) = (key, self.workload.pod(task)) else {
                return !moved.is_empty() || !freed.is_empty();
            };
            let has_room = |&machine: &MachineId| {
                self.is_coming(machine) || self.machines.can_start(machine, &self.demand(task).total)
            };
            moved.iter().any(|other| pod.depends_on(other))
                || freed.iter().any(has_room) && {
                    let survey = pods.occupancy.survey(pod);
                    freed.iter().any(|&machine| survey.takes(machine))
                }
        };
        let is_due = |&(key, group): &(&Key, &Group)| match group.released {
            Some(task) => self.tasks.stage(task) != Stage::Ready,
            None => *has_other_news || group.tasks.first().is_some_and(|&task| may_go(key, task)),
        };
        let due = Vec::from_iter(groups.iter().filter(is_due).map(|(key, group)| (key.clone(), group.sample(key))));
        let mut any = false;
        for (key, mut tasks) in due {
            let released = self.lay_out(&mut tasks, None, Reach::Now).first().map(|&(task, _)| task);
            let group = self.pods.as_mut().and_then(|pods| pods.held.groups.get_mut(&key));
            group.into_iter().for_each(|group| group.released = released);
            released.inspect(|&task| self.unhold_pod(task));
            self.pending.newly_ready.extend(released);
            any |= released.is_some();
        }
        if let Some(held) = self.pods.as_mut().map(|pods| &mut pods.held) {
            (held.moved, held.freed, held.has_other_news) = Default::default();
        }
        if !any && self.is_stuck() {
            self.drop_held_pods();
        }
        any
    }

    /// Whether only held pods are left, and no machine that returns would take any.
    fn is_stuck(&mut self) -> bool {
        let Some(pods) = self.pods.as_ref().filter(|pods| pods.held.count == self.counts.open && !self.rules.grows)
        else {
            return false;
        };
        let samples = Vec::from_iter(pods.held.groups.iter().map(|(key, group)| group.sample(key)));
        samples.into_iter().all(|mut tasks| self.lay_out(&mut tasks, None, Reach::Ever).is_empty())
    }

    pub(super) fn drop_held_pods(&mut self) {
        let Some(pods) = &self.pods else { return };
        let mut all = Vec::new();
        for group in pods.held.groups.values() {
            let Some(pod) = group.tasks.first().and_then(|&task| self.workload.pod(task)) else { continue };
            let why = match pod.gang.as_ref().map(|gang| pods.missing_of(gang)) {
                Some(missing @ 2..) if missing > group.tasks.len() => {
                    format!("its gang needs {missing} pods, and has {}", group.tasks.len())
                }
                Some(missing @ 2..) => format!("its gang needs {missing} pods at once, and the nodes take fewer"),
                _ => pods.occupancy.survey(pod).why_not(),
            };
            all.extend(group.tasks.iter().map(|&task| (task, why.clone())));
        }
        all.sort_unstable();
        all.into_iter().for_each(|(task, why)| self.drop_task(task, Reason::NoNode(why)));
    }

    /// Why the task's rules as a pod keep it waiting, if it is held and they do.
    pub(crate) fn pod_held_for(&self, task: TaskId) -> Option<String> {
        let (pods, pod) = (self.pods.as_ref()?, self.workload.pod(task)?);
        let group = pods.held.groups.get(&Key::of(pod)).filter(|group| group.tasks.contains(&task))?;
        Some(if !pods.recorded_to_come.is_empty() {
            "the pods that had a node went first".to_owned()
        } else if group.released.is_some() {
            return None;
        } else if pod.gang.as_ref().is_some_and(|gang| pods.missing_of(gang) > 1) {
            "too few pods of its gang could start together".to_owned()
        } else {
            let words = Vec::from_iter(pods.occupancy.survey(pod).obstacles().into_iter().map(|(_, words)| words));
            format!("there were only nodes {}", words.join(", or "))
        })
    }
}
