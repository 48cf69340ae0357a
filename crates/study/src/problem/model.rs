//! The figures of assignments: in closed form where there is one, and otherwise from the engine.

use loadloom_core::{Demand, MachineId, Outcome, Policy, Resource, RunTimes, TaskId, View};
use loadloom_policies::{dispatching, pinned_to};
use loadloom_sim::{Fork, Options, UNWATCHED};

use super::closed_form::ClosedForm;
use super::helpers::Helpers;
use super::{Figures, WORST};
use crate::bill::machine_cost;
use crate::breakdown::counted_cores;
use crate::energy::Energy;
use crate::usage::{degree_of_imbalance, fraction};
use crate::{Lacks, Metric, Scenario};

/// The most tasks times machines.
const MAX_PAIRS: usize = 100_000_000;

/// About how many nanoseconds the engine takes for each task and machine.
const ENGINE_EFFORT: usize = 400;

/// A further thread repays its waking with this many nanoseconds of work, and takes so many at a time.
const THREAD_EFFORT: usize = 15_000;
const PIECE_EFFORT: usize = 4000;

/// A run that is under way, in which some tasks have their machine.
#[derive(Debug)]
struct Underway {
    fork: Fork,
    /// By task.
    planned: Vec<Option<MachineId>>,
}

/// Tasks and machines, in which assignments are evaluated.
#[derive(Debug)]
pub struct Model {
    scenario: Scenario,
    underway: Option<Underway>,
    /// The tasks that an assignment is of, in file order.
    tasks: Vec<TaskId>,
    /// By shape and then by machine: whether it can hold such a task. Empty if every machine can hold every task.
    holds: Vec<Vec<bool>>,
    closed_form: Option<ClosedForm>,
    helpers: Helpers,
}

impl Model {
    /// For all tasks of a scenario, with their true run times. The error is the cause and the cure.
    pub fn of(scenario: &Scenario) -> Result<Self, String> {
        let (workload, cluster) = (&scenario.workload, scenario.cluster.for_workload(&scenario.workload));
        let holds = |task, machine| {
            let (demand, spec) = (Demand::new(workload.shape(task), [true; 4]), cluster.spec(machine));
            demand.may_be_whole()
                && spec.bookable(spec.sharing).covers(&demand.total)
                && cluster.admits(workload.constraint(task), machine)
        };
        Self::new(Scenario { cluster: cluster.clone(), ..scenario.clone() }, None, workload.ids().collect(), holds)
    }

    /// For those tasks of a fork of `view` that have no place, are not `planned`, and fit a machine. Also gives them.
    pub(super) fn ahead(
        view: &View<'_>,
        options: Options,
        planned: impl Fn(TaskId) -> Option<MachineId>,
    ) -> Result<(Self, Vec<TaskId>), String> {
        let fork = Fork::of(view).map_err(|error| format!("the run cannot be forked: {error:?}"))?;
        let ((workload, cluster), originals) = (fork.input(), fork.originals().to_vec());
        let holds = |copy: TaskId, machine| view.machine(machine).can_hold(originals[copy.index()]);
        let planned: Vec<_> = originals.iter().map(|&task| planned(task)).collect();
        let is_open = |&copy: &TaskId| {
            planned[copy.index()].is_none()
                && view.task(originals[copy.index()]).placement().is_none()
                && cluster.ids().any(|machine| holds(copy, machine))
        };
        let tasks: Vec<TaskId> = workload.ids().filter(is_open).collect();
        let open = tasks.iter().map(|copy| originals[copy.index()]).collect();
        let underway = (tasks.len() < workload.count() || !fork.begins_idle()).then_some(Underway { fork, planned });
        Ok((
            Self::new(Scenario { workload, cluster, options, skipped: 0, calibration: None }, underway, tasks, holds)?,
            open,
        ))
    }

