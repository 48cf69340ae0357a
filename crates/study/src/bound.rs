//! A makespan that no policy can beat.
//!
//! It is the largest of two kinds of bound, both over the tasks that finished:
//! - chains: no task can end before its submit, its ancestors and its own run on the fastest machine that takes it;
//! - area: from any time on, the work that cannot start earlier must pass through the cluster's capacity.

use loadloom_core::index::Rooms;
use loadloom_core::{Amounts, Demand, MachineSpec, Outcome, Resource, Shape, Sharing, State, TaskId, Time};

/// The sharing that gives a machine the most room, among those that it can have.
fn loosest_sharing(spec: &MachineSpec) -> Sharing {
    if spec.switchable { Sharing::Time } else { spec.sharing }
}

/// What makes a lower bound as large as it is.
#[derive(Clone, Debug, PartialEq)]
pub enum Limit {
    /// These tasks must run one after the other, from the submit of the first. Empty if no task finished.
    Chain(Vec<TaskId>),
    /// The work that cannot start before `from` needs all of the cluster's `resource` for the rest of the time.
    Capacity {
        /// The resource.
        resource: Resource,
        /// A time on the run's clock.
        from: f64,
    },
}

pub(crate) fn makespan_lower_bound(outcome: &Outcome) -> f64 {
    lower_bound(outcome).0
}

/// The bound in seconds, and the term that gives it. A chain wins a tie, since no more machines would shorten it.
pub fn lower_bound(outcome: &Outcome) -> (f64, Limit) {
    let workload = outcome.workload();
    let finished = |&task: &TaskId| outcome.state(task) == State::Finished;
    let top_speeds = top_speeds(outcome);
    let shortest = |task| match outcome.run_times().least(workload, outcome.cluster(), task) {
        Some((seconds, _)) => seconds,
        None => workload.work(task) / top_speeds[workload.shape_index(task)],
    };
    let later = |a: (f64, TaskId), b: (f64, TaskId)| if b.0 > a.0 { b } else { a };

    let mut ends = Vec::new();
    let (last, area) = if workload.edge_count() == 0 {
        let last = workload.ids().filter(finished).map(|task| (outcome.submit(task) + shortest(task), task));
        let starts = workload.arrivals().rev().filter(finished).map(|task| (outcome.submit(task), task));
        (last.reduce(later), area(outcome, starts))
    } else {
        ends.resize(workload.count(), 0.0);
        let mut starts = Vec::new();
        for task in workload.topological().filter(finished) {
            let start =
                workload.parents(task).iter().map(|edge| ends[edge.task.index()]).fold(outcome.submit(task), f64::max);
            ends[task.index()] = start + shortest(task);
            starts.push((start, task));
        }
        starts.sort_unstable_by_key(|&(start, task)| std::cmp::Reverse((Time::new(start), task)));
        let last = workload.ids().filter(finished).map(|task| (ends[task.index()], task));
        (last.reduce(later), area(outcome, starts.into_iter()))
    };

    let chain_end = last.map_or(0.0, |(end, _)| end);
    let (end, limit) = if area.0 > chain_end {
        area
    } else {
        let holds_up = |&task: &TaskId| {
            let parents = workload.parents(task).iter().map(|edge| (ends[edge.task.index()], edge.task));
            parents.reduce(later).filter(|&(end, _)| end >= outcome.submit(task)).map(|(_, parent)| parent)
        };
        let mut chain: Vec<_> = std::iter::successors(last.map(|(_, task)| task), holds_up).collect();
        chain.reverse();
        (chain_end, Limit::Chain(chain))
    };
    ((end - outcome.timeline().start()).max(0.0), limit)
}

/// The resources that some task asks for.
fn asked_for(outcome: &Outcome) -> Vec<Resource> {
    let shapes = outcome.workload().shapes();
    Resource::all().filter(|&resource| shapes.iter().any(|shape| shape.request.ticks_of(resource) > 0)).collect()
}

/// For each shape, the best pace that it can get.
fn top_speeds(outcome: &Outcome) -> Vec<f64> {
    let (shapes, cluster) = (outcome.workload().shapes(), outcome.cluster());
    let room = |machine| cluster.spec(machine).bookable(loosest_sharing(cluster.spec(machine)));
    let rooms = Rooms::new(cluster.fastest_first(), &asked_for(outcome), room);
    let pace = |demand: Demand| {
        let placements = [rooms.place(&demand), rooms.spread(&demand)];
        placements.iter().flatten().map(|placement| cluster.pace(placement)).fold(0.0, f64::max)
    };
    // A lowered request may fit a faster machine.
    let lowered = Shape { request: Amounts::new([1, 0, 0, 0]), ..Shape::default() };
    shapes
        .iter()
        .map(|shape| pace(Demand::new(if outcome.is_right_sized() { &lowered } else { shape }, [true; 4])))
        .collect()
}

/// The area bound, given the tasks with their earliest starts, latest first.
fn area(outcome: &Outcome, tasks: impl Iterator<Item = (f64, TaskId)>) -> (f64, Limit) {
    let cluster = outcome.cluster();
    // By resource that some task asks for: the seconds of the whole cluster for a tick of it and a second of work.
    let per_tick = |resource| {
        let throughput = cluster.ids().map(|machine| cluster.spec(machine)).map(|spec| {
            match spec.bookable(loosest_sharing(spec)).ticks_of(resource) {
                Amounts::UNLIMITED => f64::INFINITY,
                ticks => ticks as f64 * spec.speed,
            }
        });
        Some(throughput.sum::<f64>()).filter(|&throughput| throughput > 0.0).map_or(0.0, f64::recip)
    };
    let mut terms = Vec::from_iter(asked_for(outcome).into_iter().map(|resource| (resource, per_tick(resource), 0.0)));
    // Under time sharing or right-sizing a task takes only what it uses, which may be less than it asks for.
    let time_sharing = cluster.specs().iter().any(|spec| loosest_sharing(spec) == Sharing::Time);
    let workload = outcome.workload();
    let mut bound = (0.0, Resource::Cores, 0.0);
    for (start, task) in tasks {
        let work = outcome.run_times().least(workload, cluster, task).map_or(workload.work(task), |(_, work)| work);
        let request = workload.shape(task).request;
        let taken =
            if time_sharing || outcome.is_right_sized() { request.least(&workload.used(task)) } else { request };
        for &mut (resource, per_tick, ref mut seconds) in &mut terms {
            *seconds += work * per_tick * taken.ticks_of(resource) as i64 as f64;
            if start + *seconds > bound.0 {
                bound = (start + *seconds, resource, start);
            }
        }
    }
    let (end, resource, from) = bound;
    (end, Limit::Capacity { resource, from })
}
