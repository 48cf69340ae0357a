//! Which policy to pick, and what did not finish, in sentences.

use loadloom_core::{Outcome, Reason, TaskId};
use loadloom_study::{Comparison, Metric, Metrics, Ranked, Run, broken_terms, starves};

use crate::bills;
use crate::resources::listed;
use crate::units::{self, above_bound, above_energy_bound, count, counted, duration, number, percent};

/// A policy this close to the winner is as good for all practical purposes.
const CLOSE: f64 = 0.01;

/// A policy that overloads hosts this many times less often than the winner is named beside it.
const GENTLER: f64 = 2.0;

/// The most policies that a sentence names.
const NAMED: usize = 4;

/// How many reasons for unfinished tasks are listed.
const REASONS_SHOWN: usize = 8;

/// Says which policy to pick, by how much it wins, and what it costs.
pub fn verdict(comparison: &Comparison) -> String {
    let (objective, results) = (comparison.objective, &comparison.results);
    let Some(best) = results.first().map(|best| &best.metrics).filter(|best| best.tasks.finished > 0) else {
        return "No policy finished any task, so there is nothing to pick.".to_owned();
    };
    if let Some((used, wait)) = comparison.log.as_ref().and_then(|log| log.partial.zip(log.metrics.mean_wait)) {
        return format!(
            "There is no advice: this log is only a part of what its cluster ran. Its tasks use {} of the cores, and yet \
             they waited {} on average, so they waited for jobs or limits that it lacks. Give the jobs of all users and \
             partitions (sacct --allusers), or only the nodes that these jobs could use.",
            percent(used),
            duration(wait)
        );
    }
    let Some(picked) = comparison.pick() else {
        return format!("No run has a {}, so there is nothing to pick. Rank by another metric.", objective.label);
    };
    let mut results = Vec::from_iter(results);
    if picked.policy != best.policy {
        let is_fairer = starves(best, picked);
        match results.iter().position(|result| result.rank == 1 && result.metrics.policy == picked.policy) {
            Some(tied) if is_fairer => results[..=tied].rotate_right(1),
            _ if is_fairer => return fairer(comparison, picked, best),
            _ => return gentler(comparison, picked, best),
        }
    }
    let best = picked;
    let (name, label, score) = (&best.policy, objective.label, units::metric(objective, best));
    let keeps_terms = |result: &Ranked| broken_terms(&result.metrics, objective) == broken_terms(best, objective);
    let is_close = |result: &&Ranked| {
        let values = (objective.of)(best).zip((objective.of)(&result.metrics));
        !result.dropped_work
            && keeps_terms(result)
            && values.is_none_or(|(best, own)| (own - best).abs() <= CLOSE * best)
    };
    let tied: Vec<&Ranked> = results[1..].iter().copied().take_while(is_close).collect();
    let alike = if tied.iter().all(|result| result.rank == 1) { "equal" } else { "within 1% of it" };
    let mut text = match results.get(1 + tied.len()) {
        None if tied.is_empty() => format!("Only {name} was run: its {label} is {score}."),
        None if tied.iter().any(|other| starves(&other.metrics, best)) => {
            format!("Pick {name}: its {label} is {score}, and all others are {alike}.")
        }
        None => format!("Pick {name}, or any other: its {label} is {score}, and all are {alike}."),
        Some(next) if next.dropped_work => {
            let more = counted(best.tasks.finished - next.metrics.tasks.finished, "more task");
            format!("Pick {name}: it finishes {more} than {}, with a {label} of {score}.", next.metrics.policy)
        }
        Some(next) if !keeps_terms(next) => {
            let fault = if objective.key.ends_with("cost") { "miss more deadlines" } else { "pass the budget" };
            format!("Pick {name}: its {label} is {score}. Those that are ranked below it {fault}.")
        }
        Some(next) => {
            let (rival, theirs) = (&next.metrics.policy, units::metric(objective, &next.metrics));
            let gain = (objective.of)(best).zip((objective.of)(&next.metrics)).filter(|&(_, theirs)| theirs > 0.0);
            let side = if objective.maximise { "above" } else { "below" };
            let margin = gain.map_or("against".to_owned(), |(own, theirs)| {
                format!("{} {side}", percent((own / theirs - 1.0).abs()))
            });
            format!("Pick {name}: its {label} is {score}, {margin} {rival} ({theirs}).")
        }
    };
    if *objective == Metric::MAKESPAN {
        match above_bound(best) {
            Some(0.0) => text += " No schedule can be shorter.",
            Some(excess @ ..1.0) => text += &format!(" That is within {} of the best possible.", percent(excess)),
            // A bound that is so far off, as where machines have to boot, says nothing of the policy.
            _ => {}
        }
    }
    if let (true, Some(wait)) = (
        objective.key.contains("energy") || objective.key.contains("cost") || objective.key.contains("carbon"),
        best.mean_wait.filter(|&wait| wait > 0.0 || best.slatah.is_none()),
    ) {
        text += &format!(" Its mean wait is {}.", duration(wait));
    }
    text += &energy_bound(comparison, best);
    text += &renting(comparison, best);
    text += &overloading(comparison, best).unwrap_or_default();
    text += &starvation(comparison, best).unwrap_or_default();
    text += &as_good(best, &tied, (tied.len() + 1 < results.len()).then_some(alike));
    text
}