    fn new(
        scenario: Scenario,
        underway: Option<Underway>,
        tasks: Vec<TaskId>,
        can_hold: impl Fn(TaskId, MachineId) -> bool,
    ) -> Result<Self, String> {
        let Scenario { workload, cluster, .. } = &scenario;
        if tasks.len().saturating_mul(cluster.count()) > MAX_PAIRS {
            let (tasks, machines) = (tasks.len(), cluster.count());
            return Err(format!("{tasks} tasks on {machines} machines make more than 100 million pairs; take fewer"));
        }
        let mut holds = vec![Vec::new(); workload.shapes().len()];
        for &task in &tasks {
            let row = &mut holds[workload.shape_index(task)];
            if row.is_empty() {
                row.extend(cluster.ids().map(|machine| can_hold(task, machine)));
                if !row.contains(&true) {
                    let cause = format!("no one machine can hold task `{}`", workload.name(task));
                    return Err(format!("{cause}, so no assignment runs it; leave it out, or give larger machines"));
                }
            }
        }
        if holds.iter().flatten().all(|&holds| holds) {
            holds.clear();
        }
        let closed_form = underway.is_none().then(|| ClosedForm::of(&scenario)).flatten();
        Ok(Self { scenario, underway, tasks, holds, closed_form, helpers: Helpers::new() })
    }

    pub(super) fn check_objective(&self, metric: &Metric) -> Result<(), String> {
        let Scenario { workload, cluster, options, .. } = &self.scenario;
        let lack = Lacks::of(workload, cluster).of_metric(metric, options);
        let error =
            |lack| format!("there is no {} without {lack}; add that, or choose another objective", metric.label);
        lack.map(error).map_or(Ok(()), Err)
    }

