//! Chooses whom to evict, as kube-scheduler does: on each node all pods of lower priority are taken off, and as many as
//! possible put back, the most important first.
//!
//! A gang that would be left with too few pods is evicted whole, and only if all of it has a lower priority.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::pods::{Obstacle, PodRules, Presence};
use loadloom_core::{MachineId, Time};
use loadloom_formats::kubernetes::Budget;

use super::{PodState, Scheduler, Stage};
use crate::nodes::Name;
use crate::session::Session;

/// The search ends at this many nodes that would do, or at a tenth of all if that is more, unless all break a budget.
const ENOUGH_NODES: usize = 100;

/// Less is better: the victims that break a disruption budget, the highest priority among all, the sum of their
/// priorities from the lowest there is, and the earliest start among the highest, which should be late.
type Cost = (usize, Option<i32>, u64, Reverse<Option<Time>>);

/// Some pods that wait together, looking for nodes.
pub(super) struct Search<'a> {
    scheduler: &'a Scheduler,
    session: &'a mut Session,
    pods: &'a [Name],
    /// The lowest among them.
    priority: i32,
    budgets: Vec<Budget<'a>>,
    /// The pods that are off their nodes for those that have found one so far.
    gone: BTreeSet<Name>,
}

impl<'a> Search<'a> {
    pub(super) fn new(scheduler: &'a Scheduler, session: &'a mut Session, pods: &'a [Name]) -> Self {
        let priority = pods.iter().map(|uid| scheduler.pods[uid].pod.priority).min().unwrap_or(i32::MIN);
        Self { scheduler, session, pods, priority, budgets: scheduler.catalog.budgets(), gone: BTreeSet::new() }
    }

