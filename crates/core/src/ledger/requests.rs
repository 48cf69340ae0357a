//! What each task needs from the cluster, and whether the cluster can ever give it.

use std::collections::BTreeMap;

use super::machines::Machines;
use super::sizing::{RightSizing, Sizer};
use crate::index::Rooms;
use crate::lowered::Lowered;
use crate::text::Distinct;
use crate::{Amounts, Cluster, Constraint, Demand, Members, Reason, Resource, Scope, Shape, Span, TaskId, Workload};

#[derive(Clone, Debug)]
pub(crate) struct Requests {
    limited: [bool; 4],
    /// By shape of the workload: its demand, and why it can never run, if so.
    own: Vec<(Demand, Option<Box<Reason>>)>,
    /// The shapes of the tasks that were added during the run, which are the last of the workload's.
    added: Distinct<(Shape, Scope)>,
    pub(super) sizer: Option<Sizer>,
    pub(super) lowered: Lowered,
    /// By position among the lowered requests.
    lowered_demands: Vec<Demand>,
    /// Of the waiting tasks that a reservation keeps from some machines.
    narrowed: BTreeMap<TaskId, Demand>,
}

impl Requests {
    pub(super) fn new(
        workload: &Workload,
        cluster: &Cluster,
        machines: &mut Machines,
        right_size: Option<RightSizing>,
    ) -> Self {
        let scope = |constraint: &Constraint| {
            if !cluster.has_attributes() && constraint.machines.is_none() {
                return Scope::ANYWHERE;
            }
            let members = Members::of(cluster.ids().map(|machine| cluster.admits(constraint, machine)));
            machines.scopes.intern(members, cluster.count())
        };
        let (scopes, limited) = (Vec::from_iter(workload.constraints().iter().map(scope)), cluster.limited());
        let own = workload.shapes().iter().enumerate().map(|(at, shape)| {
            let demand = Demand::new(shape, limited).within(scopes[workload.constraint_index(at)]);
            (demand, misfit(machines.empty(), &demand).map(Box::new))
        });
        let (sizer, mut lowered) = (right_size.map(|steps| Sizer::new(steps, workload)), Lowered::default());
        lowered.is_on = sizer.is_some();
        let (added, lowered_demands, narrowed) = Default::default();
        Self { limited, own: own.collect(), added, sizer, lowered, lowered_demands, narrowed }
    }

    /// The position among the workload's shapes for a task that is added, which is the next one if its shape is new.
    pub(super) fn add(&mut self, shape: Shape, scope: Scope) -> u32 {
        let first = self.own.len() - self.added.values.len();
        let position = first + self.added.intern(&(shape, scope)) as usize;
        if position == self.own.len() {
            self.own.push((self.demand_of(&shape, scope), None));
        }
        position as u32
    }

    /// Whether any task takes a part of a GPU.
    pub(super) fn split_cards(&self) -> bool {
        self.own.iter().any(|(demand, _)| !demand.slice[Resource::Gpus].is_multiple_of(Amounts::ONE))
    }

    pub(super) fn demand_of(&self, shape: &Shape, scope: Scope) -> Demand {
        Demand::new(shape, self.limited).within(scope)
    }

    #[inline(always)]
    pub(super) fn demand(&self, workload: &Workload, task: TaskId) -> &Demand {
        if !self.narrowed.is_empty()
            && let Some(demand) = self.narrowed(task)
        {
            return demand;
        }
        match self.lowered.get(task) {
            Some(position) => &self.lowered_demands[position as usize],
            None => &self.own[workload.shape_index(task)].0,
        }
    }

    #[cold]
    fn narrowed(&self, task: TaskId) -> Option<&Demand> {
        self.narrowed.get(&task)
    }

    /// The machines that the task may use, but for reservations.
    pub(super) fn own_scope(&self, workload: &Workload, task: TaskId) -> Scope {
        self.own[workload.shape_index(task)].0.scope
    }

    /// Lets the task use only these machines, or else all of its own.
    pub(super) fn narrow(&mut self, workload: &Workload, task: TaskId, scope: Option<Scope>) {
        self.narrowed.remove(&task);
        self.narrowed.extend(scope.map(|scope| (task, self.demand(workload, task).within(scope))));
    }

    pub(super) fn widen_all(&mut self) {
        self.narrowed.clear();
    }

    /// Gives the task a lowered request, or else its own.
    pub(super) fn lower(&mut self, task: TaskId, request: Option<(Shape, Demand)>) {
        let position = request.map(|(shape, demand)| {
            let position = self.lowered.intern(shape, demand.scope);
            self.lowered_demands.extend((position as usize == self.lowered_demands.len()).then_some(demand));
            position
        });
        self.lowered.set(task, position);
    }

    /// Why the task can never run, if so.
    #[inline]
    pub(super) fn misfit(&self, workload: &Workload, task: TaskId) -> Option<&Reason> {
        self.own[workload.shape_index(task)].1.as_deref()
    }

    /// Marks the requests that the machines which are `left` cannot serve. Returns whether there are new ones.
    pub(super) fn strand(&mut self, left: &Rooms) -> bool {
        let mut any = false;
        for (_, misfit) in
            self.own.iter_mut().filter(|(demand, misfit)| misfit.is_none() && left.place(demand).is_none())
        {
            (*misfit, any) = (Some(Box::new(Reason::NoMachineLeft)), true);
        }
        any
    }
}

/// Why even the `empty` cluster cannot serve `demand`.
fn misfit(empty: &Rooms, demand: &Demand) -> Option<Reason> {
    if empty.place(demand).is_some() {
        return None;
    }
    if demand.scope != Scope::ANYWHERE {
        let none = empty.first_in(demand.scope, &Amounts::ZERO).is_none();
        let own = if none { Reason::NoMachineAllowed } else { Reason::TooLargeWhereAllowed };
        return misfit(empty, &demand.within(Scope::ANYWHERE)).or(Some(own));
    }
    let (largest, total) = (empty.largest(), empty.total());
    Some(match (demand.span, largest.shortage(&demand.slice), total.shortage(&demand.total)) {
        (Span::Any, _, Some(resource)) | (Span::Exactly(_), None, Some(resource)) => {
            Reason::LargerThanCluster { resource, asked: demand.total.get(resource), total: total.get(resource) }
        }
        (_, Some(resource), _) => {
            Reason::TooLarge { resource, asked: demand.slice.get(resource), largest: largest.get(resource) }
        }
        (Span::One, None, _) => Reason::NoCombination,
        _ => Reason::TooFewMachines,
    })
}
