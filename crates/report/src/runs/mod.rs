//! The reports of `simulate` and `compare`. Each kind of chart has a file, and a line here.

mod dag;
mod distribution;
mod gantt;
mod heat;
mod hosts;
mod lanes;
mod learned;
mod logged;
mod over_time;
mod rented;
mod resources;
mod search;
mod tables;
mod trade_off;

use loadloom_core::{MissingEstimates, Workload};
use loadloom_study::series::Profile;
use loadloom_study::{Comparison, Metric, Metrics, Run, Scenario};

pub(crate) use search::objective_axis;

use crate::explain::RunStory;
use crate::labels::Labels;
use crate::page::{Page, Section};
use crate::resources::listed;
use crate::units::{count, counted, duration};
use crate::{Advice, verdict, warnings};

/// How many policies a chart shows at first. The others are in its legend, and appear on a click.
const SHOWN_AT_FIRST: usize = 4;

/// A policy in the charts that have a line for each.
struct Plotted<'a> {
    policy: &'a str,
    profile: &'a Profile,
    hidden: bool,
}

/// The report of one run.
pub fn run_page(title: &str, scenario: &Scenario, run: &Run) -> Page {
    let profile = Profile::of(run);
    let page = Page::new(title, summary(run)).notes(settings(scenario)).notes(cautions(run));
    let page = page.section(Section::new("Figures").table(tables::metrics(&run.metrics)));
    let page = page.section(logged::fidelity(scenario.fidelity(run).as_ref()));
    with_details(page, scenario, &[Plotted { policy: &run.metrics.policy, profile: &profile, hidden: false }], &[run])
}

/// The report of a comparison. `runs` are those of the policies that are [`drawn`], and `profile` gives that of a policy.
pub fn comparison_page<'a>(
    title: &str,
    scenario: &Scenario,
    comparison: &'a Comparison,
    runs: &[&Run],
    profile: impl Fn(&str) -> Option<&'a Profile>,
) -> Page {
    let failures = comparison.failures.iter().map(|failure| format!("{} failed: {}", failure.policy, failure.error));
    let labels = Labels::of(comparison);
    let [lead, trust] = [Some(verdict(comparison)), Advice::of(comparison).map(|advice| advice.trust)]
        .map(|text| labels.shorten(&text.unwrap_or_default()));
    let said = lead.clone() + &trust;
    let page = Page::new(title, lead)
        .notes(Some(trust).filter(|trust| !trust.is_empty()))
        .notes(
            labels
                .key()
                .filter(|(label, _)| said.contains(label))
                .map(|(label, name)| format!("{label} stands for `{name}`.")),
        )
        .notes(settings(scenario))
        .notes(failures)
        .notes(runs.iter().copied().take(1).flat_map(cautions));
    let page =
        page.section(Section::new("Ranking").table(tables::ranking(comparison))).section(logged::section(comparison));
    let page = page.section(logged::fidelity(comparison.log.as_ref().and_then(|log| log.fidelity.as_ref())));
    let page = page.section(Section::new("Trade-offs").choice(trade_off::charts(comparison)));
    if runs.is_empty() { page } else { with_details(page, scenario, &plotted(comparison, profile), runs) }
}

/// The policies whose schedules a report draws: the pick, a log's baseline, and the best of those that differ from them.
pub fn drawn(comparison: &Comparison) -> Vec<&str> {
    let telling = [comparison.objective, &Metric::MEAN_WAIT, &Metric::MEAN_RESPONSE];
    let ranked = comparison.results.iter().map(|result| &result.metrics);
    let mut shown = Vec::from_iter(comparison.pick().or(ranked.clone().next()));
    let baseline = comparison.baseline().map(|baseline| baseline.run);
    shown.extend(baseline.filter(|run| shown.iter().all(|other| other.policy != run.policy)));
    for run in ranked {
        let twin = |other: &&Metrics| telling.iter().all(|metric| alike((metric.of)(run), (metric.of)(other)));
        shown.extend((shown.len() < SHOWN_AT_FIRST && !shown.iter().any(twin)).then_some(run));
    }
    shown.into_iter().map(|run| run.policy.as_str()).collect()
}

/// Whether two values are too close to tell apart in a chart.
fn alike(a: Option<f64>, b: Option<f64>) -> bool {
    a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() <= 0.01 * a.abs().max(b.abs()))
}

/// The policies that are [`drawn`], and then the others, hidden.
fn plotted<'a>(comparison: &'a Comparison, profile: impl Fn(&str) -> Option<&'a Profile>) -> Vec<Plotted<'a>> {
    let shown = drawn(comparison);
    let others = comparison.results.iter().map(|it| it.metrics.policy.as_str()).filter(|it| !shown.contains(it));
    let plotted = |policy| Some(Plotted { policy, profile: profile(policy)?, hidden: !shown.contains(&policy) });
    shown.iter().copied().chain(others).filter_map(plotted).collect()
}