    fn state(&self, uid: &Name) -> &'a PodState {
        &self.scheduler.pods[uid]
    }

    /// Counts pods on their nodes, or takes them off.
    fn seat<'n>(&mut self, pods: impl IntoIterator<Item = &'n Name>, is_there: bool) {
        for state in pods.into_iter().map(|uid| &self.scheduler.pods[uid]) {
            match state.node.as_ref().and_then(|node| self.session.machine(node)) {
                Some(machine) if is_there => self.session.occupancy().add(&state.rules, machine),
                Some(machine) => self.session.occupancy().remove(&state.rules, machine),
                None => {}
            }
        }
    }

    /// As many pods as are needed, each with its node and its victims; `None` if there is no room to be made for so many.
    pub(super) fn plan(mut self) -> Option<Vec<(Name, Name, Vec<Name>)>> {
        let (needed, mut places) = (self.session.needed_with(&self.state(self.pods.first()?).rules), Vec::new());
        for (nth, uid) in self.pods.iter().enumerate() {
            if places.len() == needed || places.len() + self.pods.len() - nth < needed {
                break;
            } else if let Some((machine, victims)) = self.best_node(&self.state(uid).rules) {
                self.seat(&victims, false);
                self.gone.extend(victims.iter().cloned());
                self.session.occupancy().add(&self.scheduler.pods[uid].rules, machine);
                places.push((uid, machine, victims));
            }
        }
        places
            .iter()
            .for_each(|(uid, machine, _)| self.session.occupancy().remove(&self.scheduler.pods[*uid].rules, *machine));
        self.seat(&self.gone.clone(), true);
        let plan = places
            .into_iter()
            .map(|(uid, machine, victims)| (Rc::clone(uid), Rc::clone(self.session.node(machine)), victims));
        Some(Vec::from_iter(plan)).filter(|plan| plan.len() == needed)
    }

    fn best_node(&mut self, rules: &Arc<PodRules>) -> Option<(MachineId, Vec<Name>)> {
        let machines = self.session.ledger().cluster().ids();
        let (enough, survey) = (ENOUGH_NODES.max(machines.len() / 10), self.session.occupancy().survey(rules));
        if let Some(&machine) = survey.preferred(survey.takers().collect()).first() {
            return Some((machine, Vec::new()));
        }
        let is_curable = |&machine: &MachineId| {
            !matches!(survey.obstacle(machine), Some(Obstacle::Taint(_) | Obstacle::Labels | Obstacle::Volume))
        };
        let mut found = Vec::<(Cost, MachineId, Vec<Name>)>::new();
        for machine in Vec::from_iter(machines.filter(is_curable)) {
            found.extend(self.victims_on(rules, machine).map(|victims| (self.cost(&victims), machine, victims)));
            if found.len() >= enough && found.iter().any(|(cost, ..)| cost.0 == 0) {
                break;
            }
        }
        found.into_iter().min().map(|(_, machine, victims)| (machine, victims))
    }

    fn is_lower(&self, state: &PodState) -> bool {
        let is_bound = state.rules.presence != Presence::Nominated && state.stage().is_none_or(|it| it == Stage::Bound);
        state.pod.priority < self.priority && is_bound && !state.pod.is_static
    }

    /// The pods that stay on a node, of the gang of this one.
    fn gang(&self, uid: &Name) -> Vec<Name> {
        let mut pods = self.scheduler.gang_of(uid, |stage| stage != Some(Stage::Nominated));
        pods.retain(|uid| self.state(uid).node.is_some() && !self.state(uid).is_leaving() && !self.gone.contains(uid));
        pods
    }

    /// The fewest and cheapest pods to evict so that the node takes this one. Those that are leaving anyway are among them.
    fn victims_on(&mut self, rules: &PodRules, machine: MachineId) -> Option<Vec<Name>> {
        let may_go = |uid: &&Name| {
            self.is_lower(self.state(uid))
                && !self.gone.contains(*uid)
                && self.gang(uid).iter().all(|it| self.is_lower(self.state(it)))
        };
        let all = Vec::from_iter(self.scheduler.nodes.pods(self.session.node(machine)).filter(may_go).cloned());
        let (leaving, mut by_age): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|uid| self.state(uid).is_leaving());
        let importance = |state: &PodState| (Reverse(state.pod.priority), state.rules.gang.is_none());
        by_age.sort_by_key(|uid| (importance(self.state(uid)), self.start(uid)));
        // To put the small ones back first can spare several for one that is large.
        let mut by_size = by_age.clone();
        by_size.sort_by_key(|uid| (importance(self.state(uid)), self.state(uid).rules.size()));

        self.seat(&all, false);
        let helps = !all.is_empty() && self.session.occupancy().survey(rules).takes(machine);
        let choices = helps.then(|| [by_age, by_size].map(|order| self.reprieve(order, rules, machine)));
        self.seat(&all, true);
        let victims = choices?.into_iter().map(|choice| self.with_gangs(choice)).min_by_key(|choice| {
            let (broken, highest, sum, _) = self.cost(choice);
            (broken, highest, sum)
        });
        Some([victims?, leaving].concat())
    }

    /// Those of the pods, which are off the node, that cannot be put back beside this one. The first to be tried are
    /// those whose eviction would break a budget.
    fn reprieve(&mut self, order: Vec<Name>, rules: &PodRules, machine: MachineId) -> Vec<Name> {
        let breaks = self.breaks_budget(&order);
        let mut order = Vec::from_iter(order.into_iter().zip(breaks));
        order.sort_by_key(|&(_, breaks)| !breaks);
        let (mut spared, mut victims) = (Vec::new(), Vec::new());
        for (uid, _) in order {
            self.seat([&uid], true);
            if self.session.occupancy().survey(rules).takes(machine) {
                spared.push(uid);
            } else {
                self.seat([&uid], false);
                victims.push(uid);
            }
        }
        self.seat(&spared, false);
        victims
    }

    fn with_gangs(&self, victims: Vec<Name>) -> Vec<Name> {
        let mut all = BTreeSet::from_iter(victims.iter().cloned());
        for uid in &victims {
            let (gang, least) = (self.gang(uid), self.state(uid).rules.gang.as_ref().map_or(0, |gang| gang.least));
            if gang.iter().filter(|uid| !all.contains(*uid)).count() < least as usize {
                all.extend(gang);
            }
        }
        all.into_iter().collect()
    }

    /// For each pod, whether it would break a budget to evict it after those before it, and those that are gone.
    fn breaks_budget(&self, pods: &[Name]) -> Vec<bool> {
        let mut allowed = Vec::from_iter(self.budgets.iter().map(|budget| budget.allowed));
        let draws = self.gone.iter().chain(pods).map(|uid| self.state(uid)).map(|state| {
            let covering = self
                .budgets
                .iter()
                .zip(&mut allowed)
                .filter(|it| !state.is_leaving() && it.0.covers(&state.pod, &state.rules));
            covering.fold(false, |breaks, (_, allowed)| {
                *allowed -= 1;
                breaks || *allowed < 0
            })
        });
        draws.collect::<Vec<_>>().split_off(self.gone.len())
    }

    fn start(&self, uid: &Name) -> Time {
        Time::new(self.state(uid).pod.started.unwrap_or(self.scheduler.now))
    }

    fn cost(&self, victims: &[Name]) -> Cost {
        let real = || victims.iter().filter(|uid| !self.state(uid).is_leaving());
        let priority = |uid: &Name| self.state(uid).pod.priority;
        let highest = real().map(priority).max();
        let sum = real().map(|uid| 1 + u64::from(priority(uid).abs_diff(i32::MIN))).sum();
        let start = real().filter(|uid| Some(priority(uid)) == highest).map(|uid| self.start(uid)).min();
        (self.breaks_budget(victims).into_iter().filter(|&breaks| breaks).count(), highest, sum, Reverse(start))
    }
}