/// Names the runs that are as good as `best`, if it is said how `alike` they are; and those that only seem so.
fn as_good(best: &Metrics, tied: &[&Ranked], alike: Option<&str>) -> String {
    let (harsh, fair): (Vec<&Metrics>, _) = tied.iter().map(|it| &it.metrics).partition(|run| starves(run, best));
    let names = |runs: &[&Metrics]| {
        let more = (runs.len() > NAMED).then(|| format!("{} more", runs.len() - (NAMED - 1)));
        let named = runs.iter().take(if more.is_some() { NAMED - 1 } else { NAMED });
        listed(named.map(|run| run.policy.clone()).chain(more))
    };
    let fair = alike.filter(|_| !fair.is_empty()).map(|alike| format!(" As good, being {alike}: {}.", names(&fair)));
    let harsh = (!harsh.is_empty()).then(|| {
        let [least, own] = [harsh.iter().filter_map(|run| run.max_wait).reduce(f64::min), best.max_wait]
            .map(|wait| duration(wait.unwrap_or_default()));
        format!(" Under {}, some task waits {least} or more, and under {} none over {own}.", names(&harsh), best.policy)
    });
    fair.into_iter().chain(harsh).collect()
}

/// Names what is given up, and for what, in preferring `picked` to the run that ranks `first`.
fn fairer(comparison: &Comparison, picked: &Metrics, first: &Metrics) -> String {
    let [(own, own_wait), (theirs, their_wait)] =
        [picked, first].map(|run| (units::metric(comparison.objective, run), units::metric(&Metric::MAX_WAIT, run)));
    let (name, label) = (&picked.policy, comparison.objective.label);
    format!(
        "Pick {name}: its {label} is {own}, and no task waits over {own_wait}. The best {label} is that of {}, {theirs}, \
         but under it a task waits {their_wait}.{}{}",
        first.policy,
        renting(comparison, picked),
        starvation(comparison, picked).unwrap_or_default()
    )
}

/// Says why `picked`, which overloads hosts less, is to be preferred to the run that ranks `first`.
fn gentler(comparison: &Comparison, picked: &Metrics, first: &Metrics) -> String {
    let [own, theirs] = [picked, first].map(|run| {
        let (score, share) = (units::metric(comparison.objective, run), units::metric(&Metric::OVERLOADED, run));
        format!("{score}, with {} and {share} of the hosts overloaded at a round", counted(run.migrations, "migration"))
    });
    let label = comparison.objective.label;
    format!(
        "Pick {}: its {label} is {own}. That of {} is {theirs}.{}",
        picked.policy,
        first.policy,
        energy_bound(comparison, picked)
    )
}

/// What the winner's machines cost, and what it does not keep to.
fn renting(comparison: &Comparison, best: &Metrics) -> String {
    let late = best.deadline_miss_rate.filter(|&rate| rate > 0.0 && comparison.objective.key.ends_with("cost"));
    let sentences = [
        bills::machine_cost(best).map(|cost| format!(" Its machines cost {cost}.")),
        late.map(|rate| {
            format!(" No policy meets every deadline: under this one, {} of the tasks are late.", percent(rate))
        }),
        bills::over_budget(best).map(|fault| format!(" But {fault}.")),
    ];
    sentences.into_iter().flatten().filter(|_| best.rentals > 0).collect()
}

