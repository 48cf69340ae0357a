//! Takes the figures of a run.

use loadloom_core::{JOULES_PER_KWH, Outcome, Resource, Segment, State, TaskId, Time};
use loadloom_sim::Options;

use crate::bill::{machine_cost, offered, work_cost};
use crate::bound::makespan_lower_bound;
use crate::energy::Energy;
use crate::energy::shortage::Shortage;
use crate::stranded::stranded_gpus;
use crate::usage::{Usage, fraction};
use crate::{Metrics, Projection, SCHEMA, TaskCounts, breakdown};

const PROJECTED_DAYS: u32 = 30;

/// A task shorter than this many seconds counts as this long in the bounded slowdown.
const SLOWDOWN_FLOOR: f64 = 10.0;

/// A task is late if it misses its deadline by more than rounding can explain.
pub(crate) const DEADLINE_SLACK: f64 = 1e-13;

/// From this many tasks on, measuring is worth a second thread.
const PARALLEL_FROM: usize = 100_000;

/// The mean, the percentiles and the maximum of values that are not negative.
#[derive(Default)]
pub(crate) struct Spread {
    pub(crate) mean: Option<f64>,
    /// The 50th, 95th, 99th and 100th.
    pub(crate) percentiles: [Option<f64>; 4],
}

impl Spread {
    /// Percentiles are by nearest rank, so each is a value that occurred.
    pub(crate) fn of(values: impl Iterator<Item = f64>, count: usize) -> Self {
        let mut keys = Vec::with_capacity(count);
        let sum: f64 = values.inspect(|value| keys.push(Time::new(*value))).sum();
        let mut settled = 0;
        if count == 0 {
            return Self::default();
        }
        let percentiles = [50, 95, 99, 100].map(|percent| {
            let rank = (count * percent).div_ceil(100) - 1;
            let value = *keys[settled..].select_nth_unstable(rank - settled).1;
            settled = rank;
            Some(value.seconds())
        });
        Self { mean: Some(sum / count as f64), percentiles }
    }
}

/// Each user takes a task's segment itself: one that passes through an iterator is copied whole, which is slow.
fn finished(outcome: &Outcome) -> impl Iterator<Item = TaskId> {
    outcome.workload().ids().filter(|&task| outcome.state(task) == State::Finished)
}

/// Of a task that would take `alone` seconds, and took `delay` more.
#[inline]
pub fn bounded_slowdown(delay: f64, alone: f64) -> f64 {
    1.0 + delay / alone.max(SLOWDOWN_FLOOR)
}

/// Whether a task that has its machines to itself runs at a steady pace.
fn is_undisturbed(outcome: &Outcome) -> bool {
    !outcome.cluster().has_shared_processors() && !outcome.is_right_sized()
}

