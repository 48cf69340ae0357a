//! A workload on a cluster, ready to be run under any policy.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use loadloom_core::{
    Change, Cluster, Findings, MachineChange, Outcome, Policy, Preemption, State, TaskId, Timeline, Workload,
};
use loadloom_formats::Problem;
use loadloom_policies::PolicySpec;
use loadloom_sim::{Engine, Error, Options, Progress};

use crate::calibrate::calibrate;
use crate::{Calibration, Fidelity, Metric, Metrics};

/// Everything about a run but its policy.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The tasks.
    pub workload: Arc<Workload>,
    /// The machines.
    pub cluster: Arc<Cluster>,
    /// How to replay.
    pub options: Options,
    /// How many rows of the workload's file were no usable task.
    pub skipped: usize,
    /// What has been inferred from the workload's log, and is now among the cluster's rules.
    pub calibration: Option<Calibration>,
}

/// A completed run.
#[derive(Clone, Debug)]
pub struct Run {
    /// What became of each task.
    pub outcome: Outcome,
    /// The figures.
    pub metrics: Metrics,
    /// What the policy has to tell.
    pub findings: Findings,
    /// What there is to say about events that lie outside it.
    pub stray_events: Vec<String>,
}

impl Run {
    /// The wait and the response of each finished task that was submitted after the warm-up.
    pub fn timings(&self) -> impl Iterator<Item = (f64, f64)> {
        let outcome = &self.outcome;
        let measured = outcome.workload().arrivals().skip(self.metrics.warm_up_tasks);
        measured.filter(|&task| outcome.state(task) == State::Finished).filter_map(|task| {
            let last = outcome.last_segment(task)?;
            Some((outcome.wait(task, &last), last.finish - outcome.submit(task)))
        })
    }
}

impl Scenario {
    /// Calibrates the cluster if the options say so. Unless they say how tasks are preempted, the cluster's rules do.
    pub fn new(workload: Arc<Workload>, cluster: Arc<Cluster>, mut options: Options, skipped: usize) -> Self {
        if options.preemption == Preemption::None {
            options.preemption = cluster.rules().preemption().unwrap_or_default();
        }
        let workload = if options.end_idle_vms { Arc::new(workload.ending_when_idle()) } else { workload };
        let has_terms = options.deadline.or(options.budget).is_some();
        let workload = if has_terms {
            Arc::new(workload.with_terms(options.deadline, options.budget, options.load))
        } else {
            workload
        };
        let (calibrated, calibration) = options.calibrate.then(|| calibrate(&workload, &cluster)).flatten().unzip();
        Self { workload, cluster: calibrated.unwrap_or(cluster), options, skipped, calibration }
    }

    /// Whether a replay is of a log's own tasks under the same conditions, and so should give what was logged.
    pub(crate) fn is_as_logged(&self) -> bool {
        self.options.load == 1.0
            && !self.options.right_size
            && self.options.mtbf.is_none()
            && !self.cluster.rules().is_trial
    }

    /// How near a run comes to the log, if it is meant to: it is calibrated, or its policy is `slurm`.
    pub fn fidelity(&self, run: &Run) -> Option<Fidelity> {
        let is_meant = self.calibration.is_some() || run.metrics.policy.split(':').next() == Some("slurm");
        is_meant.then(|| Fidelity::of(run, self)).flatten()
    }

    /// How many tasks state no estimate, and get their true run time as one.
    pub fn assumed_estimates(&self) -> usize {
        self.workload.assumed_estimates(self.options.missing_estimates)
    }

    pub(crate) fn suits(&self, spec: &PolicySpec) -> bool {
        spec.check(&self.workload, &self.cluster).is_ok()
    }

    /// A line for the events before a run of this makespan, and one for those after it. It is only natural that a
    /// machine joins before the run, or returns after it.
    pub fn stray_events(&self, makespan: Option<f64>) -> Vec<String> {
        let timeline = Timeline::new(&self.workload, self.options.load);
        let (mut seen, mut before, mut after) = (HashSet::new(), Vec::new(), Vec::new());
        for event in self.options.events.iter() {
            let (is_first, time) = (seen.insert(event.machine), timeline.submit(event.time) - timeline.start());
            let is_up = event.change == Change::Up;
            if time < 0.0 && !(is_up && is_first) {
                before.push(event);
            } else if makespan.is_some_and(|makespan| time > makespan) && (is_first || !is_up) {
                after.push(event);
            }
        }
        let line = |(events, when): (Vec<&MachineChange>, &str)| {
            let machine = self.cluster.name(events.first()?.machine);
            let more = if events.len() > 1 { format!(" (and {} more)", events.len() - 1) } else { String::new() };
            Some(format!("an event of `{machine}`{more} is outside the run: it comes {when}"))
        };
        let sides = [
            (before, "before the first submit, and only settles which machines are up at the start"),
            (after, "after the last task has ended"),
        ];
        sides.into_iter().filter_map(line).collect()
    }

    /// Whether a task is submitted after the warm-up.
    pub(crate) fn measures(&self) -> impl Fn(&TaskId) -> bool + Copy {
        let from = self.workload.measured_from(self.options.warm_up);
        move |&task| self.workload.submit(task) >= from
    }

    /// With only the tasks at these places in the order of submission.
    pub fn part(&self, places: Range<usize>) -> Result<Self, Problem> {
        let part = self.workload.part(places.filter_map(|place| self.workload.arrival(place)));
        let workload =
            part.map_err(|error| Problem::new(format!("it cannot be cut up: {error:?}"), "take it whole"))?;
        if workload.measured_from(self.options.warm_up) > workload.submit_range().1 {
            let cause = format!("the warm-up leaves no task to measure in a part of {} tasks", workload.count());
            return Err(Problem::new(cause, "give a shorter one, or longer parts"));
        }
        Ok(Self { workload: Arc::new(workload), skipped: 0, ..self.clone() })
    }

    /// A simulation of it that has not begun.
    pub fn engine(&self) -> Engine {
        Engine::new(&self.workload, &self.cluster, &self.options)
    }

    /// Simulates and measures. `progress` is told now and then how many more tasks are over.
    pub fn run(&self, policy: &mut dyn Policy, progress: Progress<'_>) -> Result<Run, Error> {
        let recorded = (policy.keeps_pins() && self.workload.has_pods())
            .then(|| Arc::new(self.workload.as_recorded(&self.cluster.for_workload(&self.workload))));
        let engine = Engine::new(recorded.as_ref().unwrap_or(&self.workload), &self.cluster, &self.options);
        let outcome = engine.run(policy, progress)?;
        Ok(self.measure(outcome, policy))
    }

    /// Measures what `policy` made of this scenario.
    pub fn measure(&self, outcome: Outcome, policy: &dyn Policy) -> Run {
        self.measure_as(outcome, policy.name(), policy.findings())
    }

    /// Measures the run of a policy with this name and these findings.
    pub fn measure_as(&self, outcome: Outcome, policy: String, findings: Findings) -> Run {
        let mut metrics = Metrics::measure(&outcome, policy, &self.options, self.skipped);
        metrics.gain_over_greedy = findings.numbers.get(Metric::GAIN_OVER_GREEDY.key).copied();
        Run { stray_events: self.stray_events(metrics.makespan), metrics, findings, outcome }
    }
}
