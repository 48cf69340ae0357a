//! What really happened, as a log has it, and how far a comparison of replays can be trusted beside that.

use loadloom_core::State;
use loadloom_policies::{PolicySpec, slurm_settings};
use serde::Serialize;

use crate::measure::{Spread, bounded_slowdown};
use crate::tune::{Halves, Saving};
use crate::{Comparison, Fidelity, Metric, Metrics, Run, Scenario, TaskCounts};

/// The policies that stand for Slurm.
const TWIN: &str = "slurm";
const SKETCH: &str = "multifactor";

/// Other things that Slurm can be set to, as parameters of either, so that the best of them is worth offering.
const TUNINGS: [&str; 2] = ["size=10000,favor_small=true", "age=10000,size=1000000,relative_to_time=true"];

/// A log is only a part of what its cluster ran if it uses less than this share of the cores, and yet its mean wait is
/// over so many seconds and so many times that of a replay. So is one whose hours of waiting all but vanish in a replay.
const PARTIAL_USE: f64 = 0.1;
const PARTIAL_WAIT: f64 = 600.0;
const PARTIAL_RATIO: f64 = 2.0;
const VANISHED_WAIT: f64 = 6.0 * 3600.0;
const VANISHED_RATIO: f64 = 100.0;

/// What a comparison knows about its log.
#[derive(Clone, Debug)]
pub struct Log {
    /// The figures that follow from the logged waits. The tasks that have one count as finished.
    pub metrics: Metrics,
    /// How many logged tasks they leave out, because the replay did not finish them.
    pub left_out: usize,
    /// The share of the cores that it uses, if its tasks plainly waited for others that it lacks.
    pub partial: Option<f64>,
    /// How near the baseline comes to it.
    pub fidelity: Option<Fidelity>,
    /// The policy that stands for the scheduler that made the log.
    pub(crate) baseline: Option<String>,
    /// Whether the replay is of the same tasks under the same conditions, so that it should give what was logged.
    faithful: bool,
    /// The policies that pass the test of a change, each with its settings and what it saves.
    passed: Vec<(String, Vec<String>, Saving)>,
}

/// Adds to the `policies` for a log. `site` is the spec that the cluster's own settings come to, which goes first and so
/// is the baseline. Unless the user has `chosen` the policies, some tunings of Slurm are tried too.
pub fn with_baseline(
    scenario: &Scenario,
    mut policies: Vec<PolicySpec>,
    site: Option<&str>,
    chosen: bool,
) -> Vec<PolicySpec> {
    if scenario.workload.logged_wait_count() == 0 {
        return policies;
    }
    let site = if scenario.cluster.rules().collected.is_some() { Some(TWIN) } else { site };
    let tuned = if site == Some(TWIN) { TWIN } else { SKETCH };
    if let Some(site) = site.and_then(|site| site.parse::<PolicySpec>().ok()) {
        policies.retain(|spec| spec.to_string() != site.to_string());
        policies.insert(0, site);
    }
    policies.extend(TUNINGS.iter().filter(|_| !chosen).filter_map(|tuning| format!("{tuned}:{tuning}").parse().ok()));
    policies
}

impl Log {
    /// The policy among these that stands for the scheduler that made the log.
    pub fn baseline_among(policies: &[PolicySpec]) -> Option<&PolicySpec> {
        policies.iter().find(|spec| [TWIN, SKETCH].contains(&spec.entry().name))
    }

    /// Of the tasks that finished in `replay`, so that both have the same. `None` if none of them has a logged wait.
    pub(crate) fn of(scenario: &Scenario, policies: &[PolicySpec], replay: Option<&Run>) -> Option<Self> {
        let (workload, options) = (&scenario.workload, &scenario.options);
        if workload.logged_wait_count() == 0 {
            return None;
        }
        let all = workload.ids().filter(scenario.measures()).filter(|&task| workload.logged_wait(task).is_some());
        let measured =
            || all.clone().filter(|&task| replay.is_none_or(|run| run.outcome.state(task) == State::Finished));
        let logged = || measured().filter_map(|task| Some((workload.logged_wait(task)?, workload.work(task))));
        let count = Some(logged().count()).filter(|&count| count > 0)?;
        let waits = Spread::of(logged().map(|(wait, _)| wait), count);
        let responses = Spread::of(logged().map(|(wait, work)| wait + work), count);
        let ([p50_wait, p95_wait, p99_wait, max_wait], [p50_response, p95_response, p99_response, _]) =
            (waits.percentiles, responses.percentiles);
        let slowdowns: f64 = logged().map(|(wait, work)| bounded_slowdown(wait, work)).sum();
        let metrics = Metrics {
            policy: "as logged".to_owned(),
            tasks: TaskCounts { finished: count, ..TaskCounts::default() },
            mean_wait: waits.mean,
            p50_wait,
            p95_wait,
            p99_wait,
            max_wait,
            mean_response: responses.mean,
            p50_response,
            p95_response,
            p99_response,
            mean_bounded_slowdown: Some(slowdowns / count as f64),
            ..Metrics::default()
        };
        let is_unexplained = |run: &&Run| {
            let Some((replayed, logged)) = run.metrics.mean_wait.zip(waits.mean) else { return false };
            let is_idle = run.metrics.utilisation.is_some_and(|used| used < PARTIAL_USE);
            is_idle && logged > PARTIAL_WAIT.max(PARTIAL_RATIO * replayed)
                || logged > VANISHED_WAIT.max(VANISHED_RATIO * replayed)
        };
        let baseline = Self::baseline_among(policies).map(PolicySpec::to_string);
        Some(Self {
            metrics,
            partial: replay
                .filter(|_| options.load >= 1.0)
                .filter(is_unexplained)
                .and_then(|run| run.metrics.utilisation),
            left_out: all.clone().count() - count,
            fidelity: replay
                .filter(|_| baseline.is_some() || options.calibrate)
                .and_then(|run| Fidelity::of(run, scenario)),
            baseline,
            faithful: scenario.is_as_logged(),
            passed: Vec::new(),
        })
    }