    /// The length of an assignment.
    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// The ids of the tasks, in the order of an assignment.
    pub fn task_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tasks.iter().map(|&task| self.scenario.workload.name(task))
    }

    /// The names of the machines, by index.
    pub fn machine_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.scenario.cluster.ids().map(|machine| self.scenario.cluster.name(machine))
    }

    fn holds(&self, task: TaskId, machine: usize) -> bool {
        self.holds.get(self.scenario.workload.shape_index(task)).is_none_or(|row| row[machine])
    }

    /// Whether the machine can hold the `nth` task of an assignment.
    pub(super) fn fits(&self, nth: usize, machine: usize) -> bool {
        self.holds(self.tasks[nth], machine)
    }

    /// Whether every machine can hold every task.
    pub fn is_everything_allowed(&self) -> bool {
        self.holds.is_empty()
    }

    /// Task by task, the seconds that it takes alone on each machine; infinite where the machine cannot hold it.
    pub fn times(&self) -> Vec<f64> {
        let Scenario { workload, cluster, .. } = &self.scenario;
        let times = RunTimes::new(workload, cluster);
        let time = |task, machine: MachineId| match self.holds(task, machine.index()) {
            true => times.on(workload, cluster, task, machine),
            false => f64::INFINITY,
        };
        self.tasks.iter().flat_map(|&task| cluster.ids().map(move |machine| time(task, machine))).collect()
    }

    /// Whether assignments are evaluated without the engine.
    pub fn has_closed_form(&self) -> bool {
        self.closed_form.is_some()
    }

    /// About how many nanoseconds an assignment takes.
    pub fn effort(&self) -> usize {
        let size = self.scenario.workload.count() + self.scenario.cluster.count();
        size * self.closed_form.as_ref().map_or(ENGINE_EFFORT, ClosedForm::effort)
    }

    /// How many threads so many assignments are worth.
    pub fn threads_for(&self, assignments: usize) -> usize {
        (assignments.saturating_mul(self.effort()) / THREAD_EFFORT).min(assignments).clamp(1, self.helpers.cores())
    }

    /// The figures of assignments that stand one after another. The error is the cause and the cure.
    pub fn evaluate(&self, assignments: &[i64]) -> Result<Vec<Figures>, String> {
        let (width, count) = (self.task_count(), assignments.len() / self.task_count());
        let (threads, mut results) = (self.threads_for(count), vec![Ok(WORST); count]);
        let rows = (PIECE_EFFORT / self.effort()).max(count / (32 * threads)).max(1);
        let pieces = assignments.chunks(rows * width).zip(results.chunks_mut(rows));
        self.helpers.share(threads, pieces, |(assignments, results)| {
            assignments.chunks(width).zip(results).for_each(|(assignment, result)| *result = self.figures(assignment));
        });
        results.into_iter().collect()
    }

    pub(super) fn figures(&self, assignment: &[i64]) -> Result<Figures, String> {
        let known = self.closed_form.as_ref().and_then(|form| form.figures(assignment));
        if known.is_none() {
            self.check(assignment)?;
        }
        let holds = |(&task, &machine): (&TaskId, &i64)| self.holds(task, machine as usize);
        if !self.holds.is_empty() && !self.tasks.iter().zip(assignment).all(holds) {
            return Ok(WORST);
        }
        known.map_or_else(|| self.simulate(assignment), Ok)
    }

    fn check(&self, assignment: &[i64]) -> Result<(), String> {
        let count = self.scenario.cluster.count() as i64;
        let stray = self.task_names().zip(assignment).find(|(_, machine)| !(0..count).contains(machine));
        stray.map_or(Ok(()), |(task, machine)| {
            Err(format!("task `{task}` is given machine {machine}; the indexes are 0 to {}", count - 1))
        })
    }

    /// The policy that carries out an assignment of all tasks. The error is the cause and the cure.
    pub fn policy(&self, assignment: &[i64]) -> Result<impl Policy + use<>, String> {
        self.check(assignment)?;
        let machines: Vec<_> = assignment.iter().map(|&machine| MachineId::from_index(machine as usize)).collect();
        Ok(pinned_to(move |task, _| machines.get(task.index()).copied()))
    }

    fn simulate(&self, assignment: &[i64]) -> Result<Figures, String> {
        let outcome = match &self.underway {
            None => self.scenario.engine().run(&mut self.policy(assignment)?, UNWATCHED),
            Some(Underway { fork, planned }) => {
                let choose = |task: TaskId, _: &View<'_>| match self.tasks.binary_search(&task) {
                    Ok(at) => Ok(MachineId::from_index(assignment[at] as usize)),
                    Err(_) => planned[task.index()].ok_or_else(String::new),
                };
                fork.run_with(&mut dispatching(choose), &self.scenario.options)
            }
        };
        let outcome = outcome.map_err(|error| error.to_string())?;
        // In a run that is under way, a task may be lost whatever the assignment is.
        let is_whole = self.underway.is_some() || outcome.unfinished().next().is_none();
        Ok(if is_whole { self.measure(&outcome) } else { WORST })
    }

    fn measure(&self, outcome: &Outcome) -> Figures {
        let (cluster, is_measured) = (outcome.cluster(), self.scenario.measures());
        let makespan = outcome.last_end().map_or(0.0, |end| end - outcome.timeline().start());
        let (mut core_seconds, mut responses, mut measured) = (vec![0.0; cluster.count()], 0.0, 0.0);
        for attempt in outcome.all_segments().filter(|attempt| attempt.is_finished()) {
            let own = counted_cores(outcome, &attempt) * outcome.alone(attempt.task, attempt.placement);
            attempt.placement.shares().for_each(|(machine, share)| core_seconds[machine.index()] += share * own);
            if is_measured(&attempt.task) {
                (responses, measured) = (responses + attempt.finish - outcome.submit(attempt.task), measured + 1.0);
            }
        }
        let busy = cluster.ids().zip(core_seconds);
        let busy = busy.filter_map(|(machine, own)| fraction(own, cluster.spec(machine).capacity.get(Resource::Cores)));
        let energy = Energy::of(outcome, &self.scenario.options, makespan, 0);
        let costs = energy.iter().filter_map(|energy| energy.cost).chain(machine_cost(outcome, makespan));
        let (cost, energy) = (costs.reduce(|a, b| a + b), energy.map(|energy| energy.total));
        [Some(makespan), fraction(responses, measured), cost, energy, degree_of_imbalance(busy)]
            .map(|value| value.unwrap_or(f64::NAN))
    }
}