/// The options that changed the replay, if any did.
pub(crate) fn settings(scenario: &Scenario) -> Option<String> {
    let options = &scenario.options;
    let changes = [
        (options.load != 1.0).then(|| format!("tasks arrive {} times as fast as in the file", options.load)),
        (options.warm_up > 0.0).then(|| {
            format!(
                "tasks of the first {} are left out of the waits, responses and slowdowns",
                duration(options.warm_up)
            )
        }),
        scenario.calibration.as_ref().map(|_| "what held the log's jobs back holds them back again".to_owned()),
        options.enforce.then(|| "tasks are killed at their limits".to_owned()),
        (options.estimate_error != 1.0)
            .then(|| format!("estimates are off by a factor of up to {}", options.estimate_error)),
        (options.missing_estimates == Some(MissingEstimates::Learned))
            .then(|| "missing estimates are learned".to_owned()),
        (options.monitor_period > 0.0)
            .then(|| format!("loads are reported every {}", duration(options.monitor_period))),
        options.mtbf.map(|mtbf| format!("machines fail after {} on average", duration(mtbf))),
        (!options.events.is_empty()).then(|| "machines come and go".to_owned()),
        options.power_off_after.map(|idle| format!("machines go off after {} idle", duration(idle))),
        options.pack_replicas.then(|| "replicas may be packed together".to_owned()),
        options.end_idle_vms.then(|| "a VM ends at two samples of zero".to_owned()),
        options.governor.map(|governor| format!("the governor `{}` sets the frequencies", governor.as_str())),
        (scenario.cluster.has_rented() && options.autoscaler.as_str() != "none")
            .then(|| format!("the autoscaler `{}` rents for the policies that do not", options.autoscaler.as_str())),
        options.deadline.map(|seconds| format!("a job that states no deadline has {}", duration(seconds))),
        options.budget.map(|money| format!("a job that states no budget has {money}")),
        options.right_size.then(|| "requests are lowered to what tasks use".to_owned()),
    ];
    changes.iter().any(Option::is_some).then(|| format!("In this replay, {}.", listed(changes.into_iter().flatten())))
}

/// Adds the charts of all `profiles`, and the schedules of `runs`, of which the first is told in full.
fn with_details(page: Page, scenario: &Scenario, profiles: &[Plotted<'_>], runs: &[&Run]) -> Page {
    let run = runs[0];
    let span = run.metrics.makespan.unwrap_or(0.0);
    if span == 0.0 {
        return page;
    }
    let page = hosts::section(run, span).into_iter().chain(rented::section(run, span)).fold(page, Page::section);
    // The load of VMs neither waits nor is placed.
    if run.outcome.workload().is_all_resident() {
        return page.section(Section::new("Power").choice(resources::power(scenario, run, span)));
    }
    let story = RunStory::of(run);
    let schedule = Section::new(format!("The schedule under {}", run.metrics.policy));
    let schedule = story
        .chain
        .sentence()
        .into_iter()
        .chain([story.bound()])
        .fold(schedule, Section::text)
        .choice(gantt::charts(runs, &story))
        .table(story.chain.table())
        .choice(dag::chart(run.outcome.workload(), &story.chain.tasks()))
        .choice(heat::charts(&run.outcome, span))
        .choice(resources::side_by_side(run))
        .choice(resources::power(scenario, run, span))
        .table(tables::longest_waits(&run.outcome, &story.longest_waits));
    let page = page
        .section(
            Section::new("Over time")
                .choice(over_time::held(profiles))
                .chart(over_time::queue(profiles))
                .chart(over_time::finished(profiles)),
        )
        .section(Section::new("Waiting").choice(distribution::charts(profiles)))
        .section(crate::groups::section(run, scenario))
        .section(schedule)
        .section(search::section(&run.metrics.policy, &run.findings));
    learned::section(&run.metrics.policy, &run.findings).into_iter().fold(page, Page::section)
}

/// What became of a run, in a sentence.
pub fn summary(run: &Run) -> String {
    let metrics = &run.metrics;
    let (Some(makespan), Some(mean), Some(most)) = (metrics.makespan, metrics.mean_wait, metrics.p95_wait) else {
        return format!("Under {}, no task finished.", metrics.policy);
    };
    let (finished, all) = (metrics.tasks.finished, run.outcome.workload().count());
    if let Some(joules) = metrics.energy_joules.filter(|_| finished == all && run.outcome.workload().is_all_resident())
    {
        return format!(
            "Under {}, {} ran for {} on {}.",
            metrics.policy,
            counted(all, "VM"),
            duration(makespan),
            crate::units::energy(joules)
        );
    }
    let of = if finished < all { format!("{} of ", count(finished)) } else { String::new() };
    let waiting = match (mean, metrics.mean_response) {
        (0.0, Some(response)) => format!("no wait and a mean response of {}", duration(response)),
        _ => format!("a mean wait of {}; 95% waited no longer than {}", duration(mean), duration(most)),
    };
    format!(
        "Under {}, {of}{} finished in {}, with {waiting}.",
        metrics.policy,
        counted(all, "task"),
        duration(makespan)
    )
}

/// What a reader who sees only the report must know before trusting it.
fn cautions(run: &Run) -> Vec<String> {
    let metrics = &run.metrics;
    let skipped = (metrics.tasks.skipped > 0)
        .then(|| format!("Left out: {} of the file with no usable task.", counted(metrics.tasks.skipped, "row")));
    let warnings = warnings(run).into_iter().map(|line| format!("Under {}, {line}.", metrics.policy));
    let endless = endless(run.outcome.workload()).map(|note| format!("{note}."));
    warnings.chain(skipped).chain(assumed(metrics.assumed_estimates)).chain(endless).collect()
}

/// Says how long the tasks that do not end are held, if there are any.
pub fn endless(workload: &Workload) -> Option<String> {
    let tasks = counted(Some(workload.endless_count()).filter(|&tasks| tasks > 0)?, "task");
    Some(format!(
        "{tasks} with no end, such as a service that still runs, will stay until a year after the last submit"
    ))
}

/// The caution for so many tasks whose estimate was assumed.
pub(crate) fn assumed(tasks: usize) -> Option<String> {
    let tasks = counted(Some(tasks).filter(|&tasks| tasks > 0)?, "task");
    Some(format!(
        "{tasks} without an estimate got the true run time as one, which flatters policies that go by estimates."
    ))
}