    /// Notes those of the `runs` that Slurm can be set to, and that pass the test of a change from the baseline.
    pub(crate) fn test(&mut self, scenario: &Scenario, runs: &[(&PolicySpec, Halves)]) {
        let Some((baseline, now)) = runs.iter().find(|(spec, _)| Some(spec.to_string()) == self.baseline) else {
            return;
        };
        let longest = scenario.workload.ids().filter_map(|task| scenario.workload.estimate(task)).fold(0.0, f64::max);
        // Beside `slurm`, another policy would gain by having no timers, which no setting gives.
        let alike = runs.iter().filter(|(spec, _)| (spec.entry().name == TWIN) == (baseline.entry().name == TWIN));
        self.passed = Vec::from_iter(alike.filter_map(|(spec, own)| {
            Some((spec.to_string(), slurm_settings(spec, &scenario.cluster, longest)?, own.passes(now)?))
        }));
    }

    /// The value of a metric, if the log can tell it.
    pub fn value(&self, metric: &Metric) -> Option<f64> {
        (metric.of)(&self.metrics).filter(|_| metric.is_timing())
    }
}

/// How much better than the baseline a run is.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Gain {
    /// In the unit of the objective.
    pub gain: Option<f64>,
    /// Whether that is less than the baseline's distance from the log.
    pub gain_within_distance: Option<bool>,
}

/// The replay that stands for the real scheduler.
#[derive(Clone, Debug, Serialize)]
pub struct Baseline<'a> {
    /// Its policy.
    pub policy: &'a str,
    /// Its figures.
    #[serde(skip)]
    pub run: &'a Metrics,
    /// How far its value of the objective is from the logged one.
    pub distance: Option<f64>,
    /// How far its mean wait is from the logged one.
    pub mean_wait_distance: Option<f64>,
    /// What the winner gains on it.
    #[serde(flatten)]
    pub best: Gain,
}

/// The best run that Slurm can be set to and that passes the test of a change, or else the baseline.
#[derive(Clone, Debug, Serialize)]
pub struct Offer<'a> {
    /// Its policy.
    pub policy: &'a str,
    /// Its figures.
    #[serde(skip)]
    pub run: &'a Metrics,
    /// Whether no run is better.
    pub is_best: bool,
    /// The lines of slurm.conf; none for the baseline.
    pub settings: Vec<String>,
    /// What it saves on the later half of the log.
    pub tested_gain: Option<Saving>,
    /// What it gains on the baseline.
    #[serde(flatten)]
    pub gain: Gain,
}

impl Comparison {
    fn gain(&self, run: &Metrics, baseline: &Metrics, distance: Option<f64>) -> Gain {
        let gain = Some(self.objective.badness(baseline) - self.objective.badness(run));
        // Runs that finish different tasks cannot be told apart by one figure.
        let gain = gain.filter(|gain| gain.is_finite() && run.tasks.finished == baseline.tasks.finished);
        Gain { gain, gain_within_distance: gain.zip(distance).map(|(gain, distance)| gain < distance) }
    }

    /// For a log, the baseline, if it is among the runs.
    pub fn baseline(&self) -> Option<Baseline<'_>> {
        let (log, pick) = (self.log.as_ref()?, self.pick()?);
        let run =
            self.results.iter().map(|result| &result.metrics).find(|run| Some(&run.policy) == log.baseline.as_ref())?;
        let from_log = |metric: &Metric| Some(((metric.of)(run)? - log.value(metric)?).abs()).filter(|_| log.faithful);
        let (distance, mean_wait_distance) = (from_log(self.objective), from_log(&Metric::MEAN_WAIT));
        let best = self.gain(pick, run, distance);
        Some(Baseline { policy: &run.policy, run, distance, mean_wait_distance, best })
    }

    /// For a log that has a baseline, what to set Slurm to.
    pub fn offer(&self) -> Option<Offer<'_>> {
        let (log, baseline) = (self.log.as_ref()?, self.baseline()?);
        let passed = |policy: &str| log.passed.iter().find(|passed| passed.0 == policy);
        let is_baseline = |policy: &str| policy == baseline.policy;
        let settable =
            self.results.iter().filter(|it| is_baseline(&it.metrics.policy) || passed(&it.metrics.policy).is_some());
        let result = settable.min_by_key(|result| (result.rank, !is_baseline(&result.metrics.policy)))?;
        let (run, passed) = (&result.metrics, passed(&result.metrics.policy));
        Some(Offer {
            policy: &run.policy,
            run,
            is_best: self.objective.badness(run) <= self.objective.badness(self.pick()?) && !result.dropped_work,
            settings: passed.map(|passed| passed.1.clone()).unwrap_or_default(),
            tested_gain: passed.map(|passed| passed.2),
            gain: self.gain(run, baseline.run, baseline.distance),
        })
    }
}

impl Serialize for Log {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("tasks", &self.metrics.tasks.finished)?;
        for (key, value) in crate::METRICS.iter().filter_map(|metric| Some((metric.key, self.value(metric)?))) {
            map.serialize_entry(key, &value)?;
        }
        map.end()
    }
}
