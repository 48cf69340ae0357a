//! For the operator of a logged cluster: how far to trust a comparison, and what to put into slurm.conf.

use loadloom_study::{Baseline, Comparison, Gain, Log, Metric, Offer};

use crate::units::{self, counted, duration, percent};

/// What follows the verdict on a log.
#[derive(Clone, Debug)]
pub struct Advice {
    /// How far the baseline is from the log, and whether the winner gains more than that.
    pub trust: String,
    /// What Slurm can be set to.
    pub slurm: String,
    /// The lines of slurm.conf for that.
    pub settings: Vec<String>,
}

impl Advice {
    /// `None` unless the comparison is of a log, and has a run to recommend.
    pub fn of(comparison: &Comparison) -> Option<Self> {
        let log = comparison.log.as_ref()?;
        let best = &comparison.pick()?.policy;
        let (baseline, offer) = (comparison.baseline(), comparison.offer());
        let trust = match &baseline {
            Some(baseline) => distance(comparison.objective, log, baseline) + &winner(comparison, best, baseline),
            None => "Add the policy multifactor, which stands for Slurm, to see how far a replay is from the log."
                .to_owned(),
        };
        let trust = match log.left_out {
            0 => trust,
            some => format!(
                "{trust} But {} of the log did not finish in the replay, whose machines are the less busy for that; \
                 neither its figures nor the logged ones count them.",
                counted(some, "task")
            ),
        };
        let slurm = offer
            .as_ref()
            .zip(baseline.as_ref())
            .map(|(offer, baseline)| slurm(comparison.objective, best, offer, baseline));
        let slurm = slurm.unwrap_or_else(|| "`loadloom tune` searches the settings of Slurm.".to_owned());
        Some(Self { trust, slurm, settings: offer.map(|offer| offer.settings).unwrap_or_default() })
    }

    /// All of it, for the terminal.
    pub fn text(&self) -> String {
        let settings: String = self.settings.iter().map(|line| format!("\n    {line}")).collect();
        format!("{}\n\n{}{settings}", self.trust, self.slurm)
    }
}

fn distance(objective: &Metric, log: &Log, baseline: &Baseline<'_>) -> String {
    let against = |metric: &Metric, distance: Option<f64>| {
        let (own, logged) = (units::metric(metric, baseline.run), units::value(metric.unit, log.value(metric)?));
        Some(format!(
            "{} is {own} against {logged}, a distance of {}",
            metric.label,
            units::value(metric.unit, distance?)
        ))
    };
    let weights = match baseline.policy {
        "multifactor" => ", with the weights of the example in Slurm's manual",
        "slurm" => ", with the cluster's own settings where it states any",
        _ => "",
    };
    let opening = format!("The baseline is {}{weights}.", baseline.policy);
    let Some(wait) = against(&Metric::MEAN_WAIT, baseline.mean_wait_distance) else {
        return format!("{opening} This replay is not of what was logged, so the log cannot say how true it is.");
    };
    let other = against(objective, baseline.distance).filter(|_| *objective != Metric::MEAN_WAIT);
    format!("{opening} Beside the log, its {wait}{}.", other.map(|other| format!("; its {other}")).unwrap_or_default())
}

fn winner(comparison: &Comparison, best: &str, baseline: &Baseline<'_>) -> String {
    if comparison.results.iter().any(|result| result.rank == 1 && result.metrics.policy == baseline.policy) {
        return match baseline.best.gain.is_some_and(|gain| gain < 0.0) {
            true => format!(" No policy has a better {} than the baseline.", comparison.objective.label),
            false => " No policy beats it.".to_owned(),
        };
    }
    if best == baseline.policy || baseline.best.gain.is_some_and(|gain| gain <= 0.0) {
        return " No policy beats it without letting some task wait far longer.".to_owned();
    }
    let Some(gain) = gained(comparison.objective, baseline.best, baseline) else {
        return format!(" {best} finishes more tasks than it does.");
    };
    let meaning = match baseline.best.gain_within_distance {
        Some(true) => ", so the real cluster may not see it".to_owned(),
        None if baseline.mean_wait_distance.is_some() => {
            format!("; the log has no {} to check that by", comparison.objective.label)
        }
        _ => String::new(),
    };
    format!(" The gain of {best} on it is {gain}{meaning}.")
}

/// A gain, and how it stands to the distance.
fn gained(objective: &Metric, gain: Gain, baseline: &Baseline<'_>) -> Option<String> {
    let share = (objective.of)(baseline.run).filter(|&value| value > 0.0).zip(gain.gain);
    let share = share.map(|(value, gain)| format!(" ({})", percent(gain / value))).unwrap_or_default();
    let beside = match gain.gain_within_distance {
        Some(true) => ", which is smaller than that distance",
        Some(false) => ", which is at least that distance",
        None => "",
    };
    Some(format!("{}{share}{beside}", units::value(objective.unit, gain.gain?)))
}

fn slurm(objective: &Metric, best: &str, offer: &Offer<'_>, baseline: &Baseline<'_>) -> String {
    let Some(saving) = offer.tested_gain else {
        let rest = "keep the settings that you have. `loadloom tune` searches further.";
        return format!("Of what Slurm can be set to, nothing that was run gains surely and safely: {rest}");
    };
    let name = offer.policy;
    let opening = match (name == best, offer.is_best) {
        (true, _) => format!("Slurm can be set to {name}."),
        (_, true) => format!("Slurm can be set to {name}, which does as well as {best} on the {}.", objective.label),
        _ => format!(
            "The best that Slurm can safely be set to is {name}, with a {} of {}.",
            objective.label,
            units::metric(objective, offer.run)
        ),
    };
    let longest = offer.run.max_wait.zip(baseline.run.max_wait).map(|(own, theirs)| {
        format!(" Its longest wait is {}, and the baseline's {}.", duration(own), duration(theirs))
    });
    let gain = crate::tuning::saving(&saving);
    format!(
        "{opening} On the later half of the log it saves {gain}.{} The nearest settings in slurm.conf:",
        longest.unwrap_or_default()
    )
}
