//! What `tune` advises, for the terminal and as a page.

use loadloom_study::tune::{Effect, LEAST_GAIN, Saving, Tuning, Verdict};
use loadloom_study::{Metric, Scenario, Unit};

use crate::page::{Cell, Page, Section, Table};
use crate::units::{self, count, counted, duration, percent};
use crate::{escape_controls, fidelity, terminal};

const FIGURES: [&Metric; 5] =
    [&Metric::SLOWDOWN, &Metric::MEAN_WAIT, &Metric::P95_WAIT, &Metric::MAX_WAIT, &Metric::MEAN_RESPONSE];

/// A gain with its interval.
pub(crate) fn saving(saving: &Saving) -> String {
    let [mean, low, high] = [saving.mean, saving.low, saving.high].map(percent);
    format!("{mean} (95% interval over {} slices: {low} to {high})", saving.slices)
}

/// The advice, and its reason.
pub fn lead(tuning: &Tuning) -> String {
    let label = Metric::named(tuning.objective).map_or(tuning.objective, |metric| metric.label);
    let guards = format!(
        "the longest wait may grow by {} at most, and the mean wait of any {} with real use by {}",
        percent(tuning.guards.longest_wait),
        tuning.guarded,
        percent(tuning.guards.account_wait)
    );
    let (tried, gain) =
        (counted(tuning.tried, "setting"), tuning.gain.as_ref().map(saving).unwrap_or("nothing".to_owned()));
    match tuning.verdict {
        Verdict::Change => format!(
            "Change the settings. Chosen among {tried} on the first {} jobs, they lower the {label} of the other {} by {gain}. They keep to the guards: {guards}.",
            count(tuning.halves[0]),
            count(tuning.halves[1]),
        ),
        Verdict::NoGain if tuning.tried == 0 => "Keep what you have: no job of the earlier half waits.".to_owned(),
        Verdict::NoGain => format!(
            "Keep what you have. Of {tried}, none lowers the {label} of the earlier half by {} within the guards: {guards}.",
            percent(LEAST_GAIN)
        ),
        Verdict::Unsafe => format!(
            "Keep what you have. Some of {tried} gain on the earlier half of the log, but on the later half none of the best keeps to the guards: {guards}."
        ),
        Verdict::Unsure => format!(
            "Keep what you have. The best of {tried} lowers the {label} of the later half by {gain}. A change must gain {}, with an interval above zero.",
            percent(LEAST_GAIN)
        ),
    }
}

fn change(effect: &Effect) -> Option<f64> {
    (effect.current > 0.0).then(|| effect.proposed / effect.current - 1.0)
}

fn effect_headings(tuning: &Tuning) -> [&str; 6] {
    [tuning.guarded, "jobs", "used", "mean wait now", "after", "change"]
}

/// How far the replay can be trusted.
fn cautions(tuning: &Tuning) -> Vec<String> {
    let each = tuning.fidelity.iter().flat_map(|own| {
        let [replayed, logged] = [own.all.replayed, own.all.logged].map(duration);
        let near = format!(
            "Under the present settings, the later half replays with a mean wait of {replayed}; the log has {logged}."
        );
        [near].into_iter().chain(fidelity::cautions(own))
    });
    each.collect()
}

/// All of it.
pub fn text(tuning: &Tuning) -> String {
    let mut parts = vec![lead(tuning) + "\n"];
    if let Some(settings) = &tuning.settings {
        let block = |opening: &str, lines: &[String]| {
            let body: String = lines.iter().map(|line| format!("    {}\n", escape_controls(line))).collect();
            (!lines.is_empty()).then(|| format!("{opening}\n{body}"))
        };
        parts.extend(block("In slurm.conf, in place of any lines with these keys; then restart slurmctld:", settings));
        parts.extend(block("Run:", &tuning.commands));
        let figures = FIGURES.map(|metric| {
            let [now, after] = [&tuning.current, &tuning.proposed].map(|run| units::metric(metric, run));
            vec![metric.label.to_owned(), now, after]
        });
        parts.push(terminal::table(
            [["later half", "now", "after"].map(str::to_owned).to_vec()].into_iter().chain(figures),
            1,
        ));
        let effects = tuning.effects.iter().map(|effect| {
            let [now, after] = [effect.current, effect.proposed].map(duration);
            let change = change(effect).map_or("-".to_owned(), |it| format!("{:+.0}%", 100.0 * it));
            vec![escape_controls(&effect.name), count(effect.tasks), percent(effect.share_used), now, after, change]
        });
        let header = effect_headings(tuning).map(str::to_owned).to_vec();
        parts.extend((!tuning.effects.is_empty()).then(|| terminal::table([header].into_iter().chain(effects), 1)));
    }
    parts.extend(cautions(tuning).iter().map(|line| escape_controls(line) + "\n"));
    parts.join("\n")
}

/// The report.
pub fn page(title: &str, scenario: &Scenario, tuning: &Tuning) -> Page {
    let lines = tuning.settings.iter().flatten().chain(&tuning.commands);
    let figures = FIGURES.map(|metric| {
        let values = [&tuning.current, &tuning.proposed].map(|run| Cell::value(metric.unit, (metric.of)(run)));
        [Cell::text(metric.label)].into_iter().chain(values).collect()
    });
    let effects = tuning.effects.iter().map(|effect| {
        let [now, after] = [effect.current, effect.proposed].map(|wait| Cell::value(Unit::Seconds, Some(wait)));
        let [used, change] = [Some(effect.share_used), change(effect)].map(|part| Cell::value(Unit::Fraction, part));
        vec![Cell::text(&effect.name), Cell::count(effect.tasks), used, now, after, change]
    });
    let section = Section::new("The change")
        .table(Table::new("Settings", ["For Slurm"]).rows(lines.map(|line| vec![Cell::text(line)])))
        .table(Table::new("The later half", ["Metric", "Now", "After"]).rows(figures))
        .table(Table::new("Who gains and loses", effect_headings(tuning)).rows(effects));
    Page::new(title, lead(tuning)).notes(crate::runs::settings(scenario)).notes(cautions(tuning)).section(section)
}
