//! Finds the machine for a pod, or for the pods of a gang, that is nearest to a policy's wish.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Pods;
use crate::index::sortable;
use crate::ledger::Ledger;
use crate::ledger::decisions::Checked;
use crate::pods::Survey;
use crate::tasks::Stage;
use crate::{Amounts, Event, MachineId, Members, PowerState, TaskId};

/// Of the machines that allow a pod and have room for it: those that its rules permit, and that it likes best.
pub struct Suiting<'a>(Known<'a>);

enum Known<'a> {
    Listed(Members),
    /// Each machine can be judged alone.
    Each(Box<Survey<'a>>),
}

impl Suiting<'_> {
    /// Whether such a machine is among them.
    pub fn has(&self, machine: MachineId) -> bool {
        match &self.0 {
            Known::Listed(members) => members.contains(machine),
            Known::Each(survey) => survey.in_way(machine).is_none(),
        }
    }
}

/// Which machines may be counted on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Those that are up, or else can be rented.
    Now,
    /// Also those that are down and may return.
    Ever,
}

impl Ledger {
    /// `None` if the task is no pod.
    #[inline]
    pub(crate) fn suiting(&self, task: TaskId) -> Option<Suiting<'_>> {
        self.pods.as_ref().and_then(|pods| self.suiting_pod(pods, task))
    }

    #[inline(never)]
    fn suiting_pod<'a>(&'a self, pods: &'a Pods, task: TaskId) -> Option<Suiting<'a>> {
        let (pod, demand) = (self.workload.pod(task)?, *self.demand(task));
        let (class, mut last) = (Arc::as_ptr(pod).addr(), pods.last_suiting.borrow_mut());
        if let Some((.., members)) = last.as_ref().filter(|last| (last.0, last.1) == (class, demand)) {
            return Some(Suiting(Known::Listed(members.clone())));
        }
        let survey = pods.occupancy.survey(pod);
        if !survey.looks_around() && !survey.has_preferences() {
            return Some(Suiting(Known::Each(Box::new(survey))));
        }
        let (takers, mut chosen) =
            (self.takers(task, &survey, &BTreeMap::new()).collect(), vec![false; self.cluster.count()]);
        survey.preferred(takers).into_iter().for_each(|machine| chosen[machine.index()] = true);
        let members = Members::of(chosen.into_iter());
        *last = Some((class, demand, members.clone()));
        Some(Suiting(Known::Listed(members)))
    }

    /// The machines on which the pod can start now, beside what has been `laid` out on them.
    fn takers(
        &self,
        task: TaskId,
        survey: &Survey<'_>,
        laid: &BTreeMap<MachineId, Amounts>,
    ) -> impl Iterator<Item = MachineId> {
        let demand = self.demand(task);
        self.cluster.ids().filter(move |&machine| {
            let request = laid.get(&machine).map_or(demand.total, |laid| laid.zip(&demand.total, u64::saturating_add));
            self.machines.can_start(machine, &request)
                && self.machines.scopes.allows(demand.scope, machine)
                && survey.in_way(machine).is_none()
        })
    }

    /// Whether the machine is not up, and is rented or can be.
    pub(super) fn is_coming(&self, machine: MachineId) -> bool {
        let state = self.machines.state(machine);
        let boots =
            || state.power == PowerState::Booting && self.lease(machine).is_some_and(|it| it.eviction.is_none());
        !state.up && (self.bar_to_renting(machine).is_none() || boots())
    }

    /// The wish if it will do, and otherwise the next machine in file order that suits the pod. If none is up, it is the
    /// cheapest for rent, since an autoscaler knows nothing of a pod that is held.
    fn pick(
        &self,
        (task, survey): (TaskId, &Survey<'_>),
        (wish, reach): (MachineId, Reach),
        seated: &[Amounts],
        laid: &BTreeMap<MachineId, Amounts>,
    ) -> Option<MachineId> {
        let demand = self.demand(task);
        let will_take = |&machine: &MachineId| {
            let room = || self.machines.capacity_when_up(machine).less(&seated[machine.index()]);
            (self.is_coming(machine) || reach == Reach::Ever && !self.machines.state(machine).up)
                && self.machines.scopes.allows(demand.scope, machine)
                && room().less(laid.get(&machine).unwrap_or(&Amounts::ZERO)).covers(&demand.total)
                && survey.in_way(machine).is_none()
        };
        let price = |&machine: &MachineId| {
            let is_new = self.lease(machine).is_none() && !laid.contains_key(&machine);
            (is_new, self.cluster.spec(machine).power.price_per_hour.map(sortable))
        };
        let best = survey.preferred(self.takers(task, survey, laid).collect());
        Some(wish)
            .filter(will_take)
            .or(best.iter().find(|&&machine| machine >= wish).or(best.first()).copied())
            .or_else(|| self.cluster.ids().filter(will_take).min_by_key(price))
    }

    /// Where as many of these pods as can would go together, in the order in which to send them. Nowhere if those are too few
    /// for their gang. A `wish` never keeps them from finding the places that they would without it.
    pub(super) fn lay_out(
        &mut self,
        tasks: &mut [TaskId],
        wish: Option<MachineId>,
        reach: Reach,
    ) -> Vec<(TaskId, MachineId)> {
        let Some(mut pods) = self.pods.take() else { return Vec::new() };
        tasks.sort_by_key(|&task| (Reverse(self.workload.pod(task).map(|pod| pod.size())), task));
        let rules = Vec::from_iter(tasks.iter().filter_map(|&task| self.workload.pod(task)));
        let needed = rules.first().and_then(|pod| pod.gang.as_ref()).map_or(0, |gang| pods.missing_of(gang)).max(1);
        let is_possible = tasks.len() >= needed && pods.recorded_to_come.is_empty();
        let wishes = wish.into_iter().chain((wish.is_none() || tasks.len() > 1).then_some(MachineId::from_index(0)));
        let mut layouts = wishes.take_while(|_| is_possible).map(|wish| {
            pods.occupancy.lay_out(&rules, &|at, survey, places| {
                let mut laid = BTreeMap::<_, Amounts>::new();
                places
                    .iter()
                    .for_each(|&(at, machine)| *laid.entry(machine).or_default() += self.demand(tasks[at]).total);
                self.pick((tasks[at], survey), (wish, reach), &pods.seated, &laid)
            })
        });
        let places = layouts.find(|places| places.len() >= needed).unwrap_or_default();
        self.pods = Some(pods);
        places.into_iter().map(|(at, machine)| (tasks[at], machine)).collect()
    }

    /// Carries out a policy's wish to have a pod on a machine.
    #[inline(never)]
    pub(in crate::ledger) fn steer(&mut self, task: TaskId, wish: MachineId) -> Checked {
        self.check_ready(task)?;
        self.check_machine(wish)?;
        if self.workload.is_recorded(task) {
            return self.send(task, wish, true).map(|()| self.note_recorded(task));
        }
        let (mates, demand) = (self.held_mates(task), self.demand(task));
        let suits = mates.is_none()
            && self.pods.as_ref().is_some_and(|pods| pods.recorded_to_come.is_empty())
            && self.machines.scopes.allows(demand.scope, wish)
            && self.machines.can_start(wish, &demand.total)
            && self.suiting(task).is_some_and(|suiting| suiting.has(wish));
        let places = if suits {
            vec![(task, wish)]
        } else {
            let mut all = mates.unwrap_or_default();
            all.push(task);
            self.lay_out(&mut all, Some(wish), Reach::Now)
        };
        if places.iter().all(|place| place.0 != task) {
            self.hold_pod(task);
        }
        for (each, machine) in places {
            self.unhold_pod(each);
            self.tasks.set_stage(each, Stage::Ready);
            self.send(each, machine, true)?;
            // The policy and the autoscaler have to hear that it no longer waits for them.
            if each == task && machine != wish && !self.tasks.stage(task).holds_room() {
                self.events.push_back(Event::Held(task));
            }
        }
        Ok(())
    }
}
