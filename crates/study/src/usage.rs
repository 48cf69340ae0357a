//! How much of each resource a run used and wasted, and how evenly it loaded the machines.

use loadloom_core::{Amounts, MachineId, Outcome, Resource, Segment};

use crate::bill::offered;
use crate::breakdown::counted_cores;

/// Loads are sampled at up to this many instants, and at fewer where that would be more values than this in all.
const MOST_SAMPLES: usize = 256;
const LEAST_SAMPLES: usize = 8;
const MOST_VALUES: usize = 1 << 18;

const MIB_SECONDS_PER_GIB_HOUR: f64 = 1024.0 * 3600.0;

/// What a segment used of each resource, times its useful seconds.
#[inline]
pub(crate) fn delivered(outcome: &Outcome, attempt: &Segment<'_>) -> [f64; 4] {
    let seconds = outcome.useful(attempt);
    let used = outcome.workload().used(attempt.task);
    Amounts::RESOURCES.map(|resource| used.get(resource) * seconds)
}

/// A part of a whole that may be zero or unlimited.
pub(crate) fn fraction(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0 && whole.is_finite()).then(|| part / whole)
}

/// The loads of all machines at evenly spaced instants.
struct Samples {
    resources: Vec<Resource>,
    count: usize,
    per_second: f64,
    /// By machine, resource and instant: the rise in use since the instant before. The last is spare.
    rises: Vec<f32>,
    /// By instant: the rise in the number of running tasks.
    running: Vec<i64>,
}

impl Samples {
    fn new(outcome: &Outcome, makespan: f64) -> Self {
        let (resources, machines) = (crate::series::contested(outcome), outcome.cluster().count());
        let count = (MOST_VALUES / machines).clamp(LEAST_SAMPLES, MOST_SAMPLES);
        let rises = vec![0.0; machines * resources.len() * (count + 1)];
        Self { resources, count, per_second: count as f64 / makespan, rises, running: vec![0; count + 1] }
    }

    #[inline(always)]
    fn add(&mut self, outcome: &Outcome, attempt: &Segment<'_>) {
        // Instant n is in the middle of the nth slice.
        let (start, per_second, count) = (outcome.timeline().start(), self.per_second, self.count);
        let next = |time: f64| (((time - start) * per_second + 0.5) as i64 as usize).min(count);
        let (first, end) = (next(attempt.start), next(attempt.finish));
        if first < end && !outcome.workload().has_varying_use() {
            self.add_between(outcome, attempt, &outcome.used(attempt), first, end);
        } else if first < end {
            outcome
                .uses(attempt)
                .for_each(|span| self.add_between(outcome, attempt, &span.used, next(span.from), next(span.until)));
        }
    }

    #[inline(never)]
    fn add_between(&mut self, outcome: &Outcome, attempt: &Segment<'_>, used: &Amounts, first: usize, end: usize) {
        self.running[first] += 1;
        self.running[end] -= 1;

        for (machine, share) in attempt.placement.shares() {
            for (nth, &resource) in self.resources.iter().enumerate() {
                let row = &mut self.rises[(machine.index() * self.resources.len() + nth) * (self.count + 1)..];
                let load = (share * used.ticks_of(resource) as f64
                    / outcome.cluster().spec(machine).capacity.ticks_of(resource).max(1) as f64)
                    as f32;
                row[first] += load;
                row[end] -= load;
            }
        }
    }

    fn spread(&self, outcome: &Outcome) -> Option<f64> {
        let cluster = outcome.cluster();
        // By resource and instant: the machines, and the sums of their loads and of the squares.
        let mut moments = vec![[0.0; 3]; self.resources.len() * self.count];
        for (at, row) in self.rises.chunks(self.count + 1).enumerate() {
            let (spec, nth) =
                (cluster.spec(MachineId::from_index(at / self.resources.len())), at % self.resources.len());
            let Some(mut load) =
                fraction(spec.background.get(self.resources[nth]), spec.capacity.get(self.resources[nth]))
            else {
                continue;
            };
            for (rise, moments) in row.iter().zip(&mut moments[nth * self.count..][..self.count]) {
                load += f64::from(*rise);
                *moments = [moments[0] + 1.0, moments[1] + load, moments[2] + load * load];
            }
        }
        let running = self.running.iter().take(self.count).scan(0, |tasks, rise| {
            *tasks += rise;
            Some(*tasks)
        });
        let weights: Vec<f64> = running.map(|tasks| tasks as f64).collect();
        let deviations = moments.iter().map(|&[count, sum, squares]| deviation(count, sum, squares));
        fraction(
            deviations.zip(weights.iter().cycle()).map(|(deviation, weight)| deviation * weight).sum(),
            weights.iter().sum::<f64>() * self.resources.len() as f64,
        )
    }
}

fn deviation(count: f64, sum: f64, squares: f64) -> f64 {
    (squares / count - (sum / count).powi(2)).max(0.0).sqrt()
}