fn energy_bound(comparison: &Comparison, run: &Metrics) -> String {
    let excess = above_energy_bound(run).filter(|_| *comparison.objective == Metric::ENERGY);
    excess
        .map(|excess| format!(" {} uses {} more than the lower bound.", run.policy, percent(excess)))
        .unwrap_or_default()
}

/// Says how often the winner overloads hosts, and names the best policy that does so far less.
fn overloading(comparison: &Comparison, best: &Metrics) -> Option<String> {
    let own = best.overloaded_share.filter(|&share| share > 0.0 && best.migrations > 0)?;
    let mut rivals = comparison.results.iter().filter(|result| !result.dropped_work).map(|result| &result.metrics);
    let gentler = rivals.find(|rival| rival.overloaded_share.is_some_and(|share| share * GENTLER < own)).map(|rival| {
        let (share, value) = (units::metric(&Metric::OVERLOADED, rival), units::metric(comparison.objective, rival));
        format!(" For {share}, pick {} ({value}).", rival.policy)
    });
    let migrations = counted(best.migrations, "migration");
    Some(format!(
        " It makes {migrations}, and {} of its hosts are overloaded at a round.{}",
        percent(own),
        gentler.unwrap_or_default()
    ))
}

/// Names the best policy under which no task waits nearly as long as some do under the winner.
fn starvation(comparison: &Comparison, best: &Metrics) -> Option<String> {
    let longest = best.max_wait.filter(|_| *comparison.objective != Metric::MAKESPAN)?;
    let rivals = comparison
        .results
        .iter()
        .filter(|result| !result.dropped_work)
        .map(|result| &result.metrics)
        .filter(|_| best.rentals == 0 || comparison.objective.is_timing());
    // A rival that hardly waits at all only hides the delay in time sharing.
    let (fair, wait) = rivals
        .filter_map(|rival| Some((rival, rival.max_wait?)))
        .find(|&(rival, wait)| wait > 0.0 && starves(best, rival))?;
    Some(format!(
        " The longest wait under {} is {}, {} times that under {} ({} {}): pick that if no task may wait so long.",
        best.policy,
        duration(longest),
        number(longest / wait),
        fair.policy,
        comparison.objective.label,
        units::metric(comparison.objective, fair),
    ))
}

/// What a user must hear about a run: why tasks did not finish, and which events lie outside it.
pub fn warnings(run: &Run) -> Vec<String> {
    [unfinished(&run.outcome, |_| true), run.stray_events.clone(), bills::broken_terms(run).collect()].concat()
}

/// A line for each `wanted` reason for which tasks did not finish, with the first such task.
pub fn unfinished(outcome: &Outcome, wanted: impl Fn(&Reason) -> bool) -> Vec<String> {
    let same = |a: &Reason, b: &Reason| match (a, b) {
        (Reason::AncestorFailed(_), Reason::AncestorFailed(_))
        | (Reason::AncestorRejected(_), Reason::AncestorRejected(_)) => true,
        _ => a == b,
    };
    let partitions = |task, reason: &Reason| match reason {
        Reason::NoMachineAllowed | Reason::TooLargeWhereAllowed => &outcome.workload().constraint(task).partitions[..],
        _ => &[],
    };
    let (mut groups, mut others) = (Vec::<(TaskId, &Reason, usize)>::new(), 0);
    for (task, reason) in outcome.unfinished().filter(|(_, reason)| wanted(reason)) {
        let is_like =
            |&(first, known, _): &_| same(known, reason) && partitions(first, known) == partitions(task, reason);
        match groups.iter().position(is_like) {
            Some(at) => groups[at].2 += 1,
            None if groups.len() < REASONS_SHOWN => groups.push((task, reason, 1)),
            None => others += 1,
        }
    }
    let workload = outcome.workload();
    let lines = groups.into_iter().map(|(task, reason, tasks)| {
        let more = if tasks > 1 { format!(" (and {} more like it)", count(tasks - 1)) } else { String::new() };
        let (name, state, why) = (workload.name(task), reason.state().as_str(), reason.describe(workload));
        match partitions(task, reason) {
            [] => format!("task `{name}` {state}{more}: {why}"),
            names => format!("task `{name}` of the partition `{}` {state}{more}: {why}", names.join(",")),
        }
    });
    lines
        .chain((others > 0).then(|| format!("{} did not finish for other reasons", counted(others, "more task"))))
        .collect()
}
