//! Searches Slurm's settings on the earlier half of a log, and judges the best on the later half.

mod knobs;
mod search;
mod test;

use std::collections::BTreeMap;
use std::sync::Arc;

use loadloom_formats::Problem;
use loadloom_policies::slurm_settings;
use loadloom_sim::{Progress, UNWATCHED};
use serde::Serialize;

pub use self::knobs::Extra;
use self::knobs::{Setting, apply};
use self::search::{MOST_RUNS, Search};
pub(crate) use self::test::Halves;
pub use self::test::{Effect, Guards, LEAST_GAIN, OBJECTIVES, Saving};
use self::test::{LEAST_JOBS, Sample, halves, owners};
use crate::{Fidelity, Metric, Metrics, Run, SCHEMA, Scenario};

/// The most settings that are held to the guards on the later half.
const FINALISTS: usize = 8;

/// About how many steps `progress` is told of.
pub const STEPS: usize = MOST_RUNS + 2 * FINALISTS;

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The settings have passed.
    Change,
    /// None gains enough on the earlier half within the guards.
    NoGain,
    /// Those that do break a guard on the later half.
    Unsafe,
    /// The best gains too little there, or not surely.
    Unsure,
}

/// The answer.
#[derive(Clone, Debug, Serialize)]
pub struct Tuning {
    schema: u32,
    /// The key of what was to be lowered.
    pub objective: &'static str,
    /// Whether to change anything, and if not, why.
    pub verdict: Verdict,
    /// The lines of slurm.conf, if there is to be a change.
    pub settings: Option<Vec<String>>,
    /// The commands that go with them.
    pub commands: Vec<String>,
    /// The policy that stands for the settings to have.
    pub policy: String,
    /// The later half under the present settings.
    pub current: Metrics,
    /// And under those to have.
    pub proposed: Metrics,
    /// What the best settings within the guards save there, whether or not that is enough.
    pub gain: Option<Saving>,
    /// Whether `effects` are of accounts or of users.
    pub guarded: &'static str,
    /// What the change does to each of those with real use.
    pub effects: Vec<Effect>,
    /// What had to hold.
    pub guards: Guards,
    /// How many jobs each half has.
    pub halves: [usize; 2],
    /// How many settings were tried.
    pub tried: usize,
    /// How near the present settings come to the later half of the log.
    pub fidelity: Option<Fidelity>,
}

fn run(settings: &[Setting], scenario: &Scenario) -> Result<Run, Problem> {
    let failed =
        |why: String| Problem::new(format!("the replay fails: {why}"), "try it with `simulate --policy slurm`");
    let (scenario, spec) = apply(settings, scenario).ok_or_else(|| failed("a setting is out of range".to_owned()))?;
    scenario.run(spec.build(scenario.options.seed).as_mut(), UNWATCHED).map_err(|error| failed(error.to_string()))
}

/// Settings are best if they lower `objective`, which is one of [`OBJECTIVES`].
pub fn tune(
    scenario: &Scenario,
    objective: &'static Metric,
    guards: Guards,
    extras: &[Extra],
    progress: Progress<'_>,
) -> Result<Tuning, Problem> {
    let (workload, (tasks, half)) = (&scenario.workload, halves(scenario));
    if half.min(tasks.len() - half) < LEAST_JOBS / 2 {
        let cause =
            format!("to choose on one half and judge on the other takes {LEAST_JOBS} jobs that arrive over time");
        return Err(Problem::new(cause, "give a longer log"));
    }
    let middle = workload.submit(tasks[half]);
    let earlier = workload.before(middle);
    let earlier = earlier.map_err(|error| Problem::new(format!("it cannot be cut up: {error:?}"), "give a log"))?;
    let earlier = Scenario { workload: Arc::new(earlier), ..scenario.clone() };
    // The later half is run behind the earlier, so that it meets a queue and past use.
    let mut later = scenario.clone();
    later.options.warm_up = workload.submit(tasks[half - 1]).midpoint(middle) - workload.submit_range().0;

    let (before, current) = rayon::join(|| run(&[], &earlier), || run(&[], &later));
    let (own_tasks, current) = (halves(&earlier).0, current?);
    let (before, now) = (Sample::of(&before?, &own_tasks, objective), Sample::of(&current, &tasks[half..], objective));
    let knobs = &knobs::all(scenario, before.longest_wait(), extras);
    let tried = BTreeMap::new();
    let mut search =
        Search { scenario: &earlier, tasks: &own_tasks, objective, guards, current: &before, knobs, progress, tried };
    let finalists = if before.longest_wait() > 0.0 { search.finalists() } else { Vec::new() };
    let mut tuning = Tuning {
        schema: SCHEMA,
        objective: objective.key,
        verdict: if finalists.is_empty() { Verdict::NoGain } else { Verdict::Unsafe },
        settings: None,
        commands: Vec::new(),
        policy: current.metrics.policy.clone(),
        current: current.metrics.clone(),
        proposed: current.metrics.clone(),
        gain: None,
        guarded: owners(workload).0,
        effects: Vec::new(),
        guards,
        halves: [half, tasks.len() - half],
        tried: search.tried.len().saturating_sub(1),
        fidelity: Fidelity::of(&current, &later),
    };
    // Only the first that is within the guards has its gain tested, so that no gain is picked for its luck.
    let step = finalists.len().div_ceil(FINALISTS).max(1);
    for settings in finalists.iter().step_by(step) {
        let proposed = run(settings, &later)?;
        let sample = Sample::of(&proposed, &tasks[half..], objective);
        let _ = progress(2);
        if sample.strain(&now, guards) > 1.0 {
            continue;
        }
        (tuning.verdict, tuning.gain) = (Verdict::Unsure, sample.saving(&now));
        if tuning.gain.is_some_and(|gain| gain.is_sure()) {
            tuning.propose(settings, scenario, proposed.metrics, sample.effects(&now, workload));
        }
        break;
    }
    Ok(tuning)
}

impl Tuning {
    fn propose(&mut self, settings: &[Setting], scenario: &Scenario, proposed: Metrics, effects: Vec<Effect>) {
        let rules = scenario.cluster.rules();
        let spec = apply(settings, scenario).map(|(_, spec)| spec);
        let mut lines = spec.and_then(|spec| slurm_settings(&spec, &scenario.cluster, 0.0)).unwrap_or_default();
        lines.extend(settings.iter().flat_map(|setting| setting.lines(rules)));
        lines.dedup();
        self.commands = settings.iter().filter_map(|setting| setting.command(rules)).collect();
        (self.verdict, self.settings, self.effects) = (Verdict::Change, Some(lines), effects);
        (self.policy, self.proposed) = (proposed.policy.clone(), proposed);
    }
}