/// The longest of the machines' busy times minus the shortest, over their mean.
pub(crate) fn degree_of_imbalance(busy: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum, least, most) = busy.fold((0.0, 0.0, f64::INFINITY, 0.0_f64), |(count, sum, least, most), time| {
        (count + 1.0, sum + time, if time < least { time } else { least }, if time > most { time } else { most })
    });
    fraction(most - least, sum / count)
}

/// The figures of [`crate::Metrics`] that are about use and waste.
#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) used: [Option<f64>; 4],
    pub(crate) load_spread: Option<f64>,
    pub(crate) choice_spread: Option<f64>,
    pub(crate) imbalance: Option<f64>,
    pub(crate) retries: usize,
    pub(crate) retried_tasks: usize,
    pub(crate) preemptions: usize,
    pub(crate) lost_core_seconds: f64,
    pub(crate) wasted_memory: Option<f64>,
}

/// What the segments so far come to.
struct Sums {
    usage: Usage,
    samples: Samples,
    /// In ticks times seconds: the use of each resource, and the memory that was asked for in vain.
    used: [f64; 4],
    wasted: f64,
    /// By machine: how often it was chosen, and its core-seconds of finished work.
    chosen: Vec<(u32, f64)>,
}

impl Sums {
    #[inline(always)]
    fn add(&mut self, outcome: &Outcome, attempt: &Segment<'_>) {
        let mut seconds = attempt.finish - attempt.start;
        let memory = attempt.shape.request[Resource::Memory];
        let mut core_seconds = 0.0;
        if attempt.failure.is_some() {
            let lost = seconds * (1.0 - attempt.share_kept());
            self.usage.lost_core_seconds += attempt.shape.request.get(Resource::Cores) * lost;
            self.usage.preemptions += usize::from(attempt.is_preempted());
            (self.wasted, seconds) = (self.wasted + memory as f64 * lost, seconds - lost);
        }
        if attempt.work_kept > 0.0 {
            let (alone, own) = (outcome.useful(attempt), outcome.workload().used(attempt.task));
            self.used = std::array::from_fn(|at| self.used[at] + own.0[at] as i64 as f64 * alone);
            self.wasted += memory.saturating_sub(own[Resource::Memory]) as i64 as f64 * seconds;
            core_seconds = counted_cores(outcome, attempt) * alone;
        }
        let mut choose = |(machine, share): (MachineId, f64)| {
            let sums = &mut self.chosen[machine.index()];
            *sums = (sums.0 + 1, sums.1 + share * core_seconds);
        };
        match attempt.placement.single() {
            Some(machine) => choose((machine, 1.0)),
            None => attempt.placement.shares().for_each(choose),
        }
        self.samples.add(outcome, attempt);
    }
}

impl Usage {
    pub(crate) fn of(outcome: &Outcome, makespan: f64) -> Self {
        let (workload, cluster) = (outcome.workload(), outcome.cluster());
        let (samples, chosen) = (Samples::new(outcome, makespan), vec![(0, 0.0); cluster.count()]);
        let mut sums = Sums { usage: Self::default(), samples, used: [0.0; 4], wasted: 0.0, chosen };
        for task in workload.ids() {
            if let Some(attempt) = outcome.last_segment(task) {
                sums.add(outcome, &attempt);
            }
        }
        for task in outcome.retried() {
            let (earlier, mut retries) = (outcome.segments(task).count() - 1, 0);
            for attempt in outcome.segments(task).take(earlier) {
                sums.add(outcome, &attempt);
                retries += usize::from(!attempt.is_preempted());
            }
            sums.usage.retries += retries;
            sums.usage.retried_tasks += usize::from(retries > 0);
        }
        let Sums { usage, samples, used, wasted, chosen } = sums;
        let [machines, sum, squares] = chosen
            .iter()
            .map(|&(n, _)| f64::from(n))
            .fold([0.0; 3], |[count, sum, squares], n| [count + 1.0, sum + n, squares + n * n]);
        let busy = cluster.ids().zip(&chosen);
        let busy =
            busy.filter_map(|(machine, sums)| fraction(sums.1, cluster.spec(machine).capacity.get(Resource::Cores)));
        let in_unit = |resource, ticks: f64| ticks * Amounts::value(resource, 1);
        // Machines that were never rented would count as idle.
        let is_fixed = !cluster.has_rented();
        let asks_memory = workload.shapes().iter().any(|shape| shape.request[Resource::Memory] > 0);
        Self {
            used: Amounts::RESOURCES.map(|resource| {
                fraction(in_unit(resource, used[resource.index()]), offered(outcome, resource, makespan))
            }),
            load_spread: samples.spread(outcome).filter(|_| is_fixed),
            choice_spread: fraction(deviation(machines, sum, squares), sum / machines).filter(|_| is_fixed),
            imbalance: degree_of_imbalance(busy).filter(|_| is_fixed),
            wasted_memory: asks_memory.then(|| in_unit(Resource::Memory, wasted) / MIB_SECONDS_PER_GIB_HOUR),
            ..usage
        }
    }
}