/// The useful seconds of all segments of a task. `count` is given each.
#[cold]
fn useful_in_all(outcome: &Outcome, task: TaskId, count: &mut dyn FnMut(&Segment<'_>, f64)) -> f64 {
    outcome.segments(task).fold(0.0, |sum, segment| {
        let useful = outcome.useful(&segment);
        count(&segment, useful);
        sum + useful
    })
}

/// The bounded slowdown of a finished task. `count` is given each of its segments, with the useful seconds of that.
#[inline(always)]
fn slowdown_with(
    outcome: &Outcome,
    (task, last): (TaskId, &Segment<'_>),
    undisturbed: bool,
    mut count: impl FnMut(&Segment<'_>, f64),
) -> f64 {
    let is_whole = !outcome.was_interrupted(task);
    let alone = if is_whole { outcome.useful(last) } else { useful_in_all(outcome, task, &mut count) };
    if is_whole {
        count(last, alone);
    }
    // At a steady pace the delay is the time to the start, and taking it as such keeps rounding out of it.
    let steady = undisturbed && is_whole && !last.time_shared;
    bounded_slowdown(if steady { last.start - last.ready } else { (last.finish - last.ready - alone).max(0.0) }, alone)
}

/// The bounded slowdown of each finished task of a run, given with its last segment.
pub(crate) fn slowdowns(outcome: &Outcome) -> impl Fn(TaskId, &Segment<'_>) -> f64 {
    let undisturbed = is_undisturbed(outcome);
    move |task, last| slowdown_with(outcome, (task, last), undisturbed, |_, _| {})
}

/// The figures that come from when each finished task waited and ran. `count` of them were submitted from `from` on,
/// when the warm-up was over.
fn timing(outcome: &Outcome, from: f64, count: usize, makespan: f64) -> Metrics {
    let workload = outcome.workload();
    let (mut slowdown, mut core_seconds, mut in_time) = (0.0, 0.0, 0);
    let undisturbed = is_undisturbed(outcome);
    let waits = finished(outcome).filter_map(|task| {
        let attempt = outcome.last_segment(task)?;
        let own = slowdown_with(outcome, (task, &attempt), undisturbed, |segment, useful| {
            core_seconds += breakdown::counted_cores(outcome, segment) * useful;
        });
        let met = |allowed: f64| attempt.finish <= (outcome.submit(task) + allowed) * (1.0 + DEADLINE_SLACK);
        in_time += usize::from(workload.deadline(task).is_some_and(met));
        (workload.submit(task) >= from).then(|| {
            slowdown += own;
            outcome.wait(task, &attempt)
        })
    });
    let Spread { mean: mean_wait, percentiles: [p50_wait, p95_wait, p99_wait, max_wait] } = Spread::of(waits, count);

    let jobs = breakdown::jobs(outcome);
    let mean = |values: Vec<f64>| fraction(values.iter().sum(), values.len() as f64);
    Metrics {
        mean_wait,
        p50_wait,
        p95_wait,
        p99_wait,
        max_wait,
        mean_bounded_slowdown: fraction(slowdown, count as f64),
        deadline_miss_rate: fraction((workload.deadline_count() - in_time) as f64, workload.deadline_count() as f64),
        mean_job_response: mean(jobs.iter().filter_map(|job| job.response).collect()),
        job_deadline_miss_rate: mean(jobs.iter().filter_map(|job| job.late).map(f64::from).collect()),
        utilisation: fraction(core_seconds, offered(outcome, Resource::Cores, makespan)),
        ..Metrics::default()
    }
}

fn project(energy: &Energy, makespan: f64, fleet: Option<usize>) -> Option<Projection> {
    let machines = fleet.unwrap_or(energy.by_meter.len());
    let scale =
        fraction(f64::from(PROJECTED_DAYS) * 86_400.0 * machines as f64, makespan * energy.by_meter.len() as f64)?;
    let [energy_cost, carbon_grams] = [energy.cost, energy.carbon].map(|value| Some(value? * scale));
    Some(Projection {
        days: PROJECTED_DAYS,
        machines,
        energy_kwh: energy.total * scale / JOULES_PER_KWH,
        energy_cost,
        carbon_grams,
    })
}

impl Metrics {
    /// What became of the tasks, with no other figure.
    #[doc(hidden)]
    #[must_use]
    pub fn counts_only(self) -> Self {
        Self { schema: self.schema, policy: self.policy, seed: self.seed, tasks: self.tasks, ..Self::default() }
    }

    /// Measures a run. `skipped` counts the rows of its workload's file that were no usable task.
    pub(crate) fn measure(outcome: &Outcome, policy: String, options: &Options, skipped: usize) -> Self {
        let failed = outcome.unfinished().filter(|(_, reason)| reason.state() == State::Failed).count();
        let rejected = outcome.unfinished().count() - failed;
        let tasks = TaskCounts { finished: outcome.workload().count() - failed - rejected, failed, rejected, skipped };
        let makespan = outcome.last_end().map(|end| end - outcome.timeline().start());
        let span = makespan.unwrap_or(0.0);

        let workload = outcome.workload();
        let from = workload.measured_from(options.warm_up);
        let warm_up = || workload.arrivals().take_while(|&task| workload.submit(task) < from);
        let measured = tasks.finished - warm_up().filter(|&task| outcome.state(task) == State::Finished).count();

        let responses = finished(outcome)
            .filter(|&task| workload.submit(task) >= from)
            .map(|task| outcome.finish(task) - outcome.submit(task));
        // One after the other, since each holds a number for every task.
        let times = || (timing(outcome, from, measured, span), Spread::of(responses, measured));
        let loads = || (Usage::of(outcome, span), makespan_lower_bound(outcome));
        let ((timing, response), (usage, bound)) =
            if tasks.finished >= PARALLEL_FROM { rayon::join(times, loads) } else { (times(), loads()) };
        let [p50_response, p95_response, p99_response, _] = response.percentiles;
        let energy = makespan.and_then(|makespan| Energy::of(outcome, options, makespan, 0));
        let (energy_cost, machine_cost) =
            (energy.as_ref().and_then(|energy| energy.cost), makespan.and_then(|span| machine_cost(outcome, span)));
        let [core_use, memory_use, io_use, gpu_use] = usage.used;
        let data_cost =
            outcome.cluster().sites().all_links().any(|link| link.price_per_gib > 0.0).then(|| outcome.data_cost());
        let shortage = makespan.filter(|_| outcome.cluster().has_shared_processors()).map(|span| {
            energy
                .as_ref()
                .and_then(|energy| energy.shortage)
                .unwrap_or_else(|| Shortage::of(outcome, span))
                .fractions()
        });
        Self {
            schema: SCHEMA,
            policy,
            seed: options.seed,
            tasks,
            makespan,
            makespan_lower_bound: makespan.map(|makespan| without_rounding(bound, makespan)),
            mean_response: response.mean,
            p50_response,
            p95_response,
            p99_response,
            core_use,
            memory_use,
            io_use,
            gpu_use,
            stranded_gpus: stranded_gpus(outcome),
            load_spread: usage.load_spread,
            choice_spread: usage.choice_spread,
            degree_of_imbalance: usage.imbalance,
            retries: usage.retries,
            retried_tasks: usage.retried_tasks,
            preemptions: usage.preemptions,
            lost_core_seconds: usage.lost_core_seconds,
            wasted_memory_gib_hours: usage.wasted_memory,
            energy_joules: energy.as_ref().map(|energy| energy.total),
            energy_lower_bound: energy.as_ref().map(|energy| without_rounding(energy.lower_bound, energy.total)),
            migrations: outcome.migrations().count(),
            slatah: shortage.map(|[short, ..]| short),
            pdm: shortage.map(|[_, denied, _]| denied),
            slav: shortage.map(|[short, denied, _]| short * denied),
            overloaded_share: shortage.map(|[.., overloaded]| overloaded),
            idle_energy_joules: energy.as_ref().map(|energy| energy.idle),
            carbon_grams: energy.as_ref().and_then(|energy| energy.carbon),
            energy_cost,
            machine_cost,
            data_cost,
            cost: energy_cost.into_iter().chain(machine_cost).chain(data_cost).reduce(|a, b| a + b),
            cost_lower_bound: machine_cost.and_then(|cost| Some(without_rounding(work_cost(outcome)?, cost))),
            budget: workload.total_budget(),
            rentals: outcome.leases().count(),
            evictions: outcome.leases().filter(|lease| lease.eviction.is_some()).count(),
            projection: energy
                .and_then(|energy| project(&energy, span, options.fleet.map(|machines| machines as usize))),
            assumed_estimates: outcome.assumed_estimates(),
            warm_up_tasks: warm_up().count(),
            ..timing
        }
    }
}

/// A bound that is met sums the same times in another order, and may come out a few last digits above the makespan.
/// Anything more is left to show, so that tests catch a bound that is not true.
fn without_rounding(bound: f64, makespan: f64) -> f64 {
    if bound > makespan && bound <= makespan * (1.0 + 1e-9) { makespan } else { bound }
}
